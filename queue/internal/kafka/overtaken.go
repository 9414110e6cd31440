package kafka

import (
	"context"
	"crypto/rand"
	"strings"
	"time"
)

// Each note has a key of its own, so that dropping one cannot drop a later one.
func overtaken(topic string, since time.Time) change {
	return change{overtakenPrefix + topic + "/" + rand.Text()[:8], since}
}

// MarkOvertaken notes that a topic has lost messages which a group had not finished, none of them older than since.
func (a *Appender) MarkOvertaken(ctx context.Context, topic string, since time.Time) error {
	return a.change(ctx, overtaken(topic, since))
}

// Heal calls heal for each note of an overtaken topic, and then drops the note.
func (a *Appender) Heal(ctx context.Context, heal func(topic string, since time.Time) error) error {
	var notes []change
	for key := range a.cluster.state.view().Under(overtakenPrefix) {
		var since time.Time
		a.cluster.state.get(key, &since)
		topic, _, _ := strings.Cut(key[len(overtakenPrefix):], "/")
		if err := heal(topic, since); err != nil {
			return err
		}
		notes = append(notes, change{key: key})
	}
	return a.change(ctx, notes...)
}

func (c *Cluster) isOvertaken(topic string) bool {
	if c.state.values.Count(overtakenPrefix) == 0 {
		return false
	}
	for range c.state.view().Under(overtakenPrefix + topic + "/") {
		return true
	}
	return false
}
