package queue_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
)

var benchmarkRoute = &queue.Route{Topic: "t", Tag: "insert", Properties: map[string]string{"MessageType": "orders.insert", "table": "orders", "database": "shop"}}

func benchmarkBroker(b *testing.B, options queue.Options, listener func(queue.Delivery)) *queue.Broker {
	options.MaxDisk = 20 << 30
	broker := openReal(b, options)
	require.NoError(b, broker.EnsureTopic(b.Context(), "t", 8))
	_, err := broker.Subscribe(b.Context(), queue.Subscription{Group: "g", Topic: "t", Listener: listener})
	require.NoError(b, err)
	return broker
}

// BenchmarkThroughput times messages of 512 bytes from Add to the listener.
func BenchmarkThroughput(b *testing.B) {
	for _, pool := range []bool{true, false} {
		for _, perBatch := range []int{1, 1000} {
			b.Run(fmt.Sprintf("pool=%v/batch=%d", pool, perBatch), func(b *testing.B) {
				received, done := 0, make(chan struct{})
				broker := benchmarkBroker(b, queue.Options{TransientPool: pool}, func(d queue.Delivery) {
					received += len(d.Messages())
					if d.Done(); received == b.N {
						close(done)
					}
				})
				var batch queue.Batch
				key, body, ctx := make([]byte, 0, 20), make([]byte, 512), b.Context()
				b.ReportAllocs()
				b.ResetTimer()
				for i := range b.N {
					if batch.Add(benchmarkRoute, strconv.AppendInt(key, int64(i), 10), body); batch.Len() == perBatch || i == b.N-1 {
						if err := broker.Append(ctx, &batch); err != nil {
							b.Fatal(err)
						}
						batch.Reset()
					}
				}
				<-done
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
				reportMemory(b)
			})
		}
	}
}

// BenchmarkLatency times single messages from Append to the listener, at about 1,000 a second.
func BenchmarkLatency(b *testing.B) {
	for _, pool := range []bool{true, false} {
		b.Run(fmt.Sprintf("pool=%v", pool), func(b *testing.B) {
			arrived := make(chan time.Time, 1)
			broker := benchmarkBroker(b, queue.Options{TransientPool: pool}, func(d queue.Delivery) {
				arrived <- time.Now()
				d.Done()
			})
			var batch queue.Batch
			batch.Add(benchmarkRoute, []byte("key"), make([]byte, 512))
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				require.NoError(b, broker.Append(b.Context(), &batch))
				times = append(times, (<-arrived).Sub(start))
				time.Sleep(time.Millisecond)
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
		})
	}
}
