// Package describe tells the dashboard what the rule of a running index is, and what `explain` says of it.
package describe

import (
	"context"
	"errors"

	"tailrace/binlog"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/pipeline/check"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/schema"
	"tailrace/lagmon"
)

// A Service implements lagmon.Rules.
type Service struct {
	current *stages.Current
	db      *binlog.Database
}

// NewService makes a Service.
func NewService(current *stages.Current, db *binlog.Database) *Service {
	return &Service{current: current, db: db}
}

func (s *Service) rule(index string) (config.Index, error) {
	running, err := s.current.Get()
	if err != nil {
		return config.Index{}, err
	}
	rule, err := running.Indexes.Rule(index)
	if err != nil {
		return config.Index{}, errkind.Mark(err, lagmon.ErrNotFound)
	}
	return rule, nil
}

// YAML implements lagmon.Rules.
func (s *Service) YAML(index string) (string, error) {
	rule, err := s.rule(index)
	if err != nil {
		return "", err
	}
	return rule.YAML()
}

// Explain implements lagmon.Rules. It does not wait for a locked table, since it uses the pipeline's connections.
func (s *Service) Explain(ctx context.Context, index string) (explanation.Index, error) {
	rule, err := s.rule(index)
	if err != nil {
		return explanation.Index{}, err
	}
	explained, err := check.ExplainRule(schema.WithLockPatience(ctx, schema.BriefLockPatience), s.db, rule)
	if _, misfit := errors.AsType[*config.Error](err); misfit {
		err = errkind.Mark(err, lagmon.ErrRefused)
	}
	return explained, err
}
