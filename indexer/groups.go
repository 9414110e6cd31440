package indexer

import (
	"context"

	"tailrace/internal/change"
)

// Groups gives the topic of each group through which an index is fed. With written, it leaves out those of indexes that
// are still to be prepared.
func (k *Keeper) Groups(written bool) map[string]string {
	topics := map[string]string{}
	for _, x := range k.indexes {
		for _, t := range x.entry.Load().fed() {
			if t.Identity != "" || !written {
				topics[t.Group] = t.Topic
			}
		}
	}
	return topics
}

// MakeUp has each index copied again whose messages have been lost, as the function tells by its group and its topic.
// A copy that is under way starts again, so this covers all that was lost before the call.
func (k *Keeper) MakeUp(ctx context.Context, lost func(group, topic string) bool) error {
	request := change.Request{Reason: "its consumer group was deleted or reset", Stale: true, Logged: true}
	for _, x := range k.indexes {
		for _, t := range x.entry.Load().fed() {
			if !lost(t.Group, t.Topic) {
				continue
			}
			if err := k.source.Resync(ctx, t.Name, request); err != nil {
				return err
			}
		}
	}
	return k.options.Log.Commit(ctx)
}
