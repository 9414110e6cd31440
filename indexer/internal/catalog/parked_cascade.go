package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// This file finds parked documents by their parent references, since a search of the index cannot find them. It goes
// through the whole list for each cascade, so it reads the references from the stored JSON, and decodes only the entries
// that match. A reason cannot imitate the members below, because the quotes in it are escaped.
var (
	parentsMember  = []byte(`,"parents":[`)
	rootOnlyMember = []byte(`,"root_only":true`)
)

// maxGuessed is the most RootOnly documents that are built again in case a cascade has removed the row that they fail on.
const maxGuessed = 1000

// Holding gives the keys of the parked documents that a cascade from these parents may have changed. Those include the
// documents whose references are unknown. Reading one again stores its references, so that happens only once.
func (l *ParkedList) Holding(ctx context.Context, parents []string) ([]string, error) {
	wanted, foreignKeys := map[string]bool{}, map[string]bool{}
	for _, parent := range parents {
		quoted, _ := json.Marshal(parent) // a string always encodes
		wanted[string(quoted)] = true
		if at := bytes.IndexByte(quoted, ':'); at >= 0 {
			foreignKeys[string(quoted[:at+1])] = true
		}
	}
	var keys, guessed []string
	add := func(to *[]string, id string, value []byte) error {
		parked, err := stored.Decode[Parked](l.Prefix+id, value)
		*to = append(*to, parked.Key)
		return err
	}
	err := queue.ScanState(ctx, l.log, l.Prefix, true, func(id string, value []byte) error {
		if !IsRetryable(id) {
			return nil
		}
		_, list, known := bytes.Cut(value, parentsMember)
		if !known {
			return add(&keys, id, value)
		}
		ownKeys := 0 // how many of the cascading foreign keys are the root row's
		for quoted := range elementsOf(list) {
			if wanted[string(quoted)] {
				return add(&keys, id, value)
			}
			if foreignKeys[string(quoted[:bytes.IndexByte(quoted, ':')+1])] {
				ownKeys++
			}
		}
		mayHitEmbed := len(foreignKeys) == 0 || ownKeys < len(foreignKeys)
		if mayHitEmbed && len(guessed) <= maxGuessed && bytes.Contains(list, rootOnlyMember) {
			return add(&guessed, id, value)
		}
		return nil
	})
	if len(guessed) <= maxGuessed {
		keys = append(keys, guessed...)
	}
	return keys, err
}

// Parents gives the distinct references with this prefix that parked documents hold, in order.
func (l *ParkedList) Parents(ctx context.Context, prefix string) ([]string, error) {
	distinct := map[string]bool{}
	err := queue.ScanState(ctx, l.log, l.Prefix, true, func(_ string, value []byte) error {
		_, list, _ := bytes.Cut(value, parentsMember)
		for quoted := range elementsOf(list) {
			if !distinct[string(quoted)] {
				distinct[string(quoted)] = true
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var parents []string
	for _, quoted := range slices.Sorted(maps.Keys(distinct)) {
		var parent string
		if err := json.Unmarshal([]byte(quoted), &parent); err != nil {
			return nil, err
		}
		if strings.HasPrefix(parent, prefix) {
			parents = append(parents, parent)
		}
	}
	return parents, nil
}

// elementsOf yields the strings of a JSON array, with their quotes. list starts after the opening bracket.
func elementsOf(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(list) > 0 && list[0] == '"' {
			size := change.ValueSize(list)
			if !yield(list[:size]) {
				return
			}
			list = bytes.TrimPrefix(list[size:], []byte(","))
		}
	}
}
