package lagmon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	simQueues     = 2
	simRecordSize = 100
)

// A simChange is one commit. Its searchable flag is the truth that reported lag is compared with.
type simChange struct {
	at         time.Time
	index      *simIndex
	queue      int
	reread     bool
	searchable bool
}

type simQueue struct {
	Offsets
	records []*simChange
}

type simIndex struct {
	Index
	work, documents [simQueues]simQueue
	acknowledged    []*simChange
	refreshedAt     time.Time
	refreshHangs    bool
	missing         bool
}

// A sim is a pipeline whose stages move one step at a time and can each be broken.
type sim struct {
	mu      sync.Mutex
	indexes []*simIndex
	binlog  []*simChange
	read    int
	log     []*simQueue // the queue of each record
	// committed and dispatched count records of the log.
	committed, dispatched int

	paused map[string]time.Time
	// broken stages stand still without saying so.
	broken                                     map[string]bool
	starting, sourceDown, sourceHangs, replica bool
	sampleErr                                  error
	replicaDelay                               time.Duration
	// window is how many records may be undispatched, or unfinished in a queue, before back-pressure; 0 for no limit.
	window       int
	waiting      string
	offsetsCalls int
	parked       []ParkedDocument
}

func newSim(names ...string) *sim {
	s := &sim{paused: map[string]time.Time{}, broken: map[string]bool{}}
	for _, name := range names {
		s.indexes = append(s.indexes, &simIndex{Index: Index{Name: name, Table: "shop." + name,
			Work: Lane{"work", name}, Documents: Lane{"documents", name}}})
	}
	return s
}

func (s *sim) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *sim) write(index int, reread bool) *simChange {
	s.mu.Lock()
	defer s.mu.Unlock()
	change := &simChange{at: time.Now(), index: s.indexes[index], queue: len(s.binlog) % simQueues, reread: reread}
	s.binlog = append(s.binlog, change)
	return change
}

// visible is the length of the binlog, which on a late replica lacks the newest commits.
func (s *sim) visible() int {
	n := len(s.binlog)
	for n > s.read && time.Since(s.binlog[n-1].at) < s.replicaDelay {
		n--
	}
	return n
}

func (s *sim) trueLag(index *simIndex) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, change := range s.binlog {
		if !change.searchable && (index == nil || change.index == index) {
			return time.Since(change.at)
		}
	}
	return 0
}

func (s *sim) runs(stage string) bool {
	_, paused := s.paused[stage]
	return !paused && !s.broken[stage] && !s.starting
}

func (s *sim) append(queue *simQueue, change *simChange) {
	queue.records = append(queue.records, change)
	queue.Appended++
	s.log = append(s.log, queue)
}

// step moves the stages from the last to the first, so that a change takes one step for each.
func (s *sim) step() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, index := range s.indexes {
		for q := range simQueues {
			work, documents := &index.work[q], &index.documents[q]
			for ; s.runs("index") && !s.broken[index.Name] && documents.Finished < documents.Pulled; documents.Finished++ {
				index.acknowledged = append(index.acknowledged, documents.records[documents.Finished])
				index.Written++
			}
			for ; s.runs("reread") && work.Finished < work.Pulled; work.Finished++ {
				s.append(documents, work.records[work.Finished])
			}
			s.pull(work)
			s.pull(documents)
		}
	}
	for ; s.runs("dispatch") && s.dispatched < s.committed; s.dispatched++ {
		s.log[s.dispatched].Dispatched++
	}
	if s.runs("commit") {
		s.committed = len(s.log)
	}
	s.readBinlog()
}

func (s *sim) pull(queue *simQueue) {
	queue.Throttled = s.window > 0 && queue.Pulled-queue.Finished >= int64(s.window)
	if s.runs("pull") && !queue.Throttled {
		queue.Pulled = queue.Dispatched
	}
}

func (s *sim) readBinlog() {
	s.waiting = ""
	for ; s.runs("read") && !s.sourceDown && s.read < s.visible(); s.read++ {
		if s.window > 0 && len(s.log)-s.dispatched >= s.window {
			s.waiting = "dispatch"
			if len(s.log)-s.committed >= s.window {
				s.waiting = "commit"
			}
			return
		}
		if change := s.binlog[s.read]; change.reread {
			s.append(&change.index.work[change.queue], change)
		} else {
			s.append(&change.index.documents[change.queue], change)
		}
	}
}

// hang blocks for as long as stuck holds.
func (s *sim) hang(ctx context.Context, stuck func() bool) error {
	for {
		var still bool
		if s.with(func() { still = stuck() }); !still {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *sim) Sample(ctx context.Context) (Head, error) {
	if err := s.hang(ctx, func() bool { return s.sourceHangs }); err != nil {
		return Head{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampleErr != nil {
		return Head{}, s.sampleErr
	}
	if s.sourceDown {
		return Head{}, errors.New("connection refused")
	}
	return Head{Ticket: uint64(s.visible()) + 1, Replica: s.replica, Behind: s.replicaDelay}, nil
}

func (s *sim) Reader() Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Reader{Passed: uint64(s.read) + 1, Changes: uint64(s.read), Position: fmt.Sprintf("binlog.000007:%d", s.read*simRecordSize),
		BytesBehind: int64(s.visible()-s.read) * simRecordSize, PurgeAt: time.Now().Add(29 * 24 * time.Hour)}
}

func (s *sim) Log() Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := func(records int) int64 { return int64(records) * simRecordSize }
	return Log{Wrote: size(len(s.log)), Committed: size(s.committed), Flushed: size(s.committed), Dispatched: size(s.dispatched),
		DiskBytes: 1 << 28, DiskLimit: 20 << 30, Waiting: s.waiting}
}

func (s *sim) Indexes() (indexes []Index, ready bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.starting {
		return nil, false
	}
	for _, index := range s.indexes {
		snapshot := index.Index
		snapshot.Jobs = slices.Clone(index.Jobs)
		indexes = append(indexes, snapshot)
	}
	return indexes, true
}

func (s *sim) index(name string) *simIndex {
	return s.indexes[slices.IndexFunc(s.indexes, func(index *simIndex) bool { return index.Name == name })]
}

func (s *sim) Offsets(_ context.Context, lane Lane) (offsets []Offsets, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offsetsCalls++
	if s.broken["offsets"] {
		return nil, errors.New("no broker")
	}
	queues := s.index(lane.Topic).documents
	if lane.Group == "work" {
		queues = s.index(lane.Topic).work
	}
	for _, queue := range queues {
		queue.Owner = "indexer-1"
		offsets = append(offsets, queue.Offsets)
	}
	return offsets, nil
}

func (s *sim) Refresh(ctx context.Context, names []string, force bool) (map[string]bool, error) {
	// What is acknowledged during the call is not covered by it.
	covered := map[string][]*simChange{}
	s.with(func() {
		for _, name := range names {
			covered[name] = slices.Clone(s.index(name).acknowledged)
		}
	})
	err := s.hang(ctx, func() bool {
		return slices.ContainsFunc(names, func(name string) bool { return s.index(name).refreshHangs })
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || s.broken["refresh"] {
		return nil, errors.Join(err, errors.New("no shard answered"))
	}
	searchable := map[string]bool{}
	for _, name := range names {
		index := s.index(name)
		if force && index.missing {
			index.missing, index.Jobs = false, []Job{{Kind: "copy", Since: time.Now(), Stale: true}}
		}
		if searchable[name] = force || time.Since(index.refreshedAt) >= time.Second; searchable[name] {
			for _, change := range covered[name] {
				change.searchable = true
			}
			index.refreshedAt = time.Now()
			index.acknowledged = slices.DeleteFunc(index.acknowledged, func(change *simChange) bool { return change.searchable })
		}
	}
	return searchable, nil
}

func (s *sim) Paused() (paused map[string]time.Time) {
	s.with(func() { paused = maps.Clone(s.paused) })
	return paused
}

func (s *sim) Pause(stage string) error {
	s.with(func() { s.paused[stage] = time.Now() })
	return nil
}

func (s *sim) Resume(stage string) error {
	s.with(func() { delete(s.paused, stage) })
	return nil
}

func (s *sim) Parked(_ context.Context, index string, limit int) (parked []ParkedDocument, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index == "absent" {
		return nil, fmt.Errorf("index absent: %w", ErrNotFound)
	}
	return slices.Clone(s.parked[:min(limit, len(s.parked))]), nil
}

func (s *sim) RetryParked(context.Context, string, []string) (retried int, _ error) {
	s.with(func() {
		retried, s.parked = len(s.parked), nil
		for _, index := range s.indexes {
			index.Parked = 0
		}
	})
	return retried, nil
}

// Changes takes the document's id to be its place in the binlog.
func (s *sim) Changes(_ context.Context, name, id string) (changes []Change, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := s.index(name)
	for n, change := range s.binlog {
		if fmt.Sprint(n) != id {
			continue
		}
		if offset := slices.Index(index.documents[change.queue].records, change); offset >= 0 {
			changes = append(changes, Change{Op: "update", Version: uint64(change.at.UnixMicro()), CommittedAt: change.at,
				StoredAt: change.at, Lane: index.Documents, Queue: change.queue, Offset: int64(offset)})
		}
	}
	return changes, nil
}
