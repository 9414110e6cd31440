package indexer

import (
	"cmp"
	"context"

	"tailrace/queue"
)

// obstacle says why nothing may be written to the target, or is empty. A full copy is pending for as long as there is one.
func (t *target) obstacle() string { return cmp.Or(t.OwnedElsewhere, t.Rerouted, t.Blocked) }

// discard lets a job's messages go unwritten, so that a blocked index neither fills the log nor holds up other indexes
// of its topic. The pending copy makes up for them.
//
// That copy starts once the block is lifted, and this writer may not have been replaced by then. So the stored entry
// decides, as read after the messages arrived: the copy's first row follows the lifting in the log.
func (j *job) discard(ctx context.Context) error {
	return j.persist(ctx, func() error {
		entries, _, err := j.all.entries.load(ctx)
		if err != nil {
			return err
		}
		if e := entries[j.target.Rule.Name]; e != nil {
			if t := e.find(j.target.Name); t != nil && t.obstacle() != "" {
				return nil
			}
		}
		return queue.ErrLeaseLost // the messages go back, for the writer that replaces this one
	})
}
