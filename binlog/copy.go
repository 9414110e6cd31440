package binlog

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/cause"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

const (
	// splitAboveRows is the size from which a table is copied over several connections.
	splitAboveRows = 100_000
	// backlogPages is how far a copy may run ahead of its mirror, and so how long a live change waits behind it.
	backlogPages    = 12
	saveCursorEvery = 200 * time.Millisecond
)

// A keyRange is a part of a table that is copied in key order.
type keyRange struct {
	Table schema.Name `json:"table"`
	// Order describes the key that Filter and After are written for.
	Order  string   `json:"order"`
	Filter string   `json:"filter,omitempty"`
	After  []string `json:"after,omitempty"`
	Done   bool     `json:"done,omitempty"`
}

func (p *plan) describeOrder() string {
	var order strings.Builder
	for _, position := range p.order {
		column := &p.table.Columns[position]
		fmt.Fprintf(&order, "%s %s %s,", column.Name, column.Type, column.Collation)
	}
	return order.String()
}

func planOf(plans []*plan, table schema.Name) *plan {
	if at := slices.IndexFunc(plans, func(p *plan) bool { return p.table.Name == table }); at >= 0 {
		return plans[at]
	}
	return nil
}

// copyTables sends a mirror every row, and then removes what it holds besides.
func (s *Source) copyTables(ctx context.Context, m *mirror, r *run, plans []*plan, ceiling uint64) (held int, err error) {
	if r.Version == 0 {
		if err := s.layOut(ctx, m, r, plans, ceiling); err != nil {
			return 0, err
		}
	}
	s.enter(r, change.Copying)
	s.logger.Info("copying", zap.String("index", m.name), zap.String("reason", r.Reason), zap.Int64("rows", r.Total), zap.Int64("done", r.Done))
	group, copying := errgroup.WithContext(ctx)
	group.SetLimit(s.db.pool.Size())
	for i := range r.Ranges {
		group.Go(func() error { return s.copyRange(copying, m, r, &r.Ranges[i]) })
	}
	if err := group.Wait(); err != nil || !r.Sweep {
		return 0, err
	}
	return s.sweep(ctx, m, r)
}

func (s *Source) layOut(ctx context.Context, m *mirror, r *run, plans []*plan, ceiling uint64) error {
	if m.ledger.AboveCeiling && !r.Overwritten { // else each copy would push the versions further ahead of the clock
		ceiling = 0
	}
	version, err := s.divide(ctx, m.feed, ceiling)
	if err != nil {
		return err
	}
	if err := m.Settle(ctx); err != nil {
		return err
	}
	entries, err := m.Count(ctx)
	if err != nil {
		return err
	}
	var ranges []keyRange
	var total int64
	for _, p := range plans {
		if !r.All && !slices.Contains(r.Tables, p.table.Name) {
			continue
		}
		err := s.db.pool.With(ctx, func(conn *wire.Conn) error {
			rows, err := catalog.EstimateRows(ctx, conn, p.table.Name)
			if err != nil {
				return err
			}
			filters, err := s.split(ctx, conn, p, rows)
			for _, filter := range filters {
				ranges = append(ranges, keyRange{Table: p.table.Name, Order: p.describeOrder(), Filter: filter})
			}
			total += rows
			return err
		})
		if err != nil {
			return err
		}
	}
	if entries == 0 && r.All {
		if err := m.Expect(ctx, total); err != nil {
			return err
		}
	}
	return s.amend(ctx, m, r, func() {
		r.Version, r.Ranges, r.Total, r.Sweep = version, ranges, total, entries > 0
		m.ledger.AboveCeiling = true
		if m.ledger.Had == nil {
			m.ledger.Had = &entries
		}
	})
}

// split cuts a large table with a whole number as its key into a range for each connection.
func (s *Source) split(ctx context.Context, conn *wire.Conn, p *plan, rows int64) (filters []string, err error) {
	parts, column := int64(s.db.pool.Size()), p.columnsSQL(p.order)[0]
	if rows < splitAboveRows || parts == 1 || p.table.Columns[p.order[0]].Kind != schema.Integer {
		return []string{""}, nil
	}
	low, high := new(big.Int), new(big.Int)
	sql := fmt.Sprintf("SELECT COALESCE(MIN(%[1]s), 0), COALESCE(MAX(%[1]s), 0) FROM %s AS %s", column, p.table.Name.SQL(), schema.Quote(p.alias()))
	err = conn.Query(ctx, sql, func(values [][]byte) error {
		low.SetString(string(values[0]), 10)
		high.SetString(string(values[1]), 10)
		return nil
	})
	step, from := high.Div(high.Sub(high, low), big.NewInt(parts)), "TRUE"
	for range parts - 1 {
		low.Add(low, step)
		filters = append(filters, fmt.Sprintf("%s AND %s < %s", from, column, low))
		from = fmt.Sprintf("%s >= %s", column, low)
	}
	return append(filters, from), err
}

func (s *Source) copyRange(ctx context.Context, m *mirror, r *run, kept *keyRange) error {
	at, limit, savedAt := *kept, firstPageRows, time.Now()
	for !at.Done {
		if burst := s.copyRate.Burst(); burst > 0 {
			limit = min(limit, burst)
		}
		if err := s.admitPage(ctx, m, limit); err != nil {
			return err
		}
		next, rows, nextLimit := at, 0, limit
		again, err := s.deliver(ctx, delivery{feed: m.feed, mirror: m.name, read: func(conn *wire.Conn, plans [][]*plan, pg *page) error {
			p := planOf(plans[0], at.Table)
			if next.Done = p == nil; next.Done {
				return nil
			}
			if order := p.describeOrder(); order != at.Order {
				next = keyRange{Table: at.Table, Order: order}
			}
			err := pg.read(ctx, conn, reading{plan: p, filter: next.Filter, after: next.After, limit: limit})
			next.After, next.Done, rows, nextLimit = pg.last, !pg.more, len(pg.rows)+pg.excluded, pg.nextLimit(limit)
			return err
		}})
		if err == nil {
			err = s.refresh(ctx, m.feed, again)
		}
		if err != nil {
			return err
		}
		at, limit = next, nextLimit
		s.mirrors.mu.Lock()
		*kept, m.problem = at, ""
		r.Done += int64(rows)
		s.mirrors.mu.Unlock()
		cause.Attempted(ctx, nil)
		// The cursor follows its rows into the log, so a crash can only make a page be read twice.
		if time.Since(savedAt) >= saveCursorEvery {
			if err := s.saveLedger(ctx, m); err != nil {
				return err
			}
			savedAt = time.Now()
		}
	}
	return nil
}

// admitPage waits until a copy may read that many rows: for the operator, the rate, and the mirror to keep up.
func (s *Source) admitPage(ctx context.Context, m *mirror, rows int) error {
	if err := s.Copying.Pass(ctx); err != nil {
		return err
	}
	if burst := s.copyRate.Burst(); burst > 0 {
		for left := rows; left > 0; left -= burst {
			if err := s.copyRate.WaitN(ctx, min(left, burst)); err != nil {
				return err
			}
		}
	}
	return awaitRoom(ctx, m, rows)
}

func awaitRoom(ctx context.Context, m *mirror, pageRows int) error {
	defer cause.Await(ctx, cause.Queue)()
	room := int64(backlogPages * max(pageRows, firstPageRows))
	if m.feed.KeysOnly { // building a document takes far longer than writing one
		room = min(room, maxPageRows)
	}
	return pace.Poll(ctx, func() (bool, error) {
		backlog, err := m.Backlog(ctx)
		return backlog <= room, err
	})
}

// sweep removes the orphans: what a mirror last had written before the copy began.
func (s *Source) sweep(ctx context.Context, m *mirror, r *run) (held int, err error) {
	if err := m.Settle(ctx); err != nil {
		return 0, err
	}
	if err := ctx.Err(); err != nil { // called off, and perhaps never laid out
		return 0, err
	}
	s.enter(r, change.Removing)
	if r.Unordered && !r.Allowed {
		orphans := 0
		err := s.orphans(ctx, m, r, func(ids []string) error {
			orphans += len(ids)
			return nil
		})
		if err != nil || orphans == 0 {
			return 0, err
		}
		if !r.allows(orphans, *m.ledger.Had) {
			s.warnHeld(m, orphans)
			return orphans, nil
		}
	}
	return 0, s.orphans(ctx, m, r, func(ids []string) error { return s.removeOlder(ctx, m, ids, r.Version) })
}

func (s *Source) orphans(ctx context.Context, m *mirror, r *run, visit func(ids []string) error) error {
	copied := map[string]bool{}
	for _, table := range r.Tables {
		copied[string(change.EscapePart([]byte(table.Table), 0))] = true
	}
	return m.Older(ctx, r.Version, func(ids []string) error {
		if r.All {
			return visit(ids)
		}
		if slices.ContainsFunc(ids, func(id string) bool { _, known := change.KeyOf(id); return !known }) {
			// A hashed id does not tell its table.
			if err := s.charge(ctx, m, debt{Reason: r.Reason, Since: r.Since, Stale: true, All: true}); err != nil {
				return err
			}
		}
		return visit(slices.DeleteFunc(ids, func(id string) bool {
			table, _, _ := strings.Cut(strings.TrimPrefix(id, change.NullKeyPrefix), ":")
			return !copied[table]
		}))
	})
}

// removeOlder deletes entries under an old version, so that one which has been written since stays.
func (s *Source) removeOlder(ctx context.Context, m *mirror, ids []string, version uint64) error {
	if err := awaitRoom(ctx, m, maxPageRows/4); err != nil {
		return err
	}
	return s.appendKeys(ctx, m.feed, ids, change.Record{Op: change.Delete, Version: version, For: m.name})
}
