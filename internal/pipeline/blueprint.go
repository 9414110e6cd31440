package pipeline

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/tenants"
)

// A blueprint is what a stageSet is built from.
type blueprint struct {
	settings *config.Config
	// rules has one for each index, including those of discovered tables and of tenants.
	rules   []config.Index
	tenants *tenants.Set
	// checked is what the servers have said of the rules. If it is nil, the start asks them.
	checked *indexer.CheckedRules
}

// findRules waits for MySQL if the rules depend on it. running are the stages that are to be replaced, or nil.
func (s *sourceSession) findRules(ctx context.Context, settings *config.Config, running *stageSet) (*blueprint, error) {
	p := s.process
	storedRules := func() ([]config.Index, error) { return indexer.StoredRules(ctx, s.log) }
	rules, err := discovery.RulesAtStart(ctx, settings, p.db, storedRules, p.Logger)
	if err != nil || !tenants.HasTemplates(settings) {
		return &blueprint{settings: settings, rules: rules, tenants: new(tenants.Set)}, err
	}
	previous, err := storedRules()
	if err != nil {
		return nil, err
	}
	var found *tenants.Set
	err = pace.Retry(ctx, func() (err error) {
		found, err = tenants.Find(ctx, settings, p.db, previous)
		return err
	}, func(err error) { p.Logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err != nil {
		return nil, err
	}
	if running != nil {
		found.Forget(func(index string) bool { return isEmptied(running.indexes.StatusOf(index)) })
	}
	return &blueprint{settings: settings, rules: found.Rules(rules), tenants: found}, nil
}

// isEmptied reports whether the stream has seen an index's last tenant go, and its documents have been removed.
func isEmptied(status indexer.Status) bool {
	return status.Tenants != nil && status.Tenants.Count == 0 && len(status.Tenants.Waiting)+len(status.Jobs)+status.Held == 0
}

// prepareStages makes the tests of a start, beside the stages that are running.
func (s *sourceSession) prepareStages(ctx context.Context, settings *config.Config, running *stageSet) (*blueprint, error) {
	db := s.process.db
	pinging, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if err := db.Ping(pinging); err != nil {
		return nil, fmt.Errorf("the rules cannot be tested, because MySQL does not answer: %w", err)
	}
	if err := db.RequireFit(ctx, s.log, discovery.NeededTables(settings), s.process.Logger); err != nil {
		return nil, err
	}
	next, err := s.findRules(ctx, settings, running)
	if err != nil {
		return nil, err
	}
	if next.checked, err = running.indexes.Check(ctx, next.rules); err != nil {
		return nil, err
	}
	return next, db.RequireUnclaimed(ctx, next.checked.NewClaims(settings.Target.URLs[0].String()))
}

// refusal says why a server does not accept a rule that is new or has changed since the earlier settings, if there is one.
func (b *blueprint) refusal(earlier *config.Config) (err error) {
	written := b.settings.Indexes
	if b.settings.Discover != nil {
		written = b.rules
	}
	for _, rule := range written {
		isSame := func(other config.Index) bool { return other.Name == rule.Name && config.SameRule(other, rule) }
		switch {
		case !rule.IsTemplate():
			err = b.checked.Refusal(rule.Name)
		case !slices.ContainsFunc(earlier.Indexes, isSame):
			err = b.tenants.Refusal(rule, b.checked.Refusal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
