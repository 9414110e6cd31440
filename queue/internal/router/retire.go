package router

import (
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"

	"tailrace/queue/internal/record"
)

// Retire frees a topic that gets no more messages, and reports whether it could. It cannot while the topic has a group
// for which isOwn is false, even an expired one. It deletes the topic with its groups, and forgets where the topic was,
// which closes a cluster that has no other topic.
func (r *Router) Retire(ctx context.Context, topic string, isOwn func(group string) bool) (freed bool, err error) {
	unlock, err := r.lockAll(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	table := r.Table()
	groups := map[Backend][]Group{}
	for _, backend := range append(table.holders(topic), r.primary) {
		all, err := backend.Groups(ctx)
		groups[backend] = slices.DeleteFunc(all, func(g Group) bool { return g.Topic != topic })
		if err != nil || slices.ContainsFunc(groups[backend], func(g Group) bool { return !isOwn(g.Name) }) {
			return false, err
		}
	}
	for backend, own := range groups {
		for _, g := range own {
			if err := backend.DeleteGroup(ctx, g.Name); err != nil {
				return false, err
			}
		}
		if err := free(ctx, backend, topic, r.logger); err != nil {
			return false, err
		}
	}
	if _, placed := table.placements[topic]; !placed {
		return true, nil
	}
	if err := r.deletePlacements(ctx, topic); err != nil {
		return false, err
	}
	placements := maps.Clone(table.placements)
	delete(placements, topic)
	r.directory.publish(placements, nil)
	return true, nil
}

// free deletes one broker's copy of a topic. A copy that stays in Kafka harms nothing, so that is only a warning.
func free(ctx context.Context, backend Backend, topic string, logger *zap.Logger) error {
	err := backend.FreeTopic(ctx, topic)
	if err == nil || backend.ClusterID() == "" || ctx.Err() != nil {
		return err
	}
	logger.Warn("a topic that gets no more messages is left in Kafka; delete it with Kafka's own tools once nothing needs it", zap.Error(err))
	return nil
}

// lockAll holds off moves, appends and new groups. A cluster can then be closed without a batch being under way to it.
func (r *Router) lockAll(ctx context.Context) (unlock func(), err error) {
	if err := r.directory.changing.Lock(ctx); err != nil {
		return nil, err
	}
	if err := r.appender.appending.Lock(ctx); err != nil {
		r.directory.changing.Unlock()
		return nil, err
	}
	if err := r.directory.catalog.Lock(ctx); err != nil {
		r.appender.appending.Unlock()
		r.directory.changing.Unlock()
		return nil, err
	}
	return func() {
		r.directory.catalog.Unlock()
		r.appender.appending.Unlock()
		r.directory.changing.Unlock()
	}, nil
}

// AbandonClusters forgets the topics in remote clusters without connecting to them, if none of those topics is in use.
// It reports whether it did. It is for a source whose Recover has failed.
//
// It is all or nothing, because one cluster may hold another's part of the last batch. If the primary broker lacks its
// own part, it also lacks that batch's position, so the source appends the changes again.
func (r *Router) AbandonClusters(ctx context.Context, inUse func(topic string) bool) (abandoned bool, err error) {
	if err := r.directory.changing.Lock(ctx); err != nil {
		return false, err
	}
	defer r.directory.changing.Unlock()
	placements, err := readPlacements(ctx, r.primary)
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(placements, func(_ string, p placement) bool { return p.Now.Cluster == "" && p.reading() == "" })
	topics := slices.Sorted(maps.Keys(placements))
	if len(topics) == 0 || slices.ContainsFunc(topics, inUse) {
		return false, nil
	}
	r.logger.Warn("giving up on Kafka, since no index uses the topics that were moved there", zap.Strings("topics", topics))
	return true, r.deletePlacements(ctx, topics...)
}

func (r *Router) deletePlacements(ctx context.Context, topics ...string) error {
	var batch record.Batch
	for _, topic := range topics {
		batch.Change(record.KindDelete, placementPrefix+topic, nil)
	}
	return r.appender.storeState(ctx, &batch)
}
