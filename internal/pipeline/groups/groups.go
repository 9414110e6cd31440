// Package groups protects the pipeline's own consumer groups. A group that is made again starts at its topic's end, so
// the changes that the old one had not finished would be lost without a trace. Wherever such a group can vanish or skip
// ahead, its indexes are therefore copied again.
package groups

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/queue"
)

// maxResetBytes limits how much of a request to reset a group is read.
const maxResetBytes = 4 << 10

// A Queue is where the groups are.
type Queue interface {
	Offsets(ctx context.Context, group, topic string) ([]queue.Offsets, error)
	EnsureTopic(ctx context.Context, topic string, queues int) error
	EnsureGroup(ctx context.Context, group, topic string) error
}

// A Guard schedules a copy of each index whose consumer group is lost.
type Guard struct {
	current *stages.Current
	log     Queue
	logger  *zap.Logger
}

// NewGuard makes a Guard.
func NewGuard(current *stages.Current, log Queue, logger *zap.Logger) *Guard {
	return &Guard{current: current, log: log, logger: logger}
}

// Recopy warns of the groups that Missing found, and schedules copies of their indexes.
func (g *Guard) Recopy(ctx context.Context, indexes stages.IndexManager, lost []lagmon.Lane) error {
	g.warnOfLost(lost)
	return recopyLanes(ctx, indexes, lost)
}

// Missing lists the pipeline's groups that were removed from the data directory while Tailrace was stopped.
// Call it before the stages create their groups again.
func (g *Guard) Missing(ctx context.Context, topicByGroup map[string]string) []lagmon.Lane {
	return slices.DeleteFunc(ownLanes(topicByGroup), func(lane lagmon.Lane) bool {
		_, err := g.log.Offsets(ctx, lane.Group, lane.Topic)
		return !errors.Is(err, queue.ErrNotFound)
	})
}

// Wrap lets the queue's API delete or reset the pipeline's own groups and topics, and copies again what that loses.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits := lanesLostBy(r)
		if hits == nil {
			next.ServeHTTP(w, r)
			return
		}
		refuse := func(err error) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()}) // the caller may have left
		}
		held, running, release, err := g.current.Hold(r.Context())
		if err != nil { // it is not known yet which groups are the pipeline's
			refuse(err)
			return
		}
		defer release()
		lanes := slices.DeleteFunc(ownLanes(running.Indexes.Groups(false)), func(lane lagmon.Lane) bool { return !hits(lane) })
		// The copy is scheduled first. Otherwise a crash right after the delete would lose changes for good, and a call
		// of wait in between would find nothing pending and succeed.
		if err := recopyLanes(held, running.Indexes, lanes); err != nil {
			refuse(err)
			return
		}
		next.ServeHTTP(w, r)
		g.warnOfLost(lanes)
		if err := g.restoreLanes(context.WithoutCancel(r.Context()), running.Indexes, lanes); err != nil {
			g.logger.Error("a group of the pipeline could not be made again; restart Tailrace", zap.Error(err))
		}
	})
}

// ownLanes adds to the indexes' groups, which are given with their topics, those of the source.
func ownLanes(topicByGroup map[string]string) (lanes []lagmon.Lane) {
	for group, topic := range topicByGroup {
		lanes = append(lanes, lagmon.Lane{Group: group, Topic: topic}, lagmon.Lane{Group: binlog.WorkGroup(topic), Topic: binlog.WorkTopic(topic)})
	}
	return lanes
}

// recopyLanes schedules a copy of each index that one of these groups writes.
func recopyLanes(ctx context.Context, indexes stages.IndexManager, lanes []lagmon.Lane) error {
	if len(lanes) == 0 {
		return nil
	}
	return indexes.MakeUp(ctx, func(group, topic string) bool {
		return slices.ContainsFunc(ownLanes(map[string]string{group: topic}), func(lane lagmon.Lane) bool { return slices.Contains(lanes, lane) })
	})
}

func (g *Guard) warnOfLost(lanes []lagmon.Lane) {
	for _, lane := range lanes {
		g.logger.Warn("a consumer group of the pipeline was deleted or reset, so changes may be lost; copying its indexes again",
			zap.String("group", lane.Group), zap.String("topic", lane.Topic))
	}
}

func (g *Guard) restoreLanes(ctx context.Context, indexes stages.IndexManager, lanes []lagmon.Lane) error {
	for _, lane := range lanes {
		if err := g.log.EnsureTopic(ctx, lane.Topic, 0); err != nil {
			return err
		}
		if err := g.log.EnsureGroup(ctx, lane.Group, lane.Topic); err != nil {
			return err
		}
	}
	return recopyLanes(ctx, indexes, lanes)
}

// lanesLostBy selects the lanes that a request deletes or resets. It gives nil for any other request.
func lanesLostBy(r *http.Request) (hits func(lagmon.Lane) bool) {
	switch r.Method + " " + r.URL.Path {
	case "DELETE /v1/queue/groups":
		return func(lane lagmon.Lane) bool { return lane.Group == r.URL.Query().Get("group") }
	case "DELETE /v1/queue/topics":
		return func(lane lagmon.Lane) bool { return lane.Topic == r.URL.Query().Get("topic") }
	case "POST /v1/queue/groups/reset":
		// The queue reads the body again, and reports what is wrong with it.
		body, _ := io.ReadAll(io.LimitReader(r.Body, maxResetBytes))
		r.Body = io.NopCloser(bytes.NewReader(body))
		var reset lagmon.Lane
		_ = json.Unmarshal(body, &reset)
		return func(lane lagmon.Lane) bool { return lane == reset }
	}
	return nil
}
