package sink

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/stored"
)

// Compare gives the differences between these rows and the documents of their keys.
func (s *Sink) Compare(ctx context.Context, rows []change.Row) ([]change.Difference, error) {
	return s.compare(ctx, rows, nil)
}

// Outdated gives the keys of those rows whose documents it cannot show to be right. It is stricter than Compare, which
// reports only what is certainly wrong. A parked key is among them, since only a write takes it off the list.
func (s *Sink) Outdated(ctx context.Context, rows []change.Row) (keys []string, err error) {
	storage, err := s.readStorage(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(rows))
	for i, row := range rows {
		keys, ids[i] = append(keys, row.Key), string(change.ID([]byte(row.Key)))
	}
	if storage.Hides() || storage.Synthetic {
		return keys, nil
	}
	differences, err := s.compare(ctx, rows, new(storage.Strict()))
	if err != nil {
		return nil, err
	}
	parked, err := s.Parked.Find(ctx, ids...)
	differs := map[string]bool{}
	for _, d := range differences {
		differs[d.Key] = true
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		_, isParked := parked[string(change.ID([]byte(key)))]
		return !isParked && !differs[key]
	}), err
}

// StorageOf says how the index, as it was found, stores the documents of its rule.
func (s *Sink) StorageOf(found *engine.Index) drift.Storage {
	return drift.StorageOf(found, s.Layout.Rule.Generated)
}

// readStorage asks the engine how the index stores its documents, and what its ingest pipelines add to them.
func (s *Sink) readStorage(ctx context.Context) (*drift.Storage, error) {
	found, err := s.options.Client.Require(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	effect, err := s.options.Pipelines.Effect(ctx, s.Name, found, s.IsRouted())
	if err != nil {
		return nil, err
	}
	storage := s.StorageOf(found)
	storage.Adds = effect.Adds
	return &storage, nil
}

// compare reads how the index stores its documents only if storage is nil, and a document seems stale.
func (s *Sink) compare(ctx context.Context, rows []change.Row, storage *drift.Storage) (differences []change.Difference, err error) {
	p := s.index.Entry().Find(s.Name)
	if p == nil {
		return nil, change.ErrSuperseded
	}
	if p.Blocked != "" {
		return nil, errors.New(p.Blocked)
	}
	layout, err := s.renderer.Layout(s.index.Entry().Columns)
	if err != nil {
		return nil, err
	}
	err = s.renderer.RenderRows(ctx, layout, rows, p.Forms(), func(keys []string, built []document.Built) error {
		found, _, err := s.differences(ctx, keys, built, storage)
		differences = append(differences, found...)
		return err
	})
	return differences, err
}

// differences also gives the documents that it has read from the index.
func (s *Sink) differences(ctx context.Context, keys []string, wanted []document.Built, storage *drift.Storage) ([]change.Difference, []engine.Document, error) {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = string(change.ID([]byte(key)))
	}
	read := func(ctx context.Context) ([]engine.Document, error) { return s.documents(ctx, ids) }
	current, err := read(ctx)
	if err != nil {
		return nil, nil, err
	}
	differences, storage, err := s.judge(ctx, keys, wanted, current, storage)
	for i := 0; i < len(current) && storage != nil; i++ {
		if storage.LacksVectors(wanted[i].Document, current[i].Source) {
			if current, err = engine.WithVectors(ctx, current, read); err == nil {
				differences, _, err = s.judge(ctx, keys, wanted, current, storage)
			}
			break
		}
	}
	return differences, current, err
}

// judge compares documents that have been read. It passes storage on, and reads it if it is nil and a document seems stale.
func (s *Sink) judge(ctx context.Context, keys []string, wanted []document.Built, current []engine.Document, storage *drift.Storage) (differences []change.Difference, _ *drift.Storage, _ error) {
	sealer := s.newSealer()
	var sealed []byte
	for i, have := range current {
		d, want := change.Difference{Key: keys[i], Version: have.Version}, wanted[i]
		sealed = sealer.AppendDocument(sealed[:0], want.Document)
		switch exists := want.Document != nil || want.Rejection != ""; {
		case want.Waits:
			continue
		case exists && !have.Found:
			d.Kind = change.Missing
		case !exists && have.Found, have.Duplicated:
			d.Kind = change.Extra
		case s.isMisrouted(&have, want.Document):
			d.Kind, d.Fields = change.Stale, []change.Field{{Path: config.RoutingMapping}}
		case exists && !bytes.Equal(sealed, have.Source):
			if storage == nil {
				var err error
				if storage, err = s.readStorage(ctx); err != nil {
					return nil, nil, err
				}
			}
			d.Kind, d.Fields = change.Stale, storage.Fields(sealed, have.Source, want.Unordered...)
			if slices.ContainsFunc(d.Fields, holdsReferences) && sealer.Covers(have.Source, want.Document) {
				d.Fields = slices.DeleteFunc(d.Fields, holdsReferences)
			}
			if len(d.Fields) == 0 {
				continue
			}
		default:
			continue
		}
		d.ID = string(change.ID([]byte(d.Key)))
		differences = append(differences, d)
	}
	return differences, storage, nil
}

func holdsReferences(field change.Field) bool {
	return field.Path == document.OwnField || field.Path == document.ParentsField
}

// HidesFields reports whether Compare passes over a field that the rule produces, because it is generated or the index
// keeps it out of _source.
func (s *Sink) HidesFields(ctx context.Context) (bool, error) {
	found, err := s.options.Client.Require(ctx, s.Name)
	if err != nil {
		return false, err
	}
	layout, err := s.renderer.Layout(s.index.Entry().Columns)
	return err == nil && (s.StorageOf(found).Hides() || s.renderer.MayProduceGenerated(ctx, layout)), err
}

// Inspect compares one document with MySQL as both are now. It reports whether the rule gives a document for the key,
// and the kind of change.Difference, which is empty if there is none.
func (s *Sink) Inspect(ctx context.Context, key string) (hasRow bool, difference string, err error) {
	seen, err := s.inspect(ctx, key)
	return seen.hasRow(), seen.difference.Kind, err
}

// An inspection is both forms of one document. Its difference is the zero value if they agree.
type inspection struct {
	wanted     document.Built
	stored     engine.Document
	difference change.Difference
}

func (i inspection) hasRow() bool { return i.wanted.Document != nil || i.wanted.Rejection != "" }

func (s *Sink) inspect(ctx context.Context, key string) (seen inspection, err error) {
	p := s.index.Entry().Find(s.Name)
	if p == nil {
		return seen, change.ErrSuperseded
	}
	indexes, err := s.options.Client.Get(ctx, p.Name)
	if err != nil {
		return seen, err
	}
	layout, err := s.renderer.Layout(s.index.Entry().Columns)
	if err != nil {
		return seen, err
	}
	err = s.renderer.Render(ctx, layout, []string{key}, p.Forms(), func(keys []string, built []document.Built) error {
		seen.wanted = built[0]
		if indexes[p.Name] == nil { // it has not been created yet, or has been deleted
			if seen.hasRow() {
				seen.difference.Kind = change.Missing
			}
			return nil
		}
		found, current, err := s.differences(ctx, keys, built, nil)
		if len(found) > 0 {
			seen.difference = found[0]
		}
		if len(current) > 0 {
			seen.stored = current[0]
		}
		return err
	})
	return seen, err
}

// Rejected gives the versions of a document that are known to have been parked, now or earlier.
func (s *Sink) Rejected(ctx context.Context, id string) (versions []uint64, err error) {
	listed, err := s.Parked.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if now, isParked := listed[id]; isParked {
		versions = append(versions, now.Version)
	}
	earlier, err := stored.Load[catalog.Rejection](ctx, s.options.Log, catalog.RejectionsOf(s.Name))
	for _, each := range earlier {
		if each.ID == id {
			versions = append(versions, each.Version)
		}
	}
	return versions, err
}
