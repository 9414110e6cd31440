package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"tailrace/deploy/operator/internal/api"
)

const (
	conditionMigrated = "Migrated"
	// migrateTimeout bounds how long a cluster that does not answer keeps the lag from being reported.
	migrateTimeout = 30 * time.Second
)

// migrate asks for each declared move. The pipeline stores the progress and asking again only reports it,
// so the operator remembers nothing.
func migrate(ctx context.Context, pipeline *api.Pipeline, pods service) {
	migrations := pipeline.Spec.Queue.Migrations
	if len(migrations) == 0 {
		meta.RemoveStatusCondition(&pipeline.Status.Conditions, conditionMigrated)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	switch progress, err := pods.move(ctx, migrations); {
	case err != nil:
		setCondition(pipeline, conditionMigrated, false, "Blocked", err.Error())
	case progress != "":
		setCondition(pipeline, conditionMigrated, false, "Moving", progress)
	default:
		setCondition(pipeline, conditionMigrated, true, "Moved", "")
	}
}

func postponeMigration(pipeline *api.Pipeline) {
	if len(pipeline.Spec.Queue.Migrations) > 0 {
		setCondition(pipeline, conditionMigrated, false, "Waiting", "waiting until the Pipeline is ready")
	}
}

// move takes one topic after another, and describes the first that has yet to arrive.
func (s service) move(ctx context.Context, migrations []api.Migration) (progress string, err error) {
	destinations, err := s.destinations(ctx, migrations)
	if err != nil {
		return "", err
	}
	for _, topic := range slices.Sorted(maps.Keys(destinations)) {
		var move struct {
			Done      bool
			Remaining int64
		}
		request := map[string]any{"topic": topic, "to": map[string]any{"brokers": destinations[topic]}}
		if err := s.call(ctx, "/v1/queue/migrate", request, &move); err != nil {
			return "", fmt.Errorf("%s: %w", topic, err)
		}
		if !move.Done {
			return fmt.Sprintf("%s: %d messages are left in the old broker", topic, move.Remaining), nil
		}
	}
	return "", nil
}

// destinations gives the brokers of each topic.
func (s service) destinations(ctx context.Context, migrations []api.Migration) (map[string][]string, error) {
	destinations := map[string][]string{}
	for _, migration := range migrations {
		destinations[migration.Topic] = migration.Brokers
	}
	rest, all := destinations[api.EveryTopic]
	if !all {
		return destinations, nil
	}
	delete(destinations, api.EveryTopic)
	var groups []struct {
		Topic   string
		Outside bool
	}
	if err := s.call(ctx, "/v1/queue/groups", nil, &groups); err != nil {
		return nil, err
	}
	for _, group := range groups {
		if _, named := destinations[group.Topic]; !named && !group.Outside {
			destinations[group.Topic] = rest
		}
	}
	if len(destinations) == 0 {
		return nil, errors.New("the pipeline has no topic yet")
	}
	return destinations, nil
}
