package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/lagmon"
)

const (
	progressEvery     = 250 * time.Millisecond
	maxOperationBytes = 4 << 10
	maxIDBytes        = 64
)

// An Operation asks for long work on an index.
type Operation struct {
	Index        string `json:"index"`
	AllowDeletes bool   `json:"allow_deletes,omitempty"`
	TakeOver     bool   `json:"take_over,omitempty"`
	Rollback     bool   `json:"rollback,omitempty"`
	Prune        bool   `json:"prune,omitempty"`
	Repair       bool   `json:"repair,omitempty"`
	Rate         int    `json:"rate,omitempty"`
	// ID makes a request safe to repeat: one that has been taken before is only followed to its end.
	ID string `json:"id,omitempty"`
}

// Validate checks a request for the operation of that name.
func (o *Operation) Validate(name string) error {
	switch {
	case o.Index == "" && name != "verify":
		return errors.New("name the index")
	case len(o.ID) > maxIDBytes:
		return fmt.Errorf("the id may have at most %d bytes", maxIDBytes)
	case o.Rate < 0:
		return errors.New("the rate cannot be below 0")
	case o.Rollback && o.Prune, o.AllowDeletes && (o.Rollback || o.Prune):
		return errors.New("give only one of rollback, prune and allow-deletes")
	case name != "reindex" && (o.Rollback || o.Prune):
		return errors.New("rollback and prune belong to reindex")
	case name != "resync" && o.TakeOver:
		return errors.New("take-over belongs to resync")
	case name != "verify" && (o.Repair || o.Rate > 0):
		return errors.New("repair and rate belong to verify")
	case name == "verify" && o.AllowDeletes:
		return errors.New("allow-deletes belongs to resync and reindex")
	}
	return nil
}

// An Update is one line of an operation's answer. The last for each index has an Outcome, and the very last is Finished.
type Update struct {
	Index    string   `json:"index"`
	Done     int64    `json:"done"`
	Total    int64    `json:"total"`
	Problem  string   `json:"problem,omitempty"`
	Outcome  *Outcome `json:"outcome,omitempty"`
	Finished bool     `json:"finished,omitempty"`
	// Phase names the step that Done and Total belong to. Ahead estimates the rows of the phases that follow it.
	Phase string `json:"phase,omitempty"`
	Ahead int64  `json:"ahead,omitempty"`
}

// An Outcome is how an operation ended for one index.
type Outcome struct {
	Index string `json:"index"`
	// Live is the index that the name stands for. Previous ones are kept as a way back until they are Deleted.
	Live         string   `json:"live"`
	Previous     []string `json:"previous,omitempty"`
	Deleted      []string `json:"deleted,omitempty"`
	Parked       int      `json:"parked"`
	HeldRemovals int      `json:"held_removals"`
	*change.Report
}

type operator func(ctx context.Context, keeper *indexer.Keeper, request Operation, tell func(Update)) error

// operation answers with a line of JSON for each update. A copy goes on if the caller leaves.
func (p *pipeline) operation(operate operator) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		out, begun := json.NewEncoder(w), false
		fail := func(status int, err error) {
			if !begun {
				w.WriteHeader(status)
			}
			_ = out.Encode(map[string]string{"error": err.Error()}) // the caller may have left
		}
		var request Operation
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOperationBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			fail(http.StatusBadRequest, fmt.Errorf(`the body must be JSON such as {"index": "products"}: %w`, err))
			return
		}
		if err := request.Validate(path.Base(r.URL.Path)); err != nil {
			fail(http.StatusBadRequest, err)
			return
		}
		stages, err := (*watched)(p).stages()
		if err != nil {
			fail(http.StatusServiceUnavailable, err)
			return
		}
		var toldAt time.Time
		err = operate(r.Context(), stages.keeper, request, func(update Update) {
			if update.Outcome != nil || time.Since(toldAt) >= progressEvery {
				begun, toldAt = true, time.Now()
				_ = out.Encode(update)
				_ = http.NewResponseController(w).Flush()
			}
		})
		switch {
		case err == nil:
			_ = out.Encode(map[string]bool{"finished": true})
		case r.Context().Err() != nil: // the process is stopping, and the caller should ask the next one
			panic(http.ErrAbortHandler)
		case errors.Is(err, indexer.ErrUnknownIndex):
			fail(http.StatusNotFound, err)
		case errors.Is(err, indexer.ErrRefused):
			fail(http.StatusConflict, err)
		default:
			fail(http.StatusInternalServerError, err)
		}
	})
}

func (p *pipeline) resync(ctx context.Context, keeper *indexer.Keeper, request Operation, tell func(Update)) error {
	begin := keeper.Resync
	if request.TakeOver {
		begin = keeper.TakeOver
	}
	err := begin(ctx, request.Index, request.ID, request.AllowDeletes)
	if err == nil {
		err = p.awaitJobs(ctx, keeper, request.Index, tell)
	}
	if err == nil {
		tell(outcomeOf(keeper, request.Index))
	}
	return err
}

func (p *pipeline) reindex(ctx context.Context, keeper *indexer.Keeper, request Operation, tell func(Update)) (err error) {
	var deleted []string
	var replaced string
	switch {
	case request.Prune:
		deleted, err = keeper.Prune(ctx, request.Index)
	case request.Rollback:
		replaced, err = keeper.Rollback(ctx, request.Index, request.ID)
	default:
		replaced, err = keeper.Reindex(ctx, request.Index, request.ID, request.AllowDeletes)
	}
	if err == nil && replaced != "" {
		err = p.awaitJobs(ctx, keeper, request.Index, tell)
	}
	if err != nil {
		return err
	}
	update := outcomeOf(keeper, request.Index)
	if update.Outcome.Live == replaced && update.Outcome.HeldRemovals == 0 {
		return fmt.Errorf("the new index was given up, and %s stands for %s as before", request.Index, replaced)
	}
	update.Outcome.Deleted = deleted
	tell(update)
	return nil
}

func outcomeOf(keeper *indexer.Keeper, name string) Update {
	status := keeper.StatusOf(name)
	return Update{Index: name, Outcome: &Outcome{Index: name, Live: status.Live, Previous: status.Previous, Parked: status.Parked, HeldRemovals: status.Held}}
}

// awaitJobs follows an index until it is owed nothing from before the call.
func (p *pipeline) awaitJobs(ctx context.Context, keeper *indexer.Keeper, name string, tell func(Update)) error {
	asked := time.Now()
	err := pace.Poll(ctx, func() (bool, error) {
		jobs := p.jobsOf(new(keeper.StatusOf(name)))
		at := slices.IndexFunc(jobs, func(job lagmon.Job) bool {
			return job.Since.Before(asked) || job.Kind == "copy" || job.Kind == "reindex"
		})
		if at >= 0 {
			job := jobs[at]
			tell(Update{Index: name, Phase: job.Phase, Done: job.Done, Total: job.Total, Ahead: job.Ahead, Problem: job.Problem})
		}
		return at < 0, nil
	})
	if err == nil {
		_, err = keeper.Refresh(ctx, []string{name}, true)
	}
	return err
}

func verify(ctx context.Context, keeper *indexer.Keeper, request Operation, tell func(Update)) error {
	names := []string{request.Index}
	if request.Index == "" {
		names = keeper.Names()
	}
	for _, name := range names {
		report, err := keeper.Verify(ctx, name, change.Verification{Repair: request.Repair, Rate: request.Rate, Progress: func(done, total int64) {
			tell(Update{Index: name, Done: done, Total: total})
		}})
		if err != nil {
			return err
		}
		update := outcomeOf(keeper, name)
		update.Done, update.Total, update.Outcome.Report = report.Checked, report.Checked, &report
		tell(update)
	}
	return nil
}

func (p *pipeline) verifyOnSchedule(ctx context.Context, keeper *indexer.Keeper) error {
	schedule := p.Config.Verify
	for schedule.Every > 0 {
		if err := pace.Sleep(ctx, schedule.Every); err != nil {
			return err
		}
		for _, name := range keeper.Names() {
			report, err := keeper.Verify(ctx, name, change.Verification{Repair: schedule.Repair, Rate: schedule.Rate})
			if err != nil && ctx.Err() == nil {
				p.Logger.Warn("the scheduled verify failed", zap.String("index", name), zap.Error(err))
			} else if report.Missing+report.Stale+report.Extra > 0 {
				p.Logger.Warn("the scheduled verify found drift", zap.String("index", name), zap.Int("missing", report.Missing),
					zap.Int("stale", report.Stale), zap.Int("extra", report.Extra), zap.Int("repaired", report.Repaired))
			}
		}
	}
	return nil
}
