package binlog

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/statement"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
)

const (
	// inspectEvery is the shortest time between inspections that nothing asked for.
	inspectEvery = 5 * time.Second
	// An inspection is followed by a rest of that many times its queries' duration, before one that was asked for, and
	// before one that was not. So thousands of tables cost the server no more than a few do.
	busyRest, idleRest = 3, 100
	longestRest        = time.Minute
)

// A scope is a set of flags that say how far an inspection goes.
type scope uint32

const (
	reopenedTables scope = 0 // only those that the binlog has given a new id
	allTables      scope = 1
	// afterDDL also looks for tables that have been emptied.
	afterDDL = allTables | 2
)

// An inspector finds DDL that the binlog lacks, because of a filter or sql_log_bin=0. It compares the stored definitions
// with the server's: after each connection, when a table gets a new id in the binlog, after any DDL on a filtered
// server, and every few seconds. A sample does not pass until the inspections that were asked for before it have ended.
type inspector struct {
	wake  chan struct{}
	scope atomic.Uint32 // of the requests so far
	// ddlSeen is set once a filtered server has run a DDL. From then on, a new table id may stand for a TRUNCATE.
	ddlSeen atomic.Bool
}

// tableSigns are the part of a table's state that tells of unlogged DDL. They need the turn.
type tableSigns struct {
	id       uint64 // in the binlog; MySQL gives a new one after DDL, but also after FLUSH TABLES and cache evictions
	reopened bool   // the id has changed since the last inspection
	// replaceable is set when the id has changed since the last comparison. Only a DDL makes that suspicious.
	replaceable bool
	// writes counts the transactions that have written to it. empty is set when it was last found empty, for which
	// its indexes were compared, and emptyAt is the count from before that look.
	writes, emptyAt uint64
	empty           bool
	// fingerprint is what the server's catalog gave when it last agreed with the definition verified.
	fingerprint uint64
	verified    *schema.Table
}

// A tableLook is one table in one inspection.
type tableLook struct {
	table *table
	// definition and signs are as they were when the inspection began.
	definition *schema.Table
	signs      tableSigns

	fingerprint uint64
	differs     bool // the server has another definition
	probed      bool // it was asked for a row
	emptied     bool // and it has none
}

func (s *Source) requestInspection(wanted scope) {
	if wanted == afterDDL {
		s.inspector.ddlSeen.Store(true)
	}
	s.inspector.scope.Or(uint32(wanted))
	s.progress.awaitInspection(wanted == reopenedTables)
	select {
	case s.inspector.wake <- struct{}{}:
	default:
	}
}

// noteTableID is told the id under which the binlog has rows of a table.
func (s *Source) noteTableID(t *table, id uint64) {
	t.signs.writes++
	if t.signs.id == id {
		return
	}
	t.signs.id, t.signs.reopened, t.signs.replaceable = id, true, true
	s.requestInspection(reopenedTables)
}

// inspectTables runs inspections until the context ends.
func (s *Source) inspectTables(ctx context.Context) error {
	var took time.Duration
	periodic := time.NewTimer(inspectEvery)
	defer periodic.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-periodic.C:
			s.inspector.scope.Or(uint32(allTables))
		case <-s.inspector.wake:
		}
		// The number is read first: a request sets its scope before it takes a number.
		number := s.progress.inspectionsWanted()
		wanted := scope(s.inspector.scope.Swap(0))
		err := s.persist(ctx, "looking for DDL that the binlog lacks", func() (err error) {
			took, err = s.inspectOnce(ctx, wanted)
			if err != nil { // which tables were reopened is forgotten by now
				wanted |= allTables
			}
			return err
		})
		if err != nil {
			return err
		}
		s.progress.inspected(number)
		if wanted != reopenedTables {
			periodic.Reset(min(max(inspectEvery, idleRest*took), longestRest))
		}
		if err := pace.Sleep(ctx, min(busyRest*took, time.Second)); err != nil {
			return err
		}
	}
}

// inspectOnce gives the time that its routine queries took.
func (s *Source) inspectOnce(ctx context.Context, wanted scope) (took time.Duration, err error) {
	looks, followed, err := s.beginLooks(ctx, wanted)
	if err != nil {
		return 0, err
	}
	var listed []schema.Name
	var head wire.Head
	err = s.db.pool.With(ctx, func(conn *wire.Conn) (err error) {
		began := time.Now()
		if err := fingerprint(ctx, conn, looks); err != nil {
			return err
		}
		if wanted != reopenedTables {
			if listed, err = s.listPatterns(ctx, conn); err != nil {
				return err
			}
		}
		took = time.Since(began)
		for _, look := range looks {
			if err := s.db.examine(ctx, conn, look, wanted == afterDDL); err != nil {
				return err
			}
		}
		head, err = conn.Head(ctx)
		return err
	})
	if err != nil {
		return took, err
	}
	// What was found may be the work of a logged statement, which the stream deals with when it gets there.
	listed = slices.DeleteFunc(listed, func(name schema.Name) bool { return followed[name] })
	if len(listed) > 0 || slices.ContainsFunc(looks, func(look *tableLook) bool { return look.differs || look.emptied }) {
		if err := s.progress.await(ctx, head.Place); err != nil {
			return took, err
		}
	}
	return took, s.endLooks(ctx, looks, listed)
}

// beginLooks chooses the tables to look at, among all that are followed. Those whose definitions are being read anyway are left out.
func (s *Source) beginLooks(ctx context.Context, wanted scope) (looks []*tableLook, followed map[schema.Name]bool, err error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, nil, err
	}
	defer s.turn.Release()
	followed = make(map[schema.Name]bool, len(s.tables.byName))
	for name, t := range s.tables.byName {
		followed[name] = true
		if t.signs.replaceable && s.inspector.ddlSeen.Load() { // it may have been emptied and filled again
			if err := s.compareIndexesOf(ctx, t, filterReason); err != nil {
				return nil, nil, err
			}
			t.signs.replaceable = false
		}
		if t.doubt == nil && (t.signs.reopened || wanted != reopenedTables) {
			looks = append(looks, &tableLook{table: t, definition: t.definition, signs: t.signs})
		}
		t.signs.reopened = false
	}
	return looks, followed, nil
}

func fingerprint(ctx context.Context, conn *wire.Conn, looks []*tableLook) error {
	byDatabase := map[string][]string{}
	for _, look := range looks {
		name := look.table.name
		byDatabase[name.Database] = append(byDatabase[name.Database], name.Table)
	}
	found := map[schema.Name]uint64{}
	for database, tables := range byDatabase {
		fingerprints, err := catalog.Fingerprints(ctx, conn, database, tables)
		if err != nil {
			return err
		}
		for table, number := range fingerprints {
			found[fold(conn.Server, schema.Name{Database: database, Table: table})] = number
		}
	}
	for _, look := range looks {
		look.fingerprint = found[look.table.name]
	}
	return nil
}

// listPatterns gives the tables that the feeds' patterns cover now.
func (s *Source) listPatterns(ctx context.Context, conn *wire.Conn) (listed []schema.Name, err error) {
	for _, f := range s.feeds {
		if !f.Taps[0].Table.IsPattern() {
			continue
		}
		names, err := expand(ctx, conn, f.Taps[0].Table)
		if err != nil {
			return nil, err
		}
		listed = append(listed, names...)
	}
	return listed, nil
}

// examine fills in whether a table's definition differs from the stored one, and if asked, whether it has become empty.
func (d *Database) examine(ctx context.Context, conn *wire.Conn, look *tableLook, findEmpty bool) error {
	name := look.table.name
	changed := look.fingerprint != look.signs.fingerprint || look.definition != look.signs.verified
	findEmpty = findEmpty && look.definition != nil && len(look.table.taps) > 0
	if changed {
		current, err := d.load(ctx, conn, name)
		if err != nil {
			return unlessUnreadable(err)
		}
		look.differs = !sameRows(look.definition, current)
	}
	if look.differs {
		// The catalog hides what the user may not read, so a revoked grant looks like a dropped column or table.
		denied, err := isDenied(ctx, conn, name)
		look.differs = !denied
		return err
	}
	if !findEmpty {
		return nil
	}
	row, err := conn.Value(ctx, "SELECT 1 FROM "+name.SQL()+" LIMIT 1")
	look.probed, look.emptied = err == nil, err == nil && row == ""
	return unlessUnreadable(err)
}

// unlessUnreadable drops the error of a table that is missing or that the user may not read. Asking again would not help.
func unlessUnreadable(err error) error {
	code := wire.ErrorCode(err)
	if wire.IsDenied(err) || code == mysql.ER_NO_SUCH_TABLE || code == mysql.ER_BAD_DB_ERROR {
		return nil
	}
	return err
}

// sameRows reports whether two definitions agree in all that the stream depends on. Secondary indexes do not count.
func sameRows(a, b *schema.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameColumns := bytes.Equal(stored.Encode(a.Columns), stored.Encode(b.Columns))
	return sameColumns && slices.Equal(a.Key(), b.Key()) && slices.Equal(linkPrefixes(a), linkPrefixes(b))
}

// endLooks starts the healing of whatever the stream has not explained meanwhile.
func (s *Source) endLooks(ctx context.Context, looks []*tableLook, listed []schema.Name) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.turn.Release()
	for _, name := range listed {
		s.follows(name)
	}
	for _, look := range looks {
		t := look.table
		if t.doubt != nil || t.definition != look.definition || s.tables.byName[t.name] != t {
			continue
		}
		if err := s.endLook(ctx, look); err != nil {
			return err
		}
	}
	return s.flush(ctx)
}

func (s *Source) endLook(ctx context.Context, look *tableLook) error {
	t := look.table
	if knownEmpty := t.signs.empty && t.signs.emptyAt == t.signs.writes; look.emptied && !knownEmpty {
		if err := s.compareIndexesOf(ctx, t, filterReason); err != nil {
			return err
		}
	}
	if look.probed {
		t.signs.empty, t.signs.emptyAt = look.emptied, look.signs.writes
	}
	if !look.differs {
		if t.signs.fingerprint != look.fingerprint || t.signs.verified != t.definition {
			t.signs.fingerprint, t.signs.verified = look.fingerprint, t.definition
			s.storeTable(t, look.fingerprint)
		}
		return nil
	}
	s.logger.Warn("a table was changed by a statement that the binlog lacks; reading its definition again", zap.Stringer("table", t.name))
	s.redefine(t, statement.Touch{})
	// The new definition may call for no copy, and yet rows were decoded by the old one, as when two columns swap places.
	return s.compareIndexesOf(ctx, t, "the table "+t.name.String()+" was changed by a statement that the binlog lacks")
}

// compareIndexesOf has every index that uses a table compared with MySQL and repaired.
func (s *Source) compareIndexesOf(ctx context.Context, t *table, reason string) error {
	for _, tap := range t.taps {
		if err := s.owe(ctx, tap.feed, debt{Reason: reason, Stale: true, Compare: true}); err != nil {
			return err
		}
	}
	return nil
}
