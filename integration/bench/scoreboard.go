//go:build linux

package main

import (
	"slices"
	"sync"
	"time"
)

// holdFor is how long all documents must stay right before a phase counts as finished.
const holdFor = 3 * time.Second

// A scoreboard follows the newest version of each joined document through one phase. A tally would not do, because
// Flink writes deletes and partly joined documents, both before and after the right one.
type scoreboard struct {
	mark  string // what a right document contains
	want  int
	meter func() usage

	mu           sync.Mutex
	scores       []score // by id
	right, items int
	finish       usage // when the last document became right
}

type score struct {
	version int
	right   bool
	delay   float64 // milliseconds from the time that follows the mark, if one does
}

// A usage is what has been spent up to one moment. CPU times are in microseconds.
type usage struct {
	at         time.Time
	own, mysql float64
}

func (s *scoreboard) add(body []byte) {
	now := time.Now().UnixMicro()
	s.mu.Lock()
	defer s.mu.Unlock()
	gained := false
	for action, document := range bulkItems(body) {
		s.items++
		score, version := &s.scores[number(action, `"_id":"`)], number(action, `"version":`)
		if version < score.version {
			continue // the engine would refuse it
		}
		right := isComplete(document, s.mark)
		switch {
		case right && !score.right:
			s.right++
			gained, score.delay = true, float64(now-int64(number(document, s.mark)))/1000
		case !right && score.right:
			s.right--
		}
		score.version, score.right = version, right
	}
	if gained && s.right == s.want {
		s.finish = s.meter()
	}
}

func (s *scoreboard) isFinished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.right == s.want && time.Since(s.finish.at) >= holdFor
}

// result is for each document that the phase needed.
func (s *scoreboard) result(start usage) result {
	s.mu.Lock()
	defer s.mu.Unlock()
	want := float64(s.want)
	return result{
		rate: want / s.finish.at.Sub(start.at).Seconds(), items: float64(s.items) / want,
		cpu: (s.finish.own - start.own) / want, mysqlCPU: (s.finish.mysql - start.mysql) / want,
	}
}

// percentiles are of the delays of the documents from this id to the last that is wanted.
func (s *scoreboard) percentiles(firstID int) (p50, p99 float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var delays []float64
	for _, score := range s.scores[firstID : s.want+1] {
		delays = append(delays, score.delay)
	}
	slices.Sort(delays)
	return delays[len(delays)/2], delays[len(delays)*99/100]
}
