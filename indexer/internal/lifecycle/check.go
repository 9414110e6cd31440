package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/inspect"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// outagePatience is how long Check keeps trying one rule while a server fails.
const outagePatience = 3 * time.Second

// Checked is what the servers have said of the rules that the next Manager will have. With it, Open asks MySQL nothing
// about a rule that has run before. A nil one knows of no rule.
type Checked struct {
	byName  map[string]checkedRule
	changed []config.Index
	added   []config.Index
}

type checkedRule struct {
	resolved config.Index
	// unresolved is MySQL's refusal, or a lock. refusal is that or the engine's, and is set only for a changed rule.
	unresolved, refusal error
}

// Changed gives the rules that are new or differ from those of the Manager that checked them.
func (c *Checked) Changed() []config.Index {
	if c == nil {
		return nil
	}
	return c.changed
}

// Refusal says why a changed rule cannot be used, or is nil. It is a *config.Error, unless a table was locked.
func (c *Checked) Refusal(name string) error { return c.byName[name].refusal }

// NewClaims gives the claims on the names that are new.
func (c *Checked) NewClaims(address string) (claims []string) {
	for _, rule := range c.added {
		claims = append(claims, claimOnName(rule, address))
	}
	return claims
}

func (c *Checked) find(name string) (rule checkedRule, found bool) {
	if c != nil {
		rule, found = c.byName[name]
	}
	return rule, found
}

// Check tests rules against both servers, and changes nothing. It fails only if a server does not answer.
func (m *Manager) Check(ctx context.Context, rules []config.Index) (*Checked, error) {
	checked := &Checked{byName: make(map[string]checkedRule, len(rules))}
	for _, rule := range rules {
		running, known := m.rules[rule.Name]
		changed := !known || !config.SameRule(running, rule)
		if changed {
			checked.changed = append(checked.changed, rule)
		}
		if !known {
			checked.added = append(checked.added, rule)
		}
		began := time.Now()
		err := pace.RetryUnlessFinal(ctx, func() (err error) {
			checked.byName[rule.Name], err = m.checkRule(ctx, rule, changed)
			return err
		}, func(error) bool { return time.Since(began) > outagePatience }, func(error) {})
		if err != nil {
			return nil, fmt.Errorf("the rule of the index %q cannot be tested: %w", rule.Name, err)
		}
	}
	return checked, nil
}

func (m *Manager) checkRule(ctx context.Context, rule config.Index, changed bool) (result checkedRule, err error) {
	patience := schema.BriefLockPatience
	if changed {
		patience = lockPatienceAtStart
	}
	ctx = schema.WithLockPatience(ctx, patience)
	result.resolved, err = document.Resolve(ctx, m.deps.db, rule)
	result.unresolved = err
	if err == nil && changed {
		err = m.tryInEngine(ctx, rule, result.resolved)
	}
	_, located := errors.AsType[*config.Error](err)
	switch {
	case err != nil && !isRefusalOrLock(err):
		return result, err
	case err == nil || !changed:
	case isLock(err):
		result.refusal = fmt.Errorf("the rule of the index %q cannot be tested now: %w", rule.Name, err)
	case located:
		result.refusal = fmt.Errorf("index %q: %w", rule.Name, err)
	default:
		result.refusal = rule.Origin.Errorf("", "", "index %q: %w", rule.Name, err)
	}
	return result, nil
}

// tryInEngine tests whether the rule may have its name, and whether an index could be created for it.
func (m *Manager) tryInEngine(ctx context.Context, rule, resolved config.Index) error {
	live, err := m.liveFor(ctx, rule, resolved)
	if err != nil {
		return err
	}
	return requireDefinition(ctx, m.deps, rule, live)
}

// requireDefinition has the engine judge a rule's mapping and settings.
func requireDefinition(ctx context.Context, deps *dependencies, rule config.Index, live catalog.PhysicalIndex) error {
	if live.Foreign { // its mapping may rest on settings that the rule does not have
		return nil
	}
	return inspect.RequireDefinition(ctx, deps.client, deps.db, rule)
}
