// Package meta reads and changes what Tailrace keeps inside each index: the version ceiling and the owner's stamp.
package meta

import (
	"encoding/json"
	"errors"
	"fmt"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/ownership"
)

const (
	// Key is Tailrace's key in an index's _meta.
	Key = "tailrace"
	// Format is the highest format that this release reads, and the one that it writes.
	Format = 1
)

// A Meta is what Tailrace keeps in an index's _meta: all that has to outlive a lost data directory.
type Meta struct {
	Format int `json:"v"`
	// Ceiling is above every version that has been written.
	Ceiling   uint64 `json:"ceiling"`
	Owned     bool   `json:"owned,omitempty"`
	Foreign   bool   `json:"foreign,omitempty"`
	IndexRule string `json:"rule,omitempty"`
	// StaticRule and Settings are the two halves of what IndexRule hashes. Each of Settings is a dynamic one, as
	// name=JSON. An earlier release writes neither.
	StaticRule string   `json:"static_rule,omitempty"`
	Settings   []string `json:"settings,omitempty"`
	// Restore holds the settings that a first load has turned off. Each is "" for the default.
	Restore map[string]string `json:"restore,omitempty"`
	// Aliases are those of the rule's aliases that Tailrace has added, and so may remove.
	Aliases []string `json:"aliases,omitempty"`
	// Templated are the fields that have a template's type in place of the generated one, each as path=generated type.
	Templated []string `json:"templated,omitempty"`
	// Owner is nil in an index that an earlier release wrote, until it is stamped.
	Owner *ownership.Stamp `json:"owner,omitempty"`
}

// ErrNewerFormat is a Meta that this release cannot read.
var ErrNewerFormat = errors.New("a newer Tailrace has written this index")

// Of reads an index's Meta. It gives nil for an index that Tailrace has never written, or that does not exist.
func Of(name string, index *engine.Index) (*Meta, error) {
	if index == nil {
		return nil, nil
	}
	all, _ := index.Mappings["_meta"].(engine.Object)
	if all[Key] == nil {
		return nil, nil
	}
	var m Meta
	encoded, err := json.Marshal(all[Key])
	if err == nil {
		err = json.Unmarshal(encoded, &m)
	}
	if m.Format > Format {
		return nil, fmt.Errorf("%w: the _meta of %s has format %d, and this one reads up to %d; run the newer one",
			ErrNewerFormat, name, m.Format, Format)
	}
	return &m, err
}

// StampOf reads an index's stamp. It gives nil for an index that has none, or whose _meta cannot be read.
func StampOf(found *engine.Index) *ownership.Stamp {
	if m, err := Of("", found); err == nil && m != nil {
		return m.Owner
	}
	return nil
}
