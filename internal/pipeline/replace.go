package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/cause"
	"tailrace/internal/config"
	"tailrace/internal/pipeline/reload"
)

const (
	// prepareTimeout bounds the tests of a configuration, and pingTimeout the first of them.
	prepareTimeout, pingTimeout = 3 * time.Minute, 5 * time.Second
	// followRetry is the pause after the stages could not be replaced for a change in MySQL.
	followRetry = 3 * time.Second
)

// A reloadRequest asks the supervisor to run a configuration.
type reloadRequest struct {
	settings *config.Config
	outcome  chan error
}

// A supervisor runs one stageSet after another. Only its own goroutine uses its fields.
type supervisor struct {
	session *sourceSession
	set     *stageSet
	// fatal is set when no stages are left to run.
	fatal error
}

// supervise runs the stages until ctx ends or one fails. It replaces them for a reload, and when MySQL has changed what
// the rules mean.
func (s *sourceSession) supervise(ctx context.Context, first *stageSet) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests := make(chan reloadRequest)
	defer s.process.reloads.Serve(func(_ context.Context, next *config.Config) error {
		request := reloadRequest{next, make(chan error, 1)}
		select {
		case requests <- request:
			return <-request.outcome
		case <-ctx.Done():
			return ctx.Err()
		}
	})()
	v := &supervisor{session: s, set: first}
	s.launch(ctx, first)
	var retry <-chan time.Time
	for v.fatal == nil {
		select {
		case <-v.set.stopped:
			return v.set.failure
		case request := <-requests:
			request.outcome <- v.reload(ctx, request.settings)
			continue
		case <-v.set.indexes.Outdated():
			s.process.Logger.Info("a view, a table or an index that a rule uses has changed; starting again with its new definition")
		case <-v.set.grown:
			s.process.Logger.Info("a new table or database has appeared; starting again with it")
		case <-retry:
		}
		retry = nil
		err := v.follow(ctx)
		cause.Looped(ctx, "following new tables and views", err)
		if err != nil && ctx.Err() == nil {
			s.process.Logger.Warn("following a change in MySQL failed; trying again", zap.Error(err))
			retry = time.After(followRetry)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err() // a start that is called off has not failed
	}
	return v.fatal
}

// follow replaces the stages under the same configuration. A rule that is refused stalls only its own index.
func (v *supervisor) follow(ctx context.Context) error {
	next, err := v.prepare(v.set.settings)
	if err != nil {
		return err
	}
	return v.replace(ctx, next)
}

// reload replaces the stages, unless a server refuses a rule that is new or has changed.
func (v *supervisor) reload(ctx context.Context, settings *config.Config) error {
	s, earlier := v.session, v.set.settings
	next, err := v.prepare(settings)
	if err == nil {
		err = next.refusal(earlier)
	}
	if err == nil {
		err = s.share(ctx, settings)
	}
	if err != nil {
		return err
	}
	if err = v.replace(ctx, next); err != nil && v.fatal == nil {
		err = errors.Join(err, s.share(ctx, earlier))
	}
	return err
}

// share tells the standbys, if there can be any.
func (s *sourceSession) share(ctx context.Context, settings *config.Config) error {
	if settings.Queue.Kafka == nil {
		return nil
	}
	return reload.Share(ctx, s.log, settings)
}

// prepare asks the servers all that it can while the old stages still run, so that an outage, a locked table or a slow
// check delays no index. It changes nothing.
func (v *supervisor) prepare(settings *config.Config) (*blueprint, error) {
	ctx, cancel := context.WithTimeout(v.set.life, prepareTimeout)
	defer cancel()
	return v.session.prepareStages(ctx, settings, v.set)
}

// replace stops the stages and starts the next. If those cannot start, it goes back to the earlier rules.
func (v *supervisor) replace(ctx context.Context, next *blueprint) error {
	s, earlier, began := v.session, v.set, time.Now()
	s.current.Withdraw()
	earlier.source.freezeStatus()
	earlier.stop()
	<-earlier.stopped // if it has failed just now, its successor meets the same failure
	starting := s.failures.Start.Track(ctx)
	set, failure := s.openStages(starting, next, earlier)
	if failure != nil && ctx.Err() == nil {
		s.process.Logger.Error("the new stages cannot start; going back to the earlier rules", zap.Error(failure))
		set, v.fatal = s.openStages(starting, &blueprint{settings: earlier.settings, rules: earlier.rules, tenants: earlier.tenants}, earlier)
	} else if failure != nil {
		v.fatal = failure
	}
	if v.fatal != nil {
		return v.fatal
	}
	v.set = set
	s.launch(ctx, set)
	s.process.Logger.Info("replaced the stages", zap.Duration("took", time.Since(began)))
	if err := set.indexes.ReleaseRemoved(set.life); err != nil {
		s.process.Logger.Warn("a removed index could not be forgotten; the next reload or start tries again", zap.Error(err))
	}
	close(set.released)
	if failure != nil {
		return fmt.Errorf("starting the stages: %w", failure)
	}
	return nil
}
