package binlog

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// A binding is a table map, and how its rows fit the table's definition.
type binding struct {
	tableMap []byte
	name     schema.Name
	boundTo  *schema.Table
	layout   *value.Layout
}

// rowScratch is memory that each row reuses.
type rowScratch struct {
	before, after              []value.Cell
	oldKey, key, parents, json []byte
}

// keptScratchBytes is the most that stays allocated after a large row.
const keptScratchBytes = 1 << 20

func (s *Source) applyTableMap(event *wire.Event) error {
	if err := event.Load(); err != nil {
		return err
	}
	id, err := event.TableID()
	if err != nil {
		return err
	}
	if known := s.reader.bindings[id]; known != nil && bytes.Equal(known.tableMap, event.Body) {
		return nil
	}
	name, err := event.TableName()
	if err != nil {
		return err
	}
	b := &binding{tableMap: bytes.Clone(event.Body), name: fold(s.server, name)}
	s.reader.bindings[id] = b
	s.follows(b.name)
	return nil
}

func (s *Source) applyRowsEvent(ctx context.Context, event *wire.Event) error {
	r := &s.reader
	id, err := event.TableID()
	if err != nil {
		return err
	}
	var t *table
	b := r.bindings[id]
	if b != nil {
		t = s.tables.byName[b.name]
	}
	if t != nil && !slices.Contains(r.transaction.wrote, t) {
		r.transaction.wrote = append(r.transaction.wrote, t)
		s.noteTableID(t, id)
		s.setup.noteWrite(event.ServerID == r.serverID)
	}
	r.transaction.events++
	if r.transaction.events <= s.writer.position.Events {
		return nil
	}
	if t != nil {
		if err := event.Load(); err != nil {
			return err
		}
		rows, err := event.Rows()
		if err != nil {
			return err
		}
		r.midEvent = true
		if err := s.applyRows(ctx, t, b, rows); err != nil {
			return err
		}
		r.midEvent = false
	} else if b != nil && len(s.tables.hiddenParents) > 0 && event.IsDelete() {
		if err := s.noteUnfollowedDelete(ctx, b.name); err != nil {
			return err
		}
	}
	if r.transaction.xa == nil { // an XA transaction appends nothing until its end, so it is read again whole
		s.writer.position.Events = r.transaction.events
	}
	return nil
}

// applyRows turns row images into records, if the table's definition is known and fits them.
func (s *Source) applyRows(ctx context.Context, t *table, b *binding, rows wire.Rows) error {
	if t.doubt == nil {
		err := s.decodeRows(ctx, t, b, rows)
		misfit, ok := errors.AsType[*misfitError](err)
		if !ok {
			return err
		}
		if t.definition == nil && t.unseen {
			return s.distrustRows(ctx, t, "rows of %s changed, which the user may not SELECT")
		}
		s.logger.Warn("a table's rows do not fit its definition; reading it again", zap.Stringer("table", t.name), zap.Error(misfit.cause))
		t.unseen = t.definition == nil
		s.doubtTable(t).lost = true
	}
	if s.reader.transaction.xa != nil {
		return s.distrustRows(ctx, t, "an XA transaction wrote to %s while its definition was being read")
	}
	s.hold(t, b, rows)
	return nil
}

// A misfitError is rows that the stored definition does not describe, as after DDL that was kept out of the binlog.
type misfitError struct{ cause error }

func (m *misfitError) Error() string { return m.cause.Error() }

func (s *Source) decodeRows(ctx context.Context, t *table, b *binding, rows wire.Rows) error {
	if err := s.bind(t, b); err != nil {
		return &misfitError{err}
	}
	scratch, width := &s.reader.rows, b.layout.Width()
	scratch.before, scratch.after = slices.Grow(scratch.before[:0], width)[:width], slices.Grow(scratch.after[:0], width)[:width]
	if len(rows.Images) > keptScratchBytes {
		defer func() { *scratch = rowScratch{} }()
	}
	for images := rows.Images; len(images) > 0; {
		var before, after []value.Cell
		var err error
		size := len(images)
		if rows.Before != nil {
			before = scratch.before
			images, err = b.layout.Split(images, rows.Before, false, before)
		}
		if rows.After != nil && err == nil {
			after = scratch.after
			images, err = b.layout.Split(images, rows.After, rows.PartialJSON, after)
		}
		if err == nil && len(images) == size {
			err = errors.New("an image without columns")
		}
		if err != nil {
			return &misfitError{err}
		}
		if t.definition.Versioned {
			before, after = current(b.layout, before), current(b.layout, after)
		}
		if err := s.applyRow(ctx, t, image{before, b.layout}, image{after, b.layout}, rows.Cascades); err != nil {
			return err
		}
	}
	return nil
}

func current(layout *value.Layout, cells []value.Cell) []value.Cell {
	if cells != nil && layout.Historic(cells) {
		return nil
	}
	return cells
}

func (s *Source) bind(t *table, b *binding) error {
	if t.definition == nil {
		return errors.New("the table is not known to exist")
	}
	if b.boundTo == t.definition {
		return nil
	}
	tableMap, err := value.ParseTableMap(b.tableMap, s.reader.server.MariaDB)
	if err == nil {
		b.layout, err = value.Bind(tableMap, t.definition, &s.db.charsets)
	}
	if b.boundTo = nil; err == nil {
		b.boundTo = t.definition
	}
	return err
}

func (s *Source) applyRow(ctx context.Context, t *table, before, after image, cascades bool) error {
	for _, p := range t.plans {
		if !p.feed.active.Load() || before.exists() && after.exists() && !changed(before, after, p.used) {
			continue
		}
		if err := s.emitRow(ctx, p, before, after); err != nil {
			return err
		}
	}
	for _, trigger := range t.triggers {
		if err := s.fire(ctx, trigger, before, after, cascades); err != nil {
			return err
		}
	}
	return nil
}

// emitRow appends what one changed row means to one feed. A changed key is a delete and a write.
func (s *Source) emitRow(ctx context.Context, p *plan, before, after image) error {
	scratch := &s.reader.rows
	var err error
	var oldNamed, named bool
	if before.exists() {
		scratch.oldKey, oldNamed, err = p.appendKey(scratch.oldKey[:0], before, before)
	}
	if after.exists() && err == nil {
		scratch.key, named, err = p.appendKey(scratch.key[:0], after, before)
	}
	if err != nil {
		return s.cause(ctx, p.feed, effect{Debt: p.copy("a row image of " + p.table.Name.String() + " lacks the columns that name the row")})
	}
	direct := !p.zoned && s.travelsAsImage(p.feed, before, after)
	at := s.reader.transaction.opening.CommittedAt

	if before.exists() && (!after.exists() || !bytes.Equal(scratch.oldKey, scratch.key)) {
		switch {
		case !oldNamed && p.tap > 0: // it was joined to nothing
		case direct && !p.shared || !oldNamed: // a shared key may live on in another table
			s.emit(p, scratch.oldKey, &change.Record{Op: change.Delete, At: at})
		default:
			err = s.cause(ctx, p.feed, effect{Op: change.Reread, Tap: p.tap, Key: string(scratch.oldKey)})
		}
	}
	if !after.exists() || err != nil || !named && p.tap > 0 {
		return err
	}
	switch counts, certain := p.filter.judge(after, &scratch.json); {
	case certain && !counts && (direct && !p.shared || !named):
		s.emitExcluded(p, before)
		return nil
	case !named:
		s.emit(p, scratch.key, &change.Record{Op: change.Reject, At: at, Reason: nullKeyReason})
		return nil
	case direct && certain && counts:
		record := change.Record{Op: change.Insert, At: at}
		if before.exists() {
			record.Op = change.Update
		}
		scratch.parents, scratch.json, err = p.encode(scratch.parents[:0], scratch.json[:0], after)
		if errors.Is(err, errRowTooLarge) {
			s.emit(p, scratch.key, &change.Record{Op: change.Reject, At: at, Reason: err.Error()})
			return nil
		}
		if record.Parents, record.Row = scratch.parents, scratch.json; err == nil && !s.exceedsTopic(p.feed, &record) {
			s.emit(p, scratch.key, &record)
			return nil
		}
	}
	return s.cause(ctx, p.feed, effect{Op: change.Reread, Tap: p.tap, Key: string(scratch.key)})
}

// travelsAsImage reports whether a change, whose keys are in the scratch, needs no read.
func (s *Source) travelsAsImage(f *feed, before, after image) bool {
	r := &s.reader
	large := before.exists() && f.isLarge(r.rows.oldKey) || after.exists() && f.isLarge(r.rows.key)
	return !f.KeysOnly && !large && r.transaction.xa == nil && !r.transaction.distrusted
}

// emit appends a record that is newer than any page of its feed which is being read.
func (s *Source) emit(p *plan, key []byte, record *change.Record) {
	s.writer.add(p.routes[record.Op], key, record)
	if len(p.feed.watches) > 0 {
		p.feed.touch(key, superseded)
	}
}
