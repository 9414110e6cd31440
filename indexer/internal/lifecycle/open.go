package lifecycle

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/meta"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// An opener brings the stored entry of one Index in line with its rule, at the start of a run.
type opener struct {
	deps  *dependencies
	index *Index
	// lastTables are the definitions that the source had when the last run ended.
	lastTables []*schema.Table
	// lockPatience is how long the check of the rule waits for a locked table.
	lockPatience time.Duration
	checked      *Checked
	// giveUp is nil at a start, which waits for a server that does not answer. Otherwise it ends the context instead.
	giveUp context.CancelCauseFunc
}

// waitingFor gives what is done about a failed attempt to ask a server.
func (o opener) waitingFor(server string) func(error) {
	if o.giveUp != nil {
		return o.giveUp
	}
	return func(err error) { o.index.logger.Warn("waiting for "+server, zap.Error(err)) }
}

// open takes the entry that the last run stored, or nil. refusal is why a server does not accept the rule, or the lock
// that kept it from being checked. The index is then opened under its last rule if it has one, and otherwise not at all.
func (o opener) open(ctx context.Context, rule config.Index, e *catalog.Entry) (refusal, err error) {
	resolved, err := o.resolveRule(ctx, rule, e)
	if isRefusalOrLock(err) {
		refusal, err = err, document.CheckText(rule)
	}
	if err != nil || refusal != nil && e == nil {
		return refusal, err
	}
	if refusal != nil {
		resolved = lastRule(e)
	}
	if o.index.layout, err = document.NewLayout(resolved); err != nil {
		return nil, err
	}
	outdated := false
	var last []catalog.PhysicalIndex
	if e != nil {
		last = e.Active()
	}
	if e == nil {
		e = new(catalog.Entry)
		err := pace.RetryUnlessFinal(ctx, func() (err error) {
			e.Live, outdated, err = o.index.findLive(ctx)
			return err
		}, isRefusal, o.waitingFor("the search engine"))
		if isRefusal(err) {
			return err, nil
		}
		if err != nil {
			return nil, err
		}
	}
	o.index.applyRule(e, outdated)
	if err := o.openHistory(ctx, e, last); err != nil {
		return nil, err
	}
	o.index.entry.Store(e)
	return refusal, nil
}

// lastRule gives the rule that was configured when the entry was stored.
func lastRule(e *catalog.Entry) config.Index { return e.Active()[len(e.Active())-1].Rule }

// isFinal reports whether waiting would not help.
func isFinal(err error) bool {
	_, misconfigured := errors.AsType[*config.Error](err)
	status := engine.StatusOf(err)
	return misconfigured || errors.Is(err, meta.ErrNewerFormat) || status == http.StatusUnauthorized || status == http.StatusForbidden ||
		engine.IsMisconfigured(err) || err != nil && strings.Contains(err.Error(), "x509: ")
}

// resolveRule checks a rule against MySQL. One that has run before is not refused for what DDL has done since:
// the other indexes must go on, and the stream has to reach that DDL. Nor is it refused for a lock, which its
// writers and jobs wait for by themselves.
func (o opener) resolveRule(ctx context.Context, rule config.Index, e *catalog.Entry) (config.Index, error) {
	var resolved config.Index
	err := pace.RetryUnlessFinal(ctx, func() (err error) {
		if checked, found := o.checked.find(rule.Name); found {
			resolved = checked.resolved
			return checked.unresolved
		}
		resolved, err = document.Resolve(schema.WithLockPatience(ctx, o.lockPatience), o.deps.db, rule)
		return err
	}, isRefusalOrLock, o.waitingFor("MySQL"))
	if !isRefusalOrLock(err) || e == nil || !isResolutionOf(lastRule(e), rule) {
		return resolved, err
	}
	if isLock(err) {
		o.index.unchecked = &rule
		o.index.logger.Warn("a table is locked, so the index goes on under its rule as it was last checked", zap.Error(err))
	} else {
		o.index.logger.Warn("its rule no longer fits the database", zap.Error(err))
	}
	return lastRule(e), nil
}

// isResolutionOf reports whether resolved is rule with what Resolve fills in: inferred joins, and what its SQL depends on.
func isResolutionOf(resolved, rule config.Index) bool {
	var fill func(written, known []config.Embed) []config.Embed
	fill = func(written, known []config.Embed) []config.Embed {
		written = slices.Clone(written)
		for i := range min(len(written), len(known)) {
			written[i].Embeds = fill(written[i].Embeds, known[i].Embeds)
			if written[i].Join == "" {
				written[i].Join = known[i].Join
			}
		}
		return written
	}
	rule.Embeds, rule.Compiled = fill(rule.Embeds, resolved.Embeds), resolved.Compiled
	return document.Fingerprint(rule) == document.Fingerprint(resolved)
}

// openHistory readies an entry's history of columns for the rules that it now has, before any row is read under them.
// last are the rules of the previous run, if there was one.
func (o opener) openHistory(ctx context.Context, e *catalog.Entry, last []catalog.PhysicalIndex) error {
	return pace.Retry(ctx, func() error {
		history, err := o.inheritedHistory(ctx, e.Columns, last)
		if err != nil {
			return err
		}
		layouts := []*document.Layout{o.index.layout}
		for _, p := range e.Active() {
			layout, err := document.NewLayout(p.Rule)
			if err != nil {
				return err
			}
			layouts = append(layouts, layout)
		}
		for _, layout := range layouts {
			if history.Covers(layout) {
				continue
			}
			found, err := layout.Describe(ctx, o.deps.db)
			if err != nil {
				return err
			}
			history = history.Observe(layout, found)
		}
		e.Columns = history.Only(layouts)
		o.index.warnOfWithheld(nil, e.Columns)
		return nil
	}, o.waitingFor("MySQL"))
}

// inheritedHistory gives the history that the previous run has left. An older Tailrace kept none, so it is then made
// from the definitions that the source has stored: a column that went after that run ended is not excused.
func (o opener) inheritedHistory(ctx context.Context, stored *document.History, last []catalog.PhysicalIndex) (*document.History, error) {
	if stored != nil {
		history := *stored
		if len(last) > 0 && catalog.DocumentHash(last[len(last)-1].Rule) != catalog.DocumentHash(o.index.layout.Rule) {
			history.Excused = nil
		}
		return &history, nil
	}
	history := new(document.History)
	for _, p := range last {
		layout, err := document.NewLayout(p.Rule)
		if err != nil {
			return nil, err
		}
		found := layout.Among(o.lastTables)
		if len(found) == 0 {
			found, err = layout.Describe(ctx, o.deps.db)
		}
		if err != nil {
			return nil, err
		}
		history = history.Observe(layout, found).Excuse(layout, found)
	}
	return history, nil
}
