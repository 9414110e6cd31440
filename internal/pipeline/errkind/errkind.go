// Package errkind classifies an error for its caller without changing what the user reads.
package errkind

// Mark returns an error with the text of err, for which errors.Is reports kind.
func Mark(err, kind error) error { return markedError{err, kind} }

type markedError struct {
	error
	kind error
}

func (m markedError) Is(target error) bool { return target == m.kind }
