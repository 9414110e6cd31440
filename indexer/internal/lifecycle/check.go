package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer/internal/document"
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
	// outage is set once a server has not answered, so that each further rule does not wait for it again.
	outage error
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

// Refusal says why a changed rule cannot be used, or is nil. It is a *config.Error, unless a table was locked or a server was down.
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

// Check tests rules against both servers, and changes nothing. It fails only if a server does not answer what Open would
// have to ask. A changed rule of an open index needs no answer of the engine there, so it only gets a Refusal.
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
		if err := m.checkRule(ctx, checked, rule, changed); err != nil {
			return nil, fmt.Errorf("the rule of the index %q cannot be tested: %w", rule.Name, err)
		}
	}
	return checked, nil
}

// checkRule adds a rule to checked.
func (m *Manager) checkRule(ctx context.Context, checked *Checked, rule config.Index, changed bool) error {
	patience := schema.BriefLockPatience
	if changed {
		patience = lockPatienceAtStart
	}
	ctx = schema.WithLockPatience(ctx, patience)
	var result checkedRule
	result.unresolved = untilAnswered(ctx, func() (err error) {
		result.resolved, err = document.Resolve(ctx, m.deps.db, rule)
		return err
	})
	err := result.unresolved
	if err != nil && !isAnswer(err) {
		return err
	}
	checked.byName[rule.Name] = result
	if !changed {
		return nil
	}
	if err = cmp.Or(err, checked.outage); err == nil {
		err = untilAnswered(ctx, func() error { return m.tryPlan(ctx, checked, rule) })
	}
	_, located := errors.AsType[*config.Error](err)
	switch {
	case err == nil:
	case !isAnswer(err) && m.byName[rule.Name] == nil:
		return err
	case !isAnswer(err):
		checked.outage = err
		fallthrough
	case isLock(err):
		result.refusal = fmt.Errorf("the rule of the index %q cannot be tested now: %w", rule.Name, err)
	case located:
		result.refusal = fmt.Errorf("index %q: %w", rule.Name, err)
	default:
		result.refusal = rule.Origin.Errorf("", "", "index %q: %w", rule.Name, err)
	}
	checked.byName[rule.Name] = result
	return nil
}

// tryPlan fails if a plan would find a problem with the rule.
func (m *Manager) tryPlan(ctx context.Context, checked *Checked, rule config.Index) error {
	quiet := &dependencies{client: m.deps.client, db: m.deps.db, logger: zap.NewNop()}
	plan := indexPlan{index: newIndex(quiet, rule), checked: checked}
	if x := m.byName[rule.Name]; x != nil {
		plan.before = x.Entry()
	}
	_, err := plan.make(ctx, rule)
	return err
}

// isAnswer tells a refusal or a lock from an outage.
func isAnswer(err error) bool {
	_, unusable := errors.AsType[unusableError](err)
	return unusable || isRefusalOrLock(err)
}

// untilAnswered repeats a test while a server fails, for outagePatience at most.
func untilAnswered(ctx context.Context, test func() error) error {
	began := time.Now()
	return pace.RetryUnlessFinal(ctx, test, func(err error) bool { return isAnswer(err) || time.Since(began) > outagePatience }, func(error) {})
}
