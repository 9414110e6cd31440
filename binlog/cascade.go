package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailrace/binlog/internal/value"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// lookUp reads again the rows that referred to these parents. MySQL no longer knows which they were; the mirrors do.
func (s *Source) lookUp(ctx context.Context, f *feed, parents []string) error {
	if len(parents) == 0 {
		return nil
	}
	for _, parent := range parents {
		parents = append(parents, tokenPrefix(parent)+inexactMark)
	}
	parents = distinct(parents)
	for _, m := range s.mirrorsOf(f) {
		if err := s.catchUp(ctx, m); err != nil {
			return err
		}
		if err := s.refreshChildren(ctx, m, parents); err != nil {
			return err
		}
	}
	return nil
}

// catchUp returns once a mirror shows all that may have been read before the stream's changes so far were visible.
func (s *Source) catchUp(ctx context.Context, m *mirror) error {
	if _, err := s.settledPlans(ctx, m.feed); err != nil {
		return err
	}
	if err := s.awaitStreamVisible(ctx); err != nil {
		return err
	}
	return m.Settle(ctx)
}

func (s *Source) refreshChildren(ctx context.Context, m *mirror, parents []string) error {
	for chunk := range slices.Chunk(parents, maxPageRows) {
		if err := m.Holding(ctx, chunk, func(keys []string) error { return s.refreshPaced(ctx, m.feed, keys, true) }); err != nil {
			return err
		}
	}
	return nil
}

// followParents reads the rows that a cascade has moved to these parents, since it may have changed their keys too.
func (s *Source) followParents(ctx context.Context, f *feed, tap int, parents []string) error {
	if len(parents) == 0 {
		return nil
	}
	plans, err := s.settledPlans(ctx, f)
	if err != nil {
		return err
	}
	for _, p := range plans[tap] {
		for i := range p.links {
			for chunk := range slices.Chunk(parents, keysPerRead) {
				r := reading{plan: p, filter: p.childrenOf(&p.links[i], chunk), limit: keysPerRead}
				err := s.scanKeys(ctx, r, func(keys []string, _ bool) (goOn bool, err error) {
					if tap == 0 {
						return true, s.refreshPaced(ctx, f, keys, true)
					}
					_, err = s.fanOut(ctx, f, tap, distinct(keys), true)
					return true, err
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// childrenOf gives the condition for rows that refer through this link to any of the parents, or "".
func (p *plan) childrenOf(l *link, parents []string) string {
	var tuples [][]string
	for _, token := range parents {
		if parts := change.Split(token, 1+len(l.columns)); parts != nil && parts[0] == l.prefix {
			tuples = append(tuples, parts[1:])
		}
	}
	return p.codecs.anyOf(p.columnsSQL(l.columns), l.columns, tuples)
}

// audit finds the parents that a mirror holds and that have lost their children in MySQL, and reads those again.
// It gives the time that it spent on that, without its waits for other work.
func (s *Source) audit(ctx context.Context, m *mirror, prefixes []string) (busy time.Duration, err error) {
	if err := s.catchUp(ctx, m); err != nil {
		return 0, err
	}
	plans, err := s.settledPlans(ctx, m.feed)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	for _, prefix := range prefixes {
		if err := s.auditLink(ctx, m, slices.Concat(plans...), prefix); err != nil {
			return 0, err
		}
	}
	busy = time.Since(started)
	// Until the stream is here, a parent that came back may have hidden its lost children from the reads above.
	return busy, s.awaitWork(ctx, m.feed)
}

func (s *Source) auditLink(ctx context.Context, m *mirror, plans []*plan, prefix string) error {
	for _, p := range plans {
		at := slices.IndexFunc(p.links, func(l link) bool { return l.prefix == prefix })
		if at < 0 {
			continue
		}
		return m.Parents(ctx, prefix+":", func(parents []string) error {
			if err := s.admitPage(ctx, m, len(parents)); err != nil {
				return err
			}
			gone, err := s.childless(ctx, p, &p.links[at], parents)
			if err != nil {
				return err
			}
			return s.refreshChildren(ctx, m, gone)
		})
	}
	return nil
}

func (s *Source) childless(ctx context.Context, p *plan, l *link, parents []string) ([]string, error) {
	filter := p.childrenOf(l, parents)
	if filter == "" {
		return parents, nil
	}
	selected := p.columnsSQL(l.columns)
	for i, column := range l.columns {
		selected[i] = p.codecs[column].Select(selected[i])
	}
	sql := fmt.Sprintf("SELECT DISTINCT %s FROM %s AS %s WHERE %s", strings.Join(selected, ","), p.table.Name.SQL(), schema.Quote(p.alias()), filter)
	row, alive := image{make([]value.Cell, len(p.table.Columns)), p.codecs}, map[string]bool{}
	err := s.db.pool.With(ctx, func(conn *wire.Conn) error {
		return conn.Query(ctx, sql, func(values [][]byte) error {
			fill(row.cells, l.columns, values)
			token, _, err := l.token(nil, l.columns, row, image{})
			alive[string(token)] = true
			return err
		})
	})
	return slices.DeleteFunc(parents, func(parent string) bool { return alive[parent] }), err
}

// awaitHead returns once the stream has appended all that is committed now.
func (s *Source) awaitHead(ctx context.Context) error {
	var head wire.Head
	err := s.db.pool.With(ctx, func(conn *wire.Conn) (err error) {
		head, err = conn.Head(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return s.progress.await(ctx, head.Place)
}
