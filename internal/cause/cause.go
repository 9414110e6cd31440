// Package cause records what a piece of work waits for and why it fails, so that the monitor can name the party that
// is responsible for a delay instead of the place where the work is queued.
package cause

import (
	"errors"
	"strings"
)

// A Party is something that work can wait for.
type Party string

// The parties. The empty one stands for none.
const (
	MySQL  Party = "mysql"
	Engine Party = "engine"
	// Queue is the later stages: the work goes on once the records that are queued for its index have been written.
	Queue Party = "queue"
)

type partyError struct {
	error
	party Party
}

func (e partyError) Unwrap() error { return e.error }
func (e partyError) Party() Party  { return e.party }

// From marks an error as coming from a party, and keeps its text. Nil stays nil.
func From(party Party, err error) error {
	if err == nil {
		return nil
	}
	return partyError{err, party}
}

// PartyOf gives the party that an error came from, or "" if that is not known.
func PartyOf(err error) Party {
	var marked interface{ Party() Party }
	if errors.As(err, &marked) {
		return marked.Party()
	}
	return ""
}

// FixPrefix stands between the cause and the fix in an error's text.
const FixPrefix = ". To fix it: "

// Explain words an error for an operator, and gives "" for nil. If the text names no fix, it adds that of the first
// error in the chain that has a method Fix.
func Explain(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if PartyOf(err) == MySQL && !strings.Contains(text, "MySQL") {
		text = "MySQL: " + text
	}
	var fixable interface{ Fix() string }
	if strings.Contains(text, FixPrefix) || !errors.As(err, &fixable) || fixable.Fix() == "" {
		return text
	}
	return strings.TrimSuffix(text, ".") + FixPrefix + fixable.Fix()
}
