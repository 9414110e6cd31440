package lagmon

import (
	"flag"
	"math"
	"net/http"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tailrace/lagmon/internal/marks"
	"tailrace/lagmon/report"
)

// checkHonest holds the report against the simulation's truth, for the whole and for each index.
func (r *rig) checkHonest() {
	r.t.Helper()
	// The truth is taken last: no time passes in between, and it can only have got better.
	status := r.status()
	check := func(name string, reported *float64, index *simIndex) {
		const rounding = 4 * time.Millisecond
		if truth := r.trueLag(index); reported != nil && *reported < (truth-marks.Step-rounding).Seconds() {
			r.t.Fatalf("%s is %v behind, but %.3fs is reported: %s", name, truth, *reported, status.Diagnosis)
		}
	}
	check("search", status.LagSeconds, nil)
	for name, index := range status.Indexes {
		check(name, index.LagSeconds, r.index(name))
	}
	if status.LagSeconds == nil {
		return
	}
	var sum float64
	for _, stage := range status.Stages {
		sum += *stage.LagSeconds
	}
	if math.Abs(sum-*status.LagSeconds) > 1e-6 {
		r.t.Fatalf("the stages add up to %v and the whole is %v", sum, *status.LagSeconds)
	}
}

func TestHonestUnderAnyFaults(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		dir := tempDir()
		rapid.SyncTest(t, func(t *rapid.T) {
			s := newSim("orders", "products")
			s.window = rapid.SampledFrom([]int{0, 3}).Draw(t, "window")
			if s.replica = rapid.Bool().Draw(t, "replica"); s.replica {
				s.replicaDelay = 2 * time.Second
			}
			r := startRig(t, s, Options{Dir: dir})
			defer func() { r.stop() }()
			pass := func(t *rapid.T) {
				time.Sleep(time.Duration(rapid.IntRange(1, 1500).Draw(t, "milliseconds")) * time.Millisecond)
			}
			write := func(t *rapid.T) {
				r.write(rapid.IntRange(0, 1).Draw(t, "index"), rapid.Bool().Draw(t, "reread"))
				time.Sleep(time.Duration(rapid.IntRange(0, 300).Draw(t, "milliseconds")) * time.Millisecond)
			}
			faults := []*bool{&s.sourceDown, &s.sourceHangs, &s.starting, &s.indexes[0].refreshHangs}
			parts := []string{"read", "commit", "dispatch", "pull", "index", "reread", "refresh", "offsets", "orders"}
			t.Repeat(map[string]func(*rapid.T){
				"": func(*rapid.T) { r.checkHonest() }, "pass": pass, "pass again": pass, "write": write, "write again": write,
				"break": func(t *rapid.T) {
					part := rapid.SampledFrom(parts).Draw(t, "part")
					s.with(func() { s.broken[part] = !s.broken[part] })
				},
				"fault": func(t *rapid.T) {
					on := faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")]
					s.with(func() { *on = !*on })
				},
				"pause": func(t *rapid.T) { _ = s.Pause(rapid.SampledFrom(pausable).Draw(t, "stage")) },
				"heal":  func(*rapid.T) { s.heal() },
				"restart": func(t *rapid.T) {
					r.stop()
					write(t)
					pass(t)
					r = startRig(t, s, Options{Dir: dir})
				},
				"wait": func(t *rapid.T) {
					called := time.Now()
					if code, _ := r.request("POST", "/v1/wait?timeout=3s", "", nil); code == http.StatusOK && r.trueLag(nil) > 0 {
						t.Fatalf("wait, called %v ago, returned with a change not searchable", time.Since(called))
					}
				},
			})

			// Reporting a huge lag for ever would be honest too, so it must come back to nothing.
			s.heal()
			s.with(func() { s.replicaDelay = 0 })
			time.Sleep(8 * time.Second)
			if lag := *r.expect(report.OK, "").LagSeconds; lag != 0 {
				t.Fatalf("idle lag is %v", lag)
			}
		})
	})
}

func (s *sim) heal() {
	s.with(func() {
		clear(s.broken)
		clear(s.paused)
		s.sourceDown, s.sourceHangs, s.starting, s.indexes[0].refreshHangs = false, false, false, false
	})
}

func TestLongStallStaysHonestInBoundedMemory(t *testing.T) {
	for _, stage := range []string{"read", "index"} {
		t.Run(stage, func(t *testing.T) {
			settled(t, func(t *testing.T, r *rig) {
				r.with(func() { r.broken[stage] = true })
				for range 1500 {
					r.write(0, false)
					time.Sleep(sampleEvery)
				}
				r.near("lag", r.expect(report.Stalled, stage).LagSeconds, 5*time.Minute)
				r.monitor.mu.Lock()
				kept := r.monitor.source.Pending() + r.monitor.indexes[0].track.Pending()
				r.monitor.mu.Unlock()
				if kept > 1024 {
					t.Fatalf("%d marks are kept", kept)
				}
				// Drain by hand, a little at a time, through the marks that were merged.
				for step := 0; r.trueLag(nil) > 0; step++ {
					r.with(func() { r.drain(stage, 37) })
					time.Sleep(1300 * time.Millisecond)
					r.checkHonest()
					if over := *r.status().LagSeconds - r.trueLag(nil).Seconds(); over > 3 {
						t.Fatalf("step %d: lag reads %.1fs too high", step, over)
					}
				}
			})
		})
	}
}

// drain lets some records of the first index through a broken read or index stage.
func (s *sim) drain(stage string, records int) {
	index := s.indexes[0]
	for range records {
		if stage == "read" && s.read < len(s.binlog) {
			s.append(&index.documents[s.binlog[s.read].queue], s.binlog[s.read])
			s.read++
		} else if next := int(index.Written); stage == "index" && next < len(s.binlog) {
			index.documents[s.binlog[next].queue].Finished++
			index.acknowledged = append(index.acknowledged, s.binlog[next])
			index.Written++
		}
	}
}
