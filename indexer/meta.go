package indexer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ownership"
	"tailrace/internal/config"
)

const (
	metaKey    = "tailrace"
	metaFormat = 1
	// ceilingStep is how far the ceiling is raised at a time, in versions, which are microseconds.
	ceilingStep = uint64(time.Hour / time.Microsecond)
)

// A meta is what Tailrace keeps in an index's _meta: all that has to outlive a lost data directory.
type meta struct {
	Format int `json:"v"`
	// Ceiling is above every version that has been written.
	Ceiling   uint64 `json:"ceiling"`
	Owned     bool   `json:"owned,omitempty"`
	Foreign   bool   `json:"foreign,omitempty"`
	IndexRule string `json:"rule,omitempty"`
	// Restore holds the settings that a first load has turned off. Each is "" for the default.
	Restore map[string]string `json:"restore,omitempty"`
	// Owner is nil in an index that an earlier release wrote, until it is stamped.
	Owner *ownership.Stamp `json:"owner,omitempty"`
}

// isOutdated reports whether the index was made under a rule that called for another mapping, id or table.
func (m *meta) isOutdated(rule config.Index) bool {
	return m.IndexRule != "" && m.IndexRule != indexRule(rule)
}

var errNewerMeta = errors.New("a newer Tailrace has written this index")

// metaOf gives nil for an index that Tailrace has never written, or that does not exist.
func metaOf(name string, index *engine.Index) (*meta, error) {
	if index == nil {
		return nil, nil
	}
	all, _ := index.Mappings["_meta"].(engine.Object)
	if all[metaKey] == nil {
		return nil, nil
	}
	var m meta
	encoded, err := json.Marshal(all[metaKey])
	if err == nil {
		err = json.Unmarshal(encoded, &m)
	}
	if m.Format > metaFormat {
		return nil, fmt.Errorf("%w: the _meta of %s has format %d, and this one reads up to %d; run the newer one",
			errNewerMeta, name, m.Format, metaFormat)
	}
	return &m, err
}

// editMeta stores what edit changes, and gives the result.
func (e *Engine) editMeta(ctx context.Context, name string, edit func(m *meta, index *engine.Index) (changed bool)) (meta, error) {
	lock := &e.editing[(len(name)+int(name[0]))%len(e.editing)]
	lock.Lock()
	defer lock.Unlock()
	index, err := e.require(ctx, name)
	if err != nil {
		return meta{}, err
	}
	m, err := metaOf(name, index)
	if err != nil {
		return meta{}, err
	}
	fresh := m == nil
	if fresh {
		m = &meta{Format: metaFormat, Foreign: true}
	}
	if !edit(m, index) && !fresh {
		return *m, nil
	}
	all := engine.Object{}
	others, _ := index.Mappings["_meta"].(engine.Object)
	maps.Copy(all, others)
	all[metaKey] = m
	return *m, e.client.PutMapping(ctx, name, engine.Object{"_meta": all})
}

// raiseCeiling makes sure that the ceiling is above a version, and gives it. Whole steps make racing writers agree.
func (e *Engine) raiseCeiling(ctx context.Context, name string, version uint64) (uint64, error) {
	m, err := e.editMeta(ctx, name, func(m *meta, _ *engine.Index) bool {
		low := m.Ceiling < version
		if low {
			m.Ceiling = (version/ceilingStep + 2) * ceilingStep
		}
		return low
	})
	return m.Ceiling, err
}
