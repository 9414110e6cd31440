package integration

import (
	"slices"
	"sync"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A cue is something that a case needs of the process. Lower cues are served first, so that the
// process stops only when no case still needs it running.
type cue int

const (
	cueNow cue = iota // run a function on the stage's goroutine
	cueStart
	cueSync
	cueKill
	cueStop
)

// A stage lets many cases share one process. Each case is a subtest that runs until its next cue;
// when all are waiting, one start, wait or stop serves every case that asked for it.
type stage struct {
	t      *testing.T
	server *servers.MySQLServer

	pipeline *harness.Pipeline // nil until a case needs it, since -run may select none
	source   *proxy.TCP
	target   *proxy.Search
	parked   []harness.Parked // as of the latest sync

	requests chan *request // from the one case that is running; nil when it has ended
	aborted  chan struct{}
}

type request struct {
	cue    cue
	action func()
	served chan struct{}
}

// perform runs each case as a subtest of t, with one process between them.
func perform(t *testing.T, server *servers.MySQLServer, cases []*faultCase, play func(*testing.T, *stage, *faultCase)) {
	t.Helper()
	s := &stage{t: t, server: server, requests: make(chan *request, len(cases)), aborted: make(chan struct{})}
	var subtests sync.WaitGroup
	defer subtests.Wait()
	defer close(s.aborted)
	var waiting []*request
	for _, c := range cases {
		subtests.Go(func() {
			defer func() { s.requests <- nil }()
			t.Run(c.name, func(t *testing.T) { play(t, s, c) })
		})
		waiting = s.awaitCue(waiting)
	}
	for len(waiting) > 0 {
		next := slices.MinFunc(waiting, func(a, b *request) int { return int(a.cue - b.cue) }).cue
		s.serve(next)
		var later []*request
		for _, r := range waiting {
			if r.cue != next {
				later = append(later, r)
				continue
			}
			close(r.served)
			later = s.awaitCue(later)
		}
		waiting = later
	}
}

// awaitCue lets the running case go on until it must wait for the others, or ends.
func (s *stage) awaitCue(waiting []*request) []*request {
	for r := <-s.requests; r != nil; r = <-s.requests {
		if r.cue != cueNow {
			return append(waiting, r)
		}
		r.action()
		close(r.served)
	}
	return waiting
}

func (s *stage) serve(c cue) {
	switch p := s.pipeline; c {
	case cueStart:
		p.Start()
	case cueSync:
		p.Wait()
		s.parked = p.Parked()
	case cueKill:
		p.Kill()
		p.Start()
	case cueStop:
		p.Stop()
	case cueNow:
	}
}

// ask blocks a case until the stage has served the cue.
func (s *stage) ask(t *testing.T, c cue, action func()) {
	t.Helper()
	r := &request{c, action, make(chan struct{})}
	s.requests <- r
	select {
	case <-r.served:
	case <-s.aborted:
		t.Fatal("not finished: the process failed, as the parent test reports")
	}
}

// newDatabase returns a database that outlasts its case, as the process does. It needs no dropping,
// since the server is the test's own.
func (s *stage) newDatabase() *servers.Database {
	database, err := s.server.CreateDatabase(servers.UniqueName("c"))
	harness.Must(s.t, err)
	database.DB.SetMaxIdleConns(0)
	s.t.Cleanup(func() { _ = database.DB.Close() })
	if s.pipeline == nil {
		// The source's own database is none of the cases', since a case may drop its own.
		s.pipeline = harness.New(s.t, s.server.NewDatabase(s.t))
		s.source, s.target = s.pipeline.ProxySource(), s.pipeline.ProxyTarget()
	}
	return database
}
