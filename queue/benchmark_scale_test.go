package queue_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

var backlogGiB = flag.Int("backlog", 1, "GiB of log for BenchmarkBacklog")

// reportMemory reports the process's anonymous memory, where the system tells it.
func reportMemory(b *testing.B) {
	status, _ := os.ReadFile("/proc/self/status")
	if found := regexp.MustCompile(`RssAnon:\s+(\d+)`).FindSubmatch(status); found != nil {
		kibibytes, _ := strconv.ParseFloat(string(found[1]), 64)
		b.ReportMetric(kibibytes/1024, "anon-MiB")
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIdle measures 2,000 topics of 8 queues with two subscriptions each, at rest.
func BenchmarkIdle(b *testing.B) {
	broker := openReal(b, queue.Options{MaxDisk: 20 << 30, TransientPool: true})
	for n := range 2000 {
		kit := queuetest.NewKit(b, broker, fmt.Sprint("t", n), 8)
		for _, group := range []string{kit.Group, "second"} {
			_, err := broker.Subscribe(b.Context(), queue.Subscription{Group: group, Topic: kit.Topic, Listener: queue.Delivery.Done})
			require.NoError(b, err)
		}
		kit.SendNumbers(0, 32, 32)
	}
	time.Sleep(time.Second)
	before := processorTime(b)
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(100*float64(processorTime(b)-before)/float64(b.Elapsed()), "%-of-a-core")
	reportMemory(b)
}

// BenchmarkBacklog fills the log, restarts, and times a current consumer while another reads from the beginning.
// Run it once, with -benchtime 1x.
func BenchmarkBacklog(b *testing.B) {
	options := queue.Options{Dir: b.TempDir(), MaxDisk: int64(*backlogGiB+2) << 31, TransientPool: true}
	broker := openReal(b, options)
	behind := queuetest.NewKit(b, broker, "behind", 8)
	var batch queue.Batch
	body := make([]byte, 600)
	for n := 0; broker.Log().Wrote < int64(*backlogGiB)<<30; batch.Reset() {
		for ; batch.Size() < mebibyte; n++ {
			batch.Add(behind.Route, strconv.AppendInt(nil, int64(n), 10), body)
		}
		require.NoError(b, broker.Append(b.Context(), &batch))
	}
	require.NoError(b, broker.Close())

	start := time.Now()
	behind.Queue = openReal(b, options)
	b.ReportMetric(time.Since(start).Seconds(), "restart-s")

	current := queuetest.NewKit(b, behind.Queue, "current", 8)
	in := current.Listen(queue.Subscription{})
	p99 := func(more func(sent int) bool) float64 {
		var times []time.Duration
		for ; more(len(times)); time.Sleep(time.Millisecond) {
			sent := time.Now()
			current.Send("k", "now")
			in.Next().Done()
			times = append(times, time.Since(sent))
		}
		slices.Sort(times)
		return float64(times[len(times)*99/100].Microseconds())
	}
	b.ReportMetric(p99(func(sent int) bool { return sent < 1000 }), "alone-p99-µs")
	start = time.Now()
	behind.Listen(queue.Subscription{Listener: queue.Delivery.Done})
	b.ReportMetric(p99(func(sent int) bool { return sent == 0 || behind.Total().Finished < behind.Total().Appended }), "beside-p99-µs")
	b.ReportMetric(float64(behind.Total().Appended)/time.Since(start).Seconds(), "catch-up-messages/s")
	reportMemory(b)
}

// BenchmarkRemote times messages of 600 bytes from the log to a listener behind HTTP.
func BenchmarkRemote(b *testing.B) {
	for _, mode := range []string{"push", "pop"} {
		b.Run(mode, func(b *testing.B) {
			broker := openReal(b, queue.Options{MaxDisk: 20 << 30, TransientPool: true})
			kit, body := queuetest.NewKit(b, broker, "t", 8), string(make([]byte, 600))
			for n := range b.N {
				kit.Send(strconv.Itoa(n), body)
			}
			b.ResetTimer()
			queuetest.NewKit(b, dial(b, broker.Handler()), "t", 8).Listen(queue.Subscription{Mode: mode, Listener: queue.Delivery.Done})
			kit.AwaitFinished()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}

// BenchmarkConsumers has each of several groups take every message of 512 bytes.
func BenchmarkConsumers(b *testing.B) {
	for _, groups := range []int{4, 40} {
		b.Run(fmt.Sprint("groups=", groups), func(b *testing.B) {
			broker := openReal(b, queue.Options{MaxDisk: 20 << 30, TransientPool: true})
			kit := queuetest.NewKit(b, broker, "t", 8)
			var undelivered sync.WaitGroup
			undelivered.Add(groups * b.N)
			for group := range groups {
				_, err := broker.Subscribe(b.Context(), queue.Subscription{Group: fmt.Sprint("g", group), Topic: kit.Topic, Listener: func(d queue.Delivery) {
					defer undelivered.Add(-len(d.Messages()))
					d.Done()
				}})
				require.NoError(b, err)
			}
			b.ResetTimer()
			var batch queue.Batch
			body := make([]byte, 512)
			for n := range b.N {
				if batch.Add(kit.Route, strconv.AppendInt(nil, int64(n), 10), body); batch.Len() == 1000 || n == b.N-1 {
					require.NoError(b, broker.Append(b.Context(), &batch))
					batch.Reset()
				}
			}
			undelivered.Wait()
			b.ReportMetric(float64(groups*b.N)/b.Elapsed().Seconds(), "deliveries/s")
			reportMemory(b)
		})
	}
}
