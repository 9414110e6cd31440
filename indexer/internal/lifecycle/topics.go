package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// Topics says what the source has to send. Indexes with the same keys share a topic, which carries what any of them uses.
func (m *Manager) Topics() (specs []change.TopicSpec, err error) {
	position := map[string]int{}
	for _, x := range m.indexes {
		for _, p := range x.Entry().Active() {
			layout, err := document.NewLayout(p.Rule)
			if err != nil {
				return nil, err
			}
			spec := layout.Spec()
			at, shared := position[spec.Topic]
			if !shared {
				position[spec.Topic], specs = len(specs), append(specs, spec)
				continue
			}
			for i, input := range spec.Inputs {
				merged := &specs[at].Inputs[i]
				others := merged.Uses
				merged.Uses = func(column string) bool { return input.Uses(column) || others(column) }
				merged.Decides = slices.Concat(merged.Decides, input.Decides)
			}
		}
	}
	return specs, nil
}

// Claims returns the names of the MySQL locks that keep two processes from writing the same index. There are two kinds:
// the engine's address with the configured name, and, since an engine may have several addresses, the names that
// Tailrace generated. A pipeline on another database has other claims, and then the owner stamp of each index decides.
func (m *Manager) Claims(address string) (claims []string) {
	for _, x := range m.indexes {
		claims = append(claims, claimOnName(x.layout.Rule, address))
		if live := x.Entry().Live; live.Owned {
			claims = append(claims, fmt.Sprintf("the index %q (%s) for the database %q", x.name, live.Name, x.layout.Rule.Database))
		}
	}
	return claims
}

func claimOnName(rule config.Index, address string) string {
	database, _ := schema.OneDatabase(rule.Database)
	return fmt.Sprintf("the index %q at %s for the database %q", rule.Name, address, database)
}

// Groups gives the topic of each group through which an index is written. With written, it leaves out those of indexes that
// are still to be prepared.
func (m *Manager) Groups(written bool) map[string]string {
	topics := map[string]string{}
	for _, x := range m.indexes {
		for _, p := range x.Entry().Active() {
			if p.Identity != "" || !written {
				topics[p.Group] = p.Topic
			}
		}
	}
	return topics
}

// MakeUp schedules a copy of each index for whose group and topic lost returns true. A copy that is under way starts
// again, so this makes up for all messages that were lost before the call.
func (m *Manager) MakeUp(ctx context.Context, lost func(group, topic string) bool) error {
	request := change.Request{Reason: "its consumer group was deleted or reset", Stale: true, Logged: true}
	for _, x := range m.indexes {
		for _, p := range x.Entry().Active() {
			if !lost(p.Group, p.Topic) {
				continue
			}
			if err := m.deps.source.Resync(ctx, p.Name, request); err != nil {
				return err
			}
		}
	}
	return m.deps.log.Commit(ctx)
}
