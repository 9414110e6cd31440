// Package plan implements the command plan. The running process only tells what it has stored. The command reads the
// file, and asks MySQL and the engine by itself, so the file and its secrets stay where they are.
package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/forecast"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/stages"
	"tailrace/internal/pipeline/tenants"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// Path is the route that answers with a Baseline.
const Path = "/v1/plan/baseline"

// A Baseline is what a running process has, for a configuration to be compared with. It holds no secret.
type Baseline struct {
	Indexes  indexer.StoredIndexes `json:"indexes"`
	Settings config.Fixed          `json:"settings"`
	// Pending describes the first unfinished job of each live index that has one.
	Pending map[string]string `json:"pending,omitempty"`
}

// Handler serves the Baseline of a process with these settings.
func Handler(log queue.Queue, current *stages.Current, settings config.Fixed) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		indexes, err := indexer.LoadStoredIndexes(r.Context(), log)
		var reply any = Baseline{Indexes: indexes, Settings: settings, Pending: pendingJobs(current.Last())}
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			reply = map[string]string{"error": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(reply) // the caller may have left
	})
}

// pendingJobs leaves out a reindex, which the stored entries show. running may be nil.
func pendingJobs(running *stages.Running) map[string]string {
	pending := map[string]string{}
	if running == nil {
		return pending
	}
	for _, status := range running.Indexes.Status() {
		if at := slices.IndexFunc(status.Jobs, func(job change.Job) bool { return !job.Next && job.Kind != "verify" }); at >= 0 {
			pending[status.Name] = fmt.Sprintf("a %s has yet to finish (%s)", status.Jobs[at].Kind, status.Jobs[at].Reason)
		}
	}
	return pending
}

// Make says what the settings would do, and changes nothing. running is nil if no process could be asked.
func Make(ctx context.Context, settings *config.Config, running *Baseline) (plan forecast.Plan, err error) {
	plan.Restart, plan.Running = []string{}, running != nil
	var state indexer.StoredIndexes
	switch {
	case running != nil:
		state = running.Indexes
		restart, err := running.Settings.NeedRestart(settings)
		if err != nil {
			return plan, err
		}
		plan.Restart = append(plan.Restart, restart...)
	case hasNoState(settings):
		state = indexer.StoredIndexes{}
		plan.Note = fmt.Sprintf("There is no stored state in %s either, so this is what a first start would do.", settings.DataDir)
	default:
		plan.Note = "The file is compared with what each index records of its rule. That does not show an index that was taken out of the file, " +
			"an unfinished copy, or a setting that needs a restart."
	}
	plan.Indexes, err = steps(ctx, settings, state)
	for i, step := range plan.Indexes {
		goesOn := !step.Problem && (step.Action == forecast.None || step.Action == forecast.Settings)
		if goesOn && running != nil && running.Pending[step.Index] != "" {
			plan.Indexes[i].Reason += "; " + running.Pending[step.Index]
		}
	}
	return plan, err
}

func hasNoState(settings *config.Config) bool {
	files, err := os.ReadDir(settings.DataDir)
	return settings.Queue.Kafka == nil && (errors.Is(err, fs.ErrNotExist) || err == nil && len(files) == 0)
}

func withTenants(ctx context.Context, settings *config.Config, db *binlog.Database, state indexer.StoredIndexes) ([]config.Index, error) {
	previous, err := state.Rules()
	if err != nil {
		return nil, err
	}
	found, err := tenants.Find(ctx, settings, db, previous)
	if err != nil {
		return nil, err
	}
	return found.Rules(settings.Indexes), nil
}

func steps(ctx context.Context, settings *config.Config, state indexer.StoredIndexes) ([]forecast.Step, error) {
	search, err := indexer.Connect(ctx, settings.Target)
	if err != nil {
		return nil, err
	}
	defer search.Close()
	db := binlog.Connect(settings.Source)
	defer db.Close()
	if err := db.Ping(ctx); err != nil { // what follows would wait for the server, as a start does
		return nil, err
	}
	rules, err := discovery.RulesAtStart(ctx, settings, db, state.Rules, zap.NewNop())
	if err != nil {
		return nil, err
	}
	if tenants.HasTemplates(settings) {
		if rules, err = withTenants(ctx, settings, db, state); err != nil {
			return nil, err
		}
	}
	all, err := indexer.Plan(ctx, rules, state, db, search)
	if err != nil {
		return nil, err
	}
	return all, countRows(ctx, db, all)
}

// MySQL counts at most this many rows for one index, and for a whole plan. Beyond that, its estimates are used.
const countedForIndex, countedForPlan = 100_000, 1_000_000

func countRows(ctx context.Context, db *binlog.Database, all []forecast.Step) (err error) {
	rows, left := map[schema.Name]int64{}, int64(countedForPlan)
	for i, step := range all {
		if !step.Action.Reads() {
			continue
		}
		if _, known := rows[step.Table]; !known {
			if rows[step.Table], err = db.CountRows(ctx, step.Table, min(left, countedForIndex)); err != nil {
				return err
			}
			left -= min(rows[step.Table], countedForIndex)
		}
		all[i].Rows = rows[step.Table]
	}
	return nil
}
