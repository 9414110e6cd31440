package check

import (
	"context"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/schema"
)

// Explain says how an index is kept right, and what that costs. It needs only MySQL, and reads the engine's templates if it can.
func Explain(ctx context.Context, settings *config.Config, index string) (explanation.Index, error) {
	db := binlog.Connect(settings.Source)
	defer db.Close()
	rule, err := findRule(ctx, settings, db, index)
	if err != nil {
		return explanation.Index{}, err
	}
	search := connectIfUp(ctx, settings.Target, rule.Name)
	if search != nil {
		defer search.Close()
	}
	described, err := search.DescribeRule(ctx, rule, db)
	if err != nil {
		return explanation.Index{}, err
	}
	return db.Explain(ctx, described)
}

// connectIfUp gives nil unless the engine answers soon.
func connectIfUp(ctx context.Context, target config.Target, index string) *indexer.Engine {
	const patience = 3 * time.Second
	search, err := indexer.Connect(ctx, target)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if search.Ping(ctx, index) != nil {
		search.Close()
		return nil
	}
	return search
}

// ExplainRule is Explain for a rule and a connection that the caller has. It leaves out the templates.
func ExplainRule(ctx context.Context, db *binlog.Database, rule config.Index) (explanation.Index, error) {
	described, err := indexer.DescribeRule(ctx, rule, db)
	if err != nil {
		return explanation.Index{}, err
	}
	return db.Explain(ctx, described)
}

// maxStartDelay bounds how long LogSlowRules may hold up the start of a pipeline.
const maxStartDelay = 5 * time.Second

// LogSlowRules logs what check would warn of about the cost of these rules.
func LogSlowRules(ctx context.Context, db *binlog.Database, rules []config.Index, logger *zap.Logger) {
	ctx, cancel := context.WithTimeout(schema.WithLockPatience(ctx, schema.BriefLockPatience), maxStartDelay)
	defer cancel()
	for _, rule := range rules {
		explained, err := ExplainRule(ctx, db, rule)
		if err != nil { // the index manager reports a rule that does not fit the database
			logger.Debug("the rule's queries could not be explained", zap.String("index", rule.Name), zap.Error(err))
		}
		for _, warning := range explained.Warnings {
			logger.Warn(warning.Text, zap.String("index", rule.Name), zap.String("fix", warning.Fix))
		}
	}
}
