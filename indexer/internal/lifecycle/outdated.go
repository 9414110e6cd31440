package lifecycle

import (
	"context"
	"errors"
	"strings"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// What a compiled rule depends on is fixed for the life of a Manager, since the source's topics are made from it. A
// replaced view, or a DDL that changes what a name in the SQL means, therefore blocks the index and asks for a restart.

// Outdated receives a value once a rule would resolve differently than it did at the start. A new Manager then copies
// its index under the new definitions.
func (m *Manager) Outdated() <-chan struct{} { return m.deps.outdated }

// blockIfViewReplaced looks at the views of each physical index. The binlog has the statement that replaces a view, but
// no row changes then, so nothing else would call for a copy.
func (x *Index) blockIfViewReplaced(ctx context.Context) error {
	for _, p := range x.Entry().Active() {
		if p.Blocked != "" || p.Rule.Compiled == nil || len(p.Rule.Compiled.Views) == 0 {
			continue
		}
		s, err := x.newSink(p)
		if err != nil {
			return err
		}
		replaced, err := s.Layout.HasReplacedView(ctx, x.deps.db)
		if replaced {
			_, err = copySteps{deps: x.deps, index: x}.ReviewColumns(ctx, s)
		}
		if now := x.Entry().Find(p.Name); err != nil && now != nil && now.Blocked == "" {
			return err
		}
	}
	return nil
}

// followNewView asks for a restart if a view has taken a table's name, and the rule can use that view. The source cannot
// even start a copy then, so nothing else would look at the rule again.
func (x *Index) followNewView(ctx context.Context) {
	for _, p := range x.Entry().Active() {
		jobs, _ := x.deps.source.Jobs(p.Name)
		if len(jobs) > 0 && strings.Contains(jobs[0].Problem, schema.IsNowAView) {
			_, _ = x.explainChange(ctx, p.Rule) // the job reports its own failure, and the next round tries again
		}
	}
}

// explainChange is for a physical index whose rule depends on other things than it did. It asks for a restart if that
// would help. Otherwise it gives the reason why the rule cannot be used now, and a restart would change nothing.
func (x *Index) explainChange(ctx context.Context, rule config.Index) (reason string, err error) {
	if catalog.DocumentHash(rule) != catalog.DocumentHash(x.layout.Rule) {
		return "a view or a table that its old rule uses has changed. It keeps its documents until the new index replaces it", nil
	}
	resolved, err := document.Resolve(ctx, x.deps.db, x.layout.Rule)
	switch {
	case isFinal(err):
		return err.Error(), nil
	case err != nil:
		return "", err
	case catalog.DocumentHash(resolved) == catalog.DocumentHash(x.layout.Rule):
		return "", errors.New("a view or a table was changed while the rule was being checked")
	}
	x.deps.askForRestart()
	return document.ChangedMessage, nil
}

func (d *dependencies) askForRestart() {
	select {
	case d.outdated <- struct{}{}:
	default:
	}
}
