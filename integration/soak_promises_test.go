//go:build soak && linux

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/integration/harness"
	"tailrace/lagmon/report"
)

// watch checks Honest and Gentle until stop, which gives the number of lag readings that could be checked.
func (s *soak) watch() (stop func() int64) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var readings atomic.Int64
	repeat := func(check func()) {
		running.Go(func() {
			for ; ctx.Err() == nil && !s.t.Failed(); time.Sleep(300 * time.Millisecond) {
				check()
			}
		})
	}
	for _, p := range s.pipelines() {
		address := "http://" + p.Listen() + "/v1/status"
		repeat(func() {
			if s.checkHonest(p, address) {
				readings.Add(1)
			}
		})
	}
	repeat(s.checkGentle)
	s.t.Cleanup(func() { cancel(); running.Wait() })
	return func() int64 {
		cancel()
		running.Wait()
		return readings.Load()
	}
}

// checkHonest takes a status and then searches. A beat that is still missing was missing when the status was taken.
func (s *soak) checkHonest(p *soakPipeline, address string) (checked bool) {
	asked := time.Now()
	var status report.Status
	if !lagGetJSON(address, &status) || status.LagSeconds == nil {
		return false
	}
	var reply struct {
		Hits struct {
			Hits []struct {
				Source struct{ N int } `json:"_source"`
			}
		}
	}
	body, err := s.search.Call(http.MethodGet, "/"+p.beat+"/_search", "")
	if err != nil || json.Unmarshal(body, &reply) != nil || len(reply.Hits.Hits) == 0 {
		return false
	}
	committed, missing := s.writer.committedBy(reply.Hits.Hits[0].Source.N + 1)
	reported := time.Duration(*status.LagSeconds * float64(time.Second))
	if least := asked.Sub(committed); missing && reported < least-honestStep {
		s.note("Honest is broken")
		s.t.Errorf("Honest: the %s pipeline is at least %v behind, and reports %v: %s", p.label, least, reported, status.Diagnosis)
	}
	return true
}

// checkGentle looks for locks and long transactions. The user's three grants leave it no way to write.
func (s *soak) checkGentle() {
	const longest = 45 // seconds; a frozen process or a silent connection draws a short one out
	var age, locks int
	err := s.database.Server.Root.QueryRow(`SELECT COALESCE(MAX(TIMESTAMPDIFF(SECOND, trx_started, NOW())), 0), COALESCE(SUM(trx_lock_structs), 0)
		FROM information_schema.innodb_trx JOIN information_schema.processlist ON id = trx_mysql_thread_id
		WHERE user = '`+s.database.User+"'").Scan(&age, &locks)
	if err != nil && strings.HasPrefix(err.Error(), "Error 1064") || age > longest || locks > 0 { // other errors are MySQL's restarts
		s.t.Errorf("Gentle: a transaction of %d s, and %d locks (%v)", age, locks, err)
	}
}

func (s *soak) checkBounded(p *soakPipeline) {
	const mostMemory = 200_000_000
	memory := p.Memory()
	if p == s.immortal {
		s.memory = append(s.memory, memorySample{time.Since(s.started), int(memory >> 20)})
	}
	if memory > mostMemory && !harness.Racing() {
		s.t.Errorf("Bounded: the %s pipeline has %d MB of anonymous memory", p.label, memory/1_000_000)
	}
	if used := diskUse(p.disk + "/data"); used > soakDiskCap+soakDiskCap/4 {
		s.t.Errorf("Bounded: the %s pipeline has %d MiB on disk, under a cap of %d", p.label, used>>20, soakDiskCap>>20)
	}
}

type footprint struct{ MemoryMiB, Goroutines, OpenFiles int }

func (p *soakPipeline) footprint() footprint {
	_, metrics := lagRequest(http.MethodGet, "http://"+p.Listen()+"/metrics")
	read := func(name string) (value int) {
		_, line, _ := strings.Cut(metrics, "\n"+name+" ")
		_, err := fmt.Sscan(line, &value)
		harness.Must(p.t, err)
		return value
	}
	return footprint{int(p.Memory() >> 20), read("go_goroutines"), read("process_open_fds")}
}

// exceeds allows for idle connections, each with a file and two goroutines, and for the collector's moods.
func (f footprint) exceeds(earlier footprint) bool {
	const connections, mebibytes = 8, 16
	return f.MemoryMiB > earlier.MemoryMiB+mebibytes || f.Goroutines > earlier.Goroutines+2*connections || f.OpenFiles > earlier.OpenFiles+connections
}
