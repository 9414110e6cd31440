package binlog

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
)

// A delivery is one page on its way from MySQL into a topic, while the stream flows.
type delivery struct {
	feed *feed
	// mirror is the only one that should apply it. Without one it is a re-read, for all.
	mirror string
	// asked are keys that are deleted if the page has no row for them.
	asked []string
	// read fills the page. To append nothing it leaves the page empty.
	read func(conn *wire.Conn, plans [][]*plan, into *page) error
}

// errTooWide is a list of keys whose rows do not fit one page.
var errTooWide = errors.New("the rows do not fit one page")

// deliver is the one copier. It reads a page once all that the stream has seen is visible, waits until the stream has
// passed the head as it stood after the read, and appends the rows whose keys the stream has not touched in between.
// It gives the keys that may have changed unseen, which have to be read again.
func (s *Source) deliver(ctx context.Context, d delivery) (again []string, err error) {
	slots := s.workPages
	if d.mirror != "" {
		slots = s.copyPages
	}
	w, err := s.watch(ctx, d.feed, d.mirror == "")
	if err != nil {
		return nil, err
	}
	defer w.closed.Store(true)
	if err := slots.Take(ctx); err != nil {
		return nil, err
	}
	defer slots.Release()
	pg := newPage()
	defer pg.release()

	var misread error
	head, err := s.readAfter(ctx, w.point, func(conn *wire.Conn) error {
		err := d.read(conn, w.plans, pg)
		if code := wire.ErrorCode(err); code == mysql.ER_BAD_FIELD_ERROR || code == mysql.ER_NO_SUCH_TABLE {
			misread, err = err, nil
		}
		return err
	})
	// A key is built from MySQL as it is by then, so it cannot be outdated.
	if err == nil && (!d.feed.KeysOnly || misread != nil) {
		err = s.progress.await(ctx, head)
	}
	if err == nil {
		err = s.takeTurn(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer s.turn.Release()
	w.closed.Store(true)
	switch {
	case w.spoiled:
		return nil, errSpoiled
	case misread != nil: // by DDL that was kept out of the binlog
		for _, p := range slices.Concat(w.plans...) {
			s.doubtTable(s.tables.byName[p.table.Name])
		}
		return nil, misread
	case len(w.links) > 0 && !d.feed.KeysOnly: // the audit may have run before these rows arrive
		defer func() { err = errors.Join(err, s.owe(ctx, d.feed, *auditOf(w.links...))) }()
	}
	return s.appendPage(d, w, pg), s.flush(ctx)
}

func (s *Source) appendPage(d delivery, w *watch, pg *page) (again []string) {
	f, others := d.feed, superseded
	if d.mirror != "" {
		others = overtaken
	}
	add := func(p *plan, key []byte, record *change.Record) {
		switch how := w.touched[string(key)]; {
		case how == superseded:
		case !f.KeysOnly && (how == overtaken || w.cascaded(record.Parents)):
			again = append(again, string(key))
		default:
			s.lighten(f, key, record)
			record.For = d.mirror
			if p != nil {
				s.writer.add(p.routes[record.Op], key, record)
			} else {
				s.writer.add(f.route(record.Op), key, record)
			}
			f.touch(key, others)
		}
	}
	for i := range pg.rows {
		row := &pg.rows[i]
		record := change.Record{Op: change.Read, Parents: pg.parents(row), Row: pg.json(row)}
		if row.rejection != "" {
			record = change.Record{Op: change.Reject, Reason: row.rejection}
		} else if f.KeysOnly {
			record = change.Record{Op: change.Rebuild}
		}
		add(row.plan, pg.key(row), &record)
	}
	if len(d.asked) > 0 {
		for _, key := range pg.absent(d.asked) {
			add(nil, []byte(key), &change.Record{Op: change.Delete})
		}
	}
	return again
}

// persist repeats a step until it succeeds, without a word for the failures that only mean "again".
func (s *Source) persist(ctx context.Context, doing string, step func() error) error {
	return pace.Retry(ctx, step, s.warnOf(doing))
}

// refresh makes every mirror of a feed hold what MySQL holds for these keys.
func (s *Source) refresh(ctx context.Context, f *feed, keys []string) error {
	if f.KeysOnly {
		return s.rebuild(ctx, f, keys)
	}
	for size := keysPerRead; len(keys) > 0; {
		asked := keys[:min(size, len(keys))]
		again, err := s.reread(ctx, f, delivery{feed: f, asked: asked, read: func(conn *wire.Conn, plans [][]*plan, pg *page) error {
			err := pg.readKeys(ctx, conn, plans[0], asked, false)
			if err == nil && pg.more && len(asked) > 1 {
				size, err = max(1, len(asked)/4), errTooWide
			}
			return err
		}})
		if errors.Is(err, errTooWide) || errors.Is(err, errSpoiled) {
			continue
		} else if err != nil {
			return err
		}
		keys = append(slices.Clip(keys[len(asked):]), again...)
	}
	return nil
}

func (s *Source) reread(ctx context.Context, f *feed, d delivery) ([]string, error) {
	if err := f.rereading.Take(ctx); err != nil {
		return nil, err
	}
	defer f.rereading.Release()
	return s.deliver(ctx, d)
}

// rebuild has the documents of these keys built again, once the changes that the stream has seen are visible.
func (s *Source) rebuild(ctx context.Context, f *feed, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	if err := s.awaitStreamVisible(ctx); err != nil {
		return err
	}
	return s.appendKeys(ctx, f, keys, change.Record{Op: change.Rebuild})
}

func (s *Source) awaitStreamVisible(ctx context.Context) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	point := s.point()
	s.turn.Release()
	return s.db.pool.With(ctx, func(conn *wire.Conn) error { return s.awaitVisible(ctx, conn, point) })
}

// appendKeys appends a record without a row for each key.
func (s *Source) appendKeys(ctx context.Context, f *feed, keys []string, template change.Record) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.turn.Release()
	for _, key := range keys {
		record := template
		s.writer.add(f.route(record.Op), []byte(key), &record)
		if record.Op == change.Rebuild {
			f.touch([]byte(key), superseded)
		}
	}
	return s.flush(ctx)
}

// Reread has every mirror of a topic take these keys afresh from MySQL. It returns once that is durably asked for.
func (s *Source) Reread(ctx context.Context, topic string, keys []string) error {
	f := s.feed(topic)
	for chunk := range slices.Chunk(keys, maxPageRows) {
		if err := s.appendKeys(ctx, f, chunk, change.Record{Op: change.Reread}); err != nil {
			return err
		}
	}
	return s.log.Commit(ctx)
}
