package pipeline

import (
	"context"

	"tailrace/internal/config"
	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/internal/pipeline/check"
	"tailrace/internal/pipeline/operation"
)

// The messages of resync, reindex and verify, as the command line sends and reads them.
type (
	Operation = operation.Request
	Update    = operation.Update
	Outcome   = operation.Outcome
)

// Check tests a configuration against its servers, and changes nothing. It tells each finding as it is made.
func Check(ctx context.Context, settings *config.Config, tell func([]finding.Finding)) error {
	return check.Run(ctx, settings, tell)
}

// Preview builds one document from MySQL.
func Preview(ctx context.Context, settings *config.Config, index, id string) ([]byte, error) {
	return check.Preview(ctx, settings, index, id)
}

// Explain says how an index is kept right, and what that costs.
func Explain(ctx context.Context, settings *config.Config, index string) (explanation.Index, error) {
	return check.Explain(ctx, settings, index)
}
