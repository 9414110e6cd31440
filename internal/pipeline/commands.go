package pipeline

import (
	"context"

	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/internal/forecast"
	"tailrace/internal/pipeline/check"
	"tailrace/internal/pipeline/operation"
	"tailrace/internal/pipeline/plan"
	"tailrace/internal/pipeline/reload"
)

// The messages of resync, reindex and verify, as the command line sends and reads them.
type (
	Operation = operation.Request
	Update    = operation.Update
	Outcome   = operation.Outcome
)

// Reloaded is the reply to a reload.
type Reloaded = reload.Result

// Check tests a configuration against its servers, and changes nothing. It tells each finding as it is made.
func Check(ctx context.Context, settings *config.Config, tell func([]finding.Finding)) error {
	return check.Run(ctx, settings, tell)
}

// CheckOffline parses the SQL of a configuration, and asks no server.
func CheckOffline(settings *config.Config) []finding.Finding { return check.Offline(settings) }

// A Baseline is what a running process answers at BaselinePath.
type Baseline = plan.Baseline

// BaselinePath is the route that Plan's caller asks.
const BaselinePath = plan.Path

// Plan says what a configuration would do to each index, and changes nothing. running is nil if no process could be asked.
func Plan(ctx context.Context, settings *config.Config, running *Baseline) (forecast.Plan, error) {
	return plan.Make(ctx, settings, running)
}

// Preview builds one document from MySQL.
func Preview(ctx context.Context, settings *config.Config, index, id string) ([]byte, error) {
	return check.Preview(ctx, settings, index, id)
}

// Explain says how an index is kept right, and what that costs.
func Explain(ctx context.Context, settings *config.Config, index string) (explanation.Index, error) {
	return check.Explain(ctx, settings, index)
}
