package fakesearch

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A document is one version of one. It never changes.
type document struct {
	index, id, routing string
	version            int64
	source             value
	// mapping is the one that it was indexed with. A field that was mapped later cannot be searched in this document.
	mapping *mapping
	// sequence orders the writes of a shard.
	sequence int64
}

// A tombstone is the memory of a delete.
type tombstone struct {
	version   int64
	deletedAt time.Time
}

// A shard holds the documents of an index, both as they are now and as they were at the last refresh.
type shard struct {
	current    map[string]*document
	tombstones map[string]tombstone
	writes     int64

	// searchable is in the order of the writes. A refresh replaces it, so a scroll can keep the old one.
	searchable []*document
	// byID has the sources of searchable, once they have been asked for.
	byID map[string][]byte
	// stale is set if there has been a write since the last refresh.
	stale     bool
	refreshes int64
	// interval is negative if the shard never refreshes by itself.
	interval    time.Duration
	nextRefresh time.Time
}

// copyFiles gives a shard with what this one has on disk. It has to be opened.
func (s *shard) copyFiles() shard { return shard{current: maps.Clone(s.current), writes: s.writes} }

func (s *shard) open(now time.Time, interval time.Duration) {
	if s.current == nil {
		s.current = map[string]*document{}
	}
	s.tombstones, s.stale, s.refreshes = map[string]tombstone{}, true, 0
	s.schedule(now, interval)
}

// schedule starts the periodic refreshes anew. As in a real engine, that also refreshes the shard.
func (s *shard) schedule(now time.Time, interval time.Duration) {
	s.interval, s.nextRefresh = interval, now.Add(interval)
	if s.stale {
		s.refresh()
	}
}

// catchUp makes the periodic refresh that has come due since the shard was last used. It must be called before each
// write too, or that refresh would show a write that came after it.
func (s *shard) catchUp(now time.Time) {
	if s.interval <= 0 || now.Before(s.nextRefresh) {
		return
	}
	s.nextRefresh = now.Add(s.interval - now.Sub(s.nextRefresh)%s.interval)
	if s.stale {
		s.refresh()
	}
}

func (s *shard) refresh() {
	s.refreshes++
	if !s.stale {
		return
	}
	s.searchable = slices.AppendSeq(make([]*document, 0, len(s.current)), maps.Values(s.current))
	slices.SortFunc(s.searchable, func(a, b *document) int { return cmp.Compare(a.sequence, b.sequence) })
	s.byID, s.stale = nil, false
}

func (s *shard) sources() map[string][]byte {
	if s.byID == nil {
		s.byID = make(map[string][]byte, len(s.searchable))
		for _, d := range s.searchable {
			s.byID[d.id] = d.source
		}
	}
	return s.byID
}

// version gives that of a document, or of its delete if that is at most gcDeletes old.
func (s *shard) version(id string, now time.Time, gcDeletes time.Duration) (version int64, known bool) {
	if d := s.current[id]; d != nil {
		return d.version, true
	}
	if deleted, found := s.tombstones[id]; found && now.Sub(deleted.deletedAt) <= gcDeletes {
		return deleted.version, true
	}
	return 0, false
}

func (s *shard) put(d *document) {
	s.writes++
	d.sequence = s.writes
	s.current[d.id], s.stale = d, true
	delete(s.tombstones, d.id)
}

func (s *shard) delete(id string, version int64, now time.Time) {
	s.tombstones[id], s.stale = tombstone{version, now}, true
	delete(s.current, id)
}
