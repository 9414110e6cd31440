// Package topics frees the topics that no index uses any more, after an index was removed or its rule changed.
package topics

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/stored"
	"tailrace/queue"
)

const (
	// readersPrefix is followed by a topic, and holds the names of the indexes that last used it. The key outlives the
	// topic, so that a consumer which comes later can be told where those indexes went.
	readersPrefix = "readers/"
	// ownGroups starts the name of each group of the source and of the indexes.
	ownGroups = "tailrace."
)

// A Usage has the sorted names of the indexes that use each topic.
type Usage map[string][]string

// Stored gives the usage of the indexes as they are stored now.
func Stored(ctx context.Context, log queue.Queue) (Usage, error) {
	return indexer.StoredTopics(ctx, log)
}

// Needs reports whether an index that is still configured uses a topic, or has it as its work topic.
func (u Usage) Needs(settings *config.Config, topic string) bool {
	isConfigured := func(name string) bool {
		return settings.Discover != nil || slices.ContainsFunc(settings.Indexes, func(rule config.Index) bool { return rule.Name == name || rule.IsTemplate() })
	}
	for used, indexes := range u {
		if (topic == used || topic == binlog.WorkTopic(used)) && slices.ContainsFunc(indexes, isConfigured) {
			return true
		}
	}
	return false
}

// RetireUnused retires each topic that indexes have used and use no longer. Call it once the indexes of this run are
// stored. before is the usage from before that, which covers a last run that recorded none. A topic that the source still writes stays.
func RetireUnused(ctx context.Context, log *queue.Router, before Usage, isWritten func(topic string) bool, logger *zap.Logger) error {
	now, err := Stored(ctx, log)
	if err != nil {
		return err
	}
	all, err := record(ctx, log, before, now)
	if err != nil {
		return err
	}
	isOwn := func(group string) bool { return strings.HasPrefix(group, ownGroups) }
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		if now[topic] != nil || isWritten(topic) {
			continue
		}
		reason := now.describeSuccessors(all[topic])
		for _, each := range []string{topic, binlog.WorkTopic(topic)} {
			freed, err := log.Retire(ctx, each, reason, isOwn)
			if err != nil {
				return err
			}
			if !freed {
				logger.Warn("a topic gets no more changes, but is kept because another program's group reads it",
					zap.String("topic", each), zap.String("reason", reason))
			}
		}
	}
	return nil
}

// record stores the usage, and gives it together with that of all earlier runs.
func record(ctx context.Context, log queue.Queue, before, now Usage) (Usage, error) {
	recorded, err := stored.Load[[]string](ctx, log, readersPrefix)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(recorded)
	maps.Copy(all, before)
	maps.Copy(all, now)
	var batch queue.Batch
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		if !slices.Equal(all[topic], recorded[topic]) {
			batch.Put(readersPrefix+topic, stored.Encode(all[topic]))
		}
	}
	if maps.EqualFunc(all, recorded, slices.Equal) {
		return all, nil
	}
	return all, log.Append(ctx, &batch)
}

// describeSuccessors says which topics these indexes use now.
func (u Usage) describeSuccessors(indexes []string) string {
	var sentences []string
	for _, topic := range slices.Sorted(maps.Keys(u)) {
		for _, index := range indexes {
			if slices.Contains(u[topic], index) {
				sentences = append(sentences, fmt.Sprintf("the index %s now uses the topic %s", index, topic))
			}
		}
	}
	if len(sentences) == 0 {
		return "no index uses it since the removal of " + strings.Join(indexes, ", ")
	}
	return strings.Join(sentences, ", and ")
}
