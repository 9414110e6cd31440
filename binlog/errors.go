package binlog

import (
	"errors"

	"tailrace/binlog/internal/upstream"
)

// A ProblemError is something about the server that its operator has to change.
type ProblemError struct {
	Cause, Fix string
}

func (p *ProblemError) Error() string { return (*upstream.ProblemError)(p).Error() }

// exportError makes an error that holds an *upstream.ProblemError match *ProblemError, which the internal packages
// cannot import. Each exported function that talks to MySQL passes its error through it.
func exportError(err error) error {
	problem, ok := errors.AsType[*upstream.ProblemError](err)
	if !ok {
		return err
	}
	if errors.Is(problem, err) { // nothing wraps it
		return (*ProblemError)(problem)
	}
	return &wrappedProblemError{err, (*ProblemError)(problem)}
}

// A wrappedProblemError has the text and the causes of an error, and a *ProblemError as one more cause.
type wrappedProblemError struct {
	err     error
	problem *ProblemError
}

func (w *wrappedProblemError) Error() string { return w.err.Error() }

func (w *wrappedProblemError) Unwrap() []error { return []error{w.err, w.problem} }
