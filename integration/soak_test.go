//go:build soak && linux

package integration

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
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

	mu       sync.Mutex
	timeline []string
}

type soakPipeline struct {
	*ruledIndex
	label, counters, beat string
	disk                  string // a small file system of its own
}

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("TAILRACE_TEST_SOAK_FOR"), "1m"))
	harness.Must(t, err)
	s := newSoak(t)
	var warm *footprint
	for deadline := time.Now().Add(length); time.Now().Before(deadline) && !t.Failed(); {
		s.writer.start()
		stopWatching := s.watch()
		for end := time.Now().Add(min(soakCheckEvery, time.Until(deadline))); time.Now().Before(end) && !t.Failed(); {
			s.step()
		}
		s.healAll()
		s.writer.stop()
		s.checkEqualAndForward()
		readings := stopWatching()
		now := s.immortal.footprint()
		t.Logf("%s: %d faults, %d statements; %d lag readings checked; %+v",
			time.Since(s.started).Round(time.Second), s.faultCount(), s.writer.statements, readings, now)
		if warm == nil && time.Since(s.started) >= soakWarmUp {
			warm = &now
		}
	}
	t.Logf("faults: %v", s.faults)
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
	x := &ruledIndex{Pipeline: harness.NewTo(s.t, s.database, s.search), t: s.t, name: s.search.NewIndexName(s.t)}
	x.setRule(strings.ReplaceAll(shopRule, "\t", " "), shopQuery)
	p := &soakPipeline{ruledIndex: x, label: label, counters: x.AddIndex("{table: t}"), beat: x.AddIndex("{table: beat}")}
	p.disk = harness.SmallDisk(s.t, 3*soakDiskCap)
	p.Set("data_dir", p.disk+"/data")
	p.Set("queue.max_disk", fmt.Sprint(soakDiskCap>>20, "MiB"))
	p.Set("queue.transient_pool", s.random.IntN(2) == 0)
	p.Set("source.url", s.database.URLAt(s.toMySQL.Addr))
	p.Set("target.url", s.toSearch.URL)
	p.Start()
	return p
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
		p.requireRight("the faults of " + p.label)
		p.RequireForward(s.toSearch, p.counters)
	}
	s.toSearch.Compact()
}
