package lagmon

import (
	"context"

	"tailrace/internal/cause"
)

// A Party is what work waits for: "mysql", "engine", "queue" for the records that are queued for its index, or "" when
// that is not known.
type Party = cause.Party

// Health is the state of one dependency. It is OK, or has a Problem, or has neither while that is not known yet.
type Health = cause.Health

// Loops keeps the errors of the background loops that are failing.
type Loops = cause.Loops

// Dependencies are what the pipeline cannot work without. One that is not in use is OK. No text holds row data.
type Dependencies struct {
	// MySQL matters only where Pipeline.Sample cannot tell, as while the pipeline starts.
	MySQL, Engine, Kafka, Disk Health
	// Failure is an error that keeps the pipeline from starting or from looking after its indexes, or empty.
	Failure string
}

func allHealthy() Dependencies {
	ok := Health{OK: true}
	return Dependencies{MySQL: ok, Engine: ok, Kafka: ok, Disk: ok}
}

// An Inspector compares one document with MySQL as both are now. It gives report.Current, Stale, Missing, Extra or NoRow.
type Inspector func(ctx context.Context, index, id string) (string, error)
