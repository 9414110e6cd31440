package setup

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/precondition"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
	"tailrace/internal/sqlplan"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// ReadFacts reads what the preconditions need, for a process that does not follow these tables yet.
func ReadFacts(ctx context.Context, conn upstream.Conn, patterns []schema.Name) (*precondition.Facts, error) {
	server, err := conn.Describe(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := conn.Facts(ctx, server)
	if err != nil {
		return nil, err
	}
	facts.TakesWrites = facts.LastTransactionIsOwn
	if facts.HasFilters() {
		facts.Tables, err = withParents(ctx, conn, patterns)
	}
	return facts, err
}

// withParents adds to tables and patterns the tables that match, those behind views, and all whose changes cascade into them.
func withParents(ctx context.Context, conn upstream.Conn, patterns []schema.Name) ([]schema.Name, error) {
	var names []schema.Name
	for _, pattern := range patterns {
		names = lists.Union(names, []schema.Name{plan.Fold(conn.Server(), pattern)})
	}
	for i := 0; i < len(names); i++ {
		if names[i].IsPattern() {
			matching, err := conn.Expand(ctx, names[i])
			if err != nil {
				return nil, err
			}
			names = lists.Union(names, matching)
			continue
		}
		table, err := conn.Load(ctx, names[i])
		if err != nil && wire.ErrorCode(err) == 0 { // the table's rule explains an error that the server sends
			return nil, err
		}
		names = lists.Union(names, plan.CascadingParents(table))
		for _, behind := range sqlplan.TablesBehind(table) {
			names = lists.Union(names, []schema.Name{plan.Fold(conn.Server(), behind)})
		}
	}
	return names, nil
}

// Await waits until the server answers, and refuses with an *upstream.ProblemError one from which these tables and
// patterns cannot be followed.
func Await(ctx context.Context, db upstream.Server, names []schema.Name, logger *zap.Logger) error {
	_, err := awaitPreconditions(ctx, db, names, "", logger)
	return err
}

// Require is Await with stored state, which it only reads.
func Require(ctx context.Context, db upstream.Server, log queue.Queue, names []schema.Name, logger *zap.Logger) error {
	state, err := loadSetup(ctx, log)
	if err == nil {
		_, err = awaitPreconditions(ctx, db, names, state.Promoted, logger)
	}
	return err
}

// AwaitAndRecord is Await with stored state. If changes bypass the binlog, it stores that, for the next Monitor.
func AwaitAndRecord(ctx context.Context, db upstream.Server, log queue.Queue, names []schema.Name, logger *zap.Logger) error {
	state, err := loadSetup(ctx, log)
	if err != nil {
		return err
	}
	problems, refused := awaitPreconditions(ctx, db, names, state.Promoted, logger)
	state.Compare = HiddenReason(problems)
	if state.Compare == "" {
		return refused
	}
	if err := stored.Put(ctx, log, setupKey, state); err != nil {
		return errors.Join(refused, err)
	}
	return errors.Join(refused, log.Commit(ctx))
}

// awaitPreconditions returns all that fail, and as its error the first that only an operator can put right.
// promoted is the id of a server that is known to be a replica no longer.
func awaitPreconditions(ctx context.Context, db upstream.Server, names []schema.Name, promoted string, logger *zap.Logger) ([]precondition.Problem, error) {
	var facts *precondition.Facts
	read := func() error {
		return db.With(ctx, func(conn upstream.Conn) (err error) {
			facts, err = ReadFacts(ctx, conn, names)
			return err
		})
	}
	needsOperator := func(err error) bool {
		_, ok := errors.AsType[*upstream.ProblemError](err)
		return ok
	}
	err := pace.RetryUnlessFinal(ctx, read, needsOperator, func(err error) { logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err != nil {
		return nil, err
	}
	facts.TakesWrites = facts.TakesWrites || promoted == facts.Server.ID
	problems := facts.Problems()
	for _, problem := range problems {
		if !problem.MayPass {
			return problems, upstream.Refusal(problem)
		}
	}
	if facts.Head.Filtered() || facts.Receiving() { // on any other server there is nothing to warn of yet
		for _, warning := range facts.Warnings() {
			logger.Warn(upstream.Refusal(warning).Error())
		}
	}
	return problems, nil
}
