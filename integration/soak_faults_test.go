//go:build soak && linux

package integration

import (
	"errors"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"syscall"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
)

// A soakFault strikes, and may give what ends it. Faults overlap unless they hold the same thing.
type soakFault struct {
	name, holds string
	weight      int
	longest     time.Duration
	strike      func(*soak) (heal func())
}

type activeFault struct {
	name  string
	until time.Time
	heal  func()
}

var soakFaults = []soakFault{
	{"kill", "mortal", 60, time.Second, func(s *soak) func() { s.mortal.Kill(); return func() { s.mortal.Start() } }},
	{"stop", "mortal", 8, time.Second, func(s *soak) func() {
		s.mortal.Eventually("it handles signals", func() bool { return s.mortal.Status().State != "" })
		s.mortal.Stop()
		return func() { s.mortal.Start() }
	}},
	{"freeze the mortal", "mortal", 15, 4 * time.Second, func(s *soak) func() { s.mortal.Freeze(); return s.mortal.Thaw }},
	{"freeze the immortal", "immortal", 30, 4 * time.Second, func(s *soak) func() { s.immortal.Freeze(); return s.immortal.Thaw }},
	{"cut MySQL's connections", "MySQL", 40, 0, func(s *soak) func() { s.toMySQL.Cut(); return nil }},
	{"cut one in mid-packet", "MySQL", 30, 0, func(s *soak) func() { s.toMySQL.CutAfter(1 + s.random.IntN(5000)); return nil }},
	{"silence MySQL's connections", "MySQL", 10, 14 * time.Second, func(s *soak) func() { s.toMySQL.Silence(); return s.toMySQL.Up }},
	{"turn MySQL's connections away", "MySQL", 15, 3 * time.Second, func(s *soak) func() { s.toMySQL.Down(); return s.toMySQL.Up }},
	{"restart MySQL", "MySQL", 4, 0, func(s *soak) func() { s.writer.without(func() { s.database.Server.Restart(s.t) }); return nil }},
	{"purge unread binlogs", "MySQL", 6, 0, func(s *soak) func() {
		s.toMySQL.Down()
		time.Sleep(300 * time.Millisecond)
		s.writer.without(func() { s.database.Server.PurgeBinlogs(s.t) })
		return s.toMySQL.Up
	}},
	{"engine outage", "engine", 20, 3 * time.Second, engineFault(func(*soak) proxy.Rule { return proxy.Outage })},
	{"429", "engine", 15, 3 * time.Second, someBulks(proxy.Fault{Status: http.StatusTooManyRequests})},
	{"429 for one item", "engine", 15, 3 * time.Second, someBulks(proxy.Fault{Reject: map[int]bool{0: true}})},
	{"503", "engine", 15, 3 * time.Second, someBulks(proxy.Fault{Status: http.StatusServiceUnavailable})},
	{"lost replies", "engine", 20, 3 * time.Second, someBulks(proxy.Fault{LoseReply: true})},
	{"slow engine", "engine", 10, 3 * time.Second, someBulks(proxy.Fault{Delay: time.Second})},
	{"restart the engine", "engine", 1, 0, func(s *soak) func() { s.search.Restart(s.t); return nil }},
	{"fill the mortal's disk", "mortal's disk", 12, 8 * time.Second, func(s *soak) func() { return s.mortal.fillDisk() }},
	{"fill the immortal's disk", "immortal's disk", 12, 8 * time.Second, func(s *soak) func() { return s.immortal.fillDisk() }},
}

func engineFault(rule func(*soak) proxy.Rule) func(*soak) func() {
	return func(s *soak) func() {
		s.toSearch.Inject(rule(s))
		return func() { s.toSearch.Inject(nil) }
	}
}

func someBulks(fault proxy.Fault) func(*soak) func() {
	return engineFault(func(s *soak) proxy.Rule {
		return proxy.SomeBulks(split(s.random), 0.5, func(*proxy.Request) proxy.Fault { return fault })
	})
}

func (p *soakPipeline) fillDisk() (heal func()) {
	filler := p.disk + "/filler"
	file, err := os.Create(filler)
	harness.Must(p.t, err)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		p.t.Fatalf("filling the disk: %v", err)
	}
	return func() { harness.Must(p.t, os.Remove(filler)) }
}

// chooseFaults gives the faults whose names match. drawn has each of them, local or not, as often as its weight.
func chooseFaults(names *regexp.Regexp) (drawn []soakFault, local []localFault) {
	all := slices.Clone(soakFaults)
	for _, fault := range localFaults {
		all = append(all, soakFault{fault.name, fault.holds, 6, 8 * time.Second, fault.strike})
		if names.MatchString(fault.name) {
			local = append(local, fault)
		}
	}
	for _, fault := range all {
		if names.MatchString(fault.name) {
			drawn = append(drawn, slices.Repeat([]soakFault{fault}, fault.weight)...)
		}
	}
	return drawn, local
}

// step strikes with one fault, and lets a second or two pass, in which earlier ones end.
func (s *soak) step(drawn []soakFault) {
	fault := drawn[s.random.IntN(len(drawn))]
	lasts, pause := time.Duration(s.random.Int64N(int64(fault.longest)+1)), time.Duration(s.random.Int64N(int64(4*time.Second)))
	s.heal(fault.holds)
	s.note("%s", fault.name)
	s.faults[fault.name]++
	if heal := fault.strike(s); heal != nil {
		s.active[fault.holds] = activeFault{fault.name, time.Now().Add(lasts), heal}
	}
	for end := time.Now().Add(pause); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		for holds, active := range s.active {
			if time.Now().After(active.until) {
				s.heal(holds)
			}
		}
	}
	for _, p := range s.pipelines() {
		if _, struck := s.active[p.label]; !struck && !p.Running() {
			s.t.Fatalf("the %s pipeline ended by itself", p.label)
		} else if !struck {
			s.checkBounded(p)
		}
	}
}

func (s *soak) heal(holds string) {
	if active, found := s.active[holds]; found {
		delete(s.active, holds)
		active.heal()
		s.note("ended: %s", active.name)
	}
}

func (s *soak) healAll() {
	for _, holds := range slices.Sorted(maps.Keys(s.active)) {
		s.heal(holds)
	}
}

func (s *soak) faultCount() (count int) {
	for _, each := range s.faults {
		count += each
	}
	return count
}
