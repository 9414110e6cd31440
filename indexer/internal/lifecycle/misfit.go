package lifecycle

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// A Misfit is a configured rule that MySQL or the engine did not accept at the start, or a new or changed one that a
// lock kept from being checked. Its index is stalled, and the others go on. If the index has run before, it is opened
// under its last rule and blocked. Otherwise it has no Index.
type Misfit struct {
	Rule config.Index
	// Since is when this process first found that.
	Since time.Time

	reason atomic.Pointer[string]
}

// Reason says why the rule cannot be used, and how to fix that.
func (f *Misfit) Reason() string { return *f.reason.Load() }

func (f *Misfit) setReason(refusal error) {
	reason := cause.WithoutQuotedSQL(cause.Explain(refusal))
	if !strings.Contains(reason, cause.FixPrefix) {
		reason = strings.TrimSuffix(reason, ".") + cause.FixPrefix + "change the table or the index to fit the rule, or correct the rule and run `tailrace reload`"
	}
	f.reason.Store(&reason)
}

// isRefusal reports whether a server has answered that one rule cannot be used. An outage is no refusal.
func isRefusal(err error) bool {
	return isFinal(err) || errors.Is(err, schema.ErrUnreadable) || engine.StatusOf(err) == http.StatusBadRequest
}

// Unopened gives the misfits that have no Index, in the order of their rules.
func (m *Manager) Unopened() (unopened []*Misfit) {
	for _, f := range m.misfits {
		if m.byName[f.Rule.Name] == nil {
			unopened = append(unopened, f)
		}
	}
	return unopened
}

// Misfit gives the configured rule if the index runs under its last one instead, and otherwise nil.
func (x *Index) Misfit() *Misfit { return x.misfit }

// blockIfMisfit keeps the last rule from writing documents. It could index a column that the configured rule excludes.
func (x *Index) blockIfMisfit(ctx context.Context) error {
	if x.misfit == nil {
		return nil
	}
	return x.edit(ctx, func(e *catalog.Entry) error {
		for _, p := range e.Active() {
			if p.Blocked != "" {
				continue
			}
			request := copySteps{deps: x.deps, index: x}.copyAfterBlock(x.sinks[p.Name])
			if err := x.recopy(ctx, callingJob{}, &p, request); err != nil {
				return err
			}
			e.Find(p.Name).Blocked = x.misfit.Reason()
		}
		return nil
	})
}

// watchMisfits tries the rules again until one fits, and then asks for a restart, since the source's topics are fixed.
func (m *Manager) watchMisfits(ctx context.Context) {
	// Some checks scan a table, so the pause is a multiple of the time that they took.
	const shortestPause, restFactor = time.Second, 10
	for pause := shortestPause; len(m.misfits) > 0 && pace.Sleep(ctx, pause) == nil; {
		began := time.Now()
		for _, f := range m.misfits {
			err := m.tryRule(schema.WithLockPatience(ctx, schema.BriefLockPatience), f.Rule)
			if err == nil {
				m.deps.logger.Info("the rule can be used now", zap.String("index", f.Rule.Name))
				m.deps.askForRestart()
				return
			}
			if isRefusalOrLock(err) { // an outage shows in the status by itself
				f.setReason(err)
			}
		}
		pause = min(max(shortestPause, restFactor*time.Since(began)), 10*shortestPause)
	}
}

// tryRule makes the checks of opener.open once, and stores nothing.
func (m *Manager) tryRule(ctx context.Context, rule config.Index) error {
	resolved, err := document.Resolve(ctx, m.deps.db, rule)
	if err == nil {
		_, err = m.liveFor(ctx, rule, resolved)
	}
	return err
}

// liveFor gives the physical index that a rule has, or would get. It stores nothing.
func (m *Manager) liveFor(ctx context.Context, rule, resolved config.Index) (live catalog.PhysicalIndex, err error) {
	if x := m.byName[rule.Name]; x != nil {
		return x.Entry().Live, nil
	}
	x := newIndex(m.deps, rule)
	if x.layout, err = document.NewLayout(resolved); err != nil {
		return live, err
	}
	live, _, err = x.findLive(ctx)
	return live, err
}
