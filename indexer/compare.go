package indexer

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
)

func (m *mirror) Compare(ctx context.Context, rows []change.Row) (differences []change.Difference, err error) {
	t := m.entry.Load().find(m.physical)
	if t == nil {
		return nil, change.ErrSuperseded
	}
	compare := func(keys []string, built []document.Built) error {
		found, err := m.differences(ctx, keys, built)
		differences = append(differences, found...)
		return err
	}
	keys, built := make([]string, len(rows)), make([]document.Built, len(rows))
	shaper := m.shape.NewShaper(t.Booleans)
	for i, row := range rows {
		if keys[i] = row.Key; len(row.JSON) > 0 {
			if !change.IsHashed([]byte(row.Key)) {
				row.Key = ""
			}
			built[i].Document = shaper.Append(nil, row.JSON, row.Parents, row.Key)
		}
	}
	if !m.shape.Built() {
		err = compare(keys, built)
	} else {
		err = m.builder.build(ctx, keys, t.Booleans, compare)
	}
	return differences, err
}

func (m *mirror) differences(ctx context.Context, keys []string, wanted []document.Built) (differences []change.Difference, err error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = string(change.ID([]byte(key)))
	}
	held, err := m.client.Documents(ctx, m.physical, ids)
	for i, have := range held {
		d, want := change.Difference{Key: keys[i], ID: ids[i]}, wanted[i]
		switch exists := want.Document != nil || want.Rejection != ""; {
		case exists && !have.Found:
			d.Kind = change.Missing
		case !exists && have.Found:
			d.Kind = change.Extra
		case exists && !sameJSON(want.Document, have.Source):
			d.Kind = change.Stale
		default:
			continue
		}
		differences = append(differences, d)
	}
	return differences, err
}

// sameJSON compares values, with every digit of their numbers, however they are spelled.
func sameJSON(a, b []byte) bool {
	return bytes.Equal(a, b) || sameValue(decodeExact(a), decodeExact(b))
}

func decodeExact(encoded []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return string(encoded)
	}
	return value
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case json.Number:
		const precision = 512 // bits: more than any DECIMAL has
		b, ok := b.(json.Number)
		x, _, errA := big.ParseFloat(string(a), 10, precision, big.ToNearestEven)
		y, _, errB := big.ParseFloat(string(b), 10, precision, big.ToNearestEven)
		return ok && (a == b || errA == nil && errB == nil && x.Cmp(y) == 0)
	}
	return a == b
}
