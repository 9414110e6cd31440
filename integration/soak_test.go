//go:build soak && linux

package integration

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

const (
	soakCheckEvery = 100 * time.Second
	soakWarmUp     = 5 * time.Minute
	soakProducts   = 200
	soakDiskCap    = 64 << 20
)

// A soak runs two pipelines on one database. One is killed again and again. The other meets every other fault in one
// life, so that what it leaks adds up.
type soak struct {
	t                *testing.T
	random           *rand.Rand
	started          time.Time
	database         *servers.Database
	search           *servers.SearchServer
	toMySQL          *proxy.TCP
	toSearch         *proxy.Search
	mortal, immortal *soakPipeline
	writer           *soakWriter
	active           map[string]activeFault // by what it holds
	faults           map[string]int
	stamp            int      // the last that a local fault wrote
	probeStamp       int      // the last that the probe wrote
	probed           []string // the immortal's index for each of probeKinds
	timeouts         int      // queries that MySQL ended under max_execution_time
	delays           delayRecord
	memory           []memorySample // of the immortal

	mu       sync.Mutex
	timeline []string
}

type soakPipeline struct {
	*ruledIndex
	localIndexes
	label, counters, beat string
	disk                  string // a small file system of its own
}

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("TAILRACE_TEST_SOAK_FOR"), "1m"))
	harness.Must(t, err)
	names, err := regexp.Compile(os.Getenv("TAILRACE_TEST_SOAK_FAULTS"))
	harness.Must(t, err)
	drawn, local := chooseFaults(names)
	if len(drawn) == 0 {
		t.Fatalf("no fault's name matches %s", names)
	}
	s := newSoak(t)
	defer s.summarize()
	var warm *footprint
	for deadline := time.Now().Add(length); time.Now().Before(deadline) && !t.Failed(); {
		stopWatching := s.watch()
		s.checkIsolated(local)
		s.writer.start(25 * time.Millisecond)
		for end := time.Now().Add(min(soakCheckEvery, time.Until(deadline))); time.Now().Before(end) && !t.Failed(); {
			s.step(drawn)
		}
		s.healAll()
		s.writer.stop()
		s.checkEqualAndForward()
		readings := stopWatching()
		now := s.immortal.footprint()
		t.Logf("%s: %d faults, %d statements; %d lag readings checked; %+v",
			time.Since(s.started).Round(time.Second), s.faultCount(), s.writer.statements.Load(), readings, now)
		if warm == nil && time.Since(s.started) >= soakWarmUp {
			warm = &now
		}
	}
	if length >= 2*soakWarmUp && !t.Failed() {
		s.checkFlatMemory()
	}
	if end := s.immortal.footprint(); warm != nil && end.exceeds(*warm) {
		t.Errorf("it ends with %+v, and had %+v after %v", end, *warm, soakWarmUp)
	}
}

func newSoak(t *testing.T) *soak {
	t.Helper()
	s := &soak{t: t, random: harness.Random(t), active: map[string]activeFault{}, faults: map[string]int{}}
	options := servers.MySQLOptions{GTID: s.random.IntN(2) == 0, FullMetadata: s.random.IntN(2) == 0}
	t.Logf("%+v", options)
	s.search = servers.PrivateSearch(t, servers.SearchOptions{})
	s.database = servers.PrivateMySQL(t, options).NewDatabase(t)
	s.database.Exec(t, shopTables)
	s.delays.delays = map[[2]string][]time.Duration{}
	s.createLocalTables()
	s.createProbeTables()
	s.writer = newSoakWriter(s)
	s.toMySQL, s.toSearch = proxy.NewTCP(t, s.database.Server.Addr), proxy.NewSearch(t, s.search.URL)
	s.mortal, s.immortal = s.newPipeline("mortal"), s.newPipeline("immortal")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the end of the timeline:\n%s", strings.Join(s.timeline[max(0, len(s.timeline)-120):], "\n"))
		}
	})
	s.started = time.Now()
	s.checkEqualAndForward()
	return s
}

func (s *soak) newPipeline(label string) *soakPipeline {
	x := s.addRuledIndex(harness.NewTo(s.t, s.database, s.search), shopRule, shopQuery)
	p := &soakPipeline{ruledIndex: x, label: label, counters: x.AddIndex("{table: t}"), beat: x.AddIndex("{table: beat}")}
	p.localIndexes = s.addLocalIndexes(p.Pipeline)
	if label == "immortal" {
		s.addProbeIndexes(p)
		p.Set("source.copy_rate", soakCopyRate)
	}
	p.disk = harness.SmallDisk(s.t, 3*soakDiskCap)
	p.Set("data_dir", p.disk+"/data")
	p.Set("queue.max_disk", fmt.Sprint(soakDiskCap>>20, "MiB"))
	p.Set("queue.transient_pool", s.random.IntN(2) == 0)
	p.Set("source.url", s.database.URLAt(s.toMySQL.Addr))
	p.Set("target.url", s.toSearch.URL)
	p.Start()
	return p
}

func (s *soak) addRuledIndex(p *harness.Pipeline, rule, query string) *ruledIndex {
	x := &ruledIndex{Pipeline: p, t: s.t, name: s.search.NewIndexName(s.t)}
	x.setRule(strings.ReplaceAll(rule, "\t", " "), query)
	return x
}

// every runs an action at once and then after each pause, until stop is called or the test fails.
func (s *soak) every(pause time.Duration, action func(turn int)) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for turn := 0; ctx.Err() == nil && !s.t.Failed(); turn++ {
			action(turn)
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func (s *soak) pipelines() []*soakPipeline { return []*soakPipeline{s.mortal, s.immortal} }

func (s *soak) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timeline = append(s.timeline, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (s *soak) checkEqualAndForward() {
	s.note("checking Equal and Forward")
	for _, p := range s.pipelines() {
		p.RequireEqual()
		for _, x := range append(p.all(), p.ruledIndex) {
			x.requireRight("the faults of " + p.label)
		}
		p.RequireForward(s.toSearch, p.counters)
	}
	s.toSearch.Compact()
}
