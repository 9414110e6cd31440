package indexer

import (
	"bytes"
	"context"
	"errors"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/internal/change"
)

func (m *mirror) Compare(ctx context.Context, rows []change.Row) (differences []change.Difference, err error) {
	t := m.entry.Load().find(m.physical)
	if t == nil {
		return nil, change.ErrSuperseded
	}
	if t.Blocked != "" {
		return nil, errors.New(t.Blocked)
	}
	layout, err := m.builder.narrowed(m.entry.Load().Columns)
	if err != nil {
		return nil, err
	}
	compare := func(keys []string, built []document.Built) error {
		found, err := m.differences(ctx, keys, built)
		differences = append(differences, found...)
		return err
	}
	keys, built := make([]string, len(rows)), make([]document.Built, len(rows))
	shaper := layout.NewShaper(t.Booleans)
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
		err = m.builder.build(ctx, layout, keys, t.Booleans, compare)
	}
	return differences, err
}

func (m *mirror) differences(ctx context.Context, keys []string, wanted []document.Built) (differences []change.Difference, err error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = string(change.ID([]byte(key)))
	}
	held, err := m.client.Documents(ctx, m.physical, ids)
	var storage *drift.Storage // read only once a document seems stale
	for i, have := range held {
		d, want := change.Difference{Key: keys[i], ID: ids[i], Version: have.Version}, wanted[i]
		switch exists := want.Document != nil || want.Rejection != ""; {
		case exists && !have.Found:
			d.Kind = change.Missing
		case !exists && have.Found:
			d.Kind = change.Extra
		case exists && !bytes.Equal(want.Document, have.Source):
			if storage == nil {
				found, err := m.options.Engine.require(ctx, m.physical)
				if err != nil {
					return nil, err
				}
				storage = new(storageOf(found))
			}
			d.Kind, d.Fields = change.Stale, storage.Fields(want.Document, have.Source)
			if len(d.Fields) == 0 {
				continue
			}
		default:
			continue
		}
		differences = append(differences, d)
	}
	return differences, err
}
