package pipeline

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
	"tailrace/indexer"
	"tailrace/lagmon"
	"tailrace/queue"
)

// A group that is made again starts at its topic's end, so the changes that the old one had not finished would be lost
// without a trace. Wherever one of the pipeline's own groups can vanish or skip ahead, its indexes are copied again.

// ownLanes adds to the indexes' groups, which are given with their topics, those of the source.
func ownLanes(topicByGroup map[string]string) (lanes []lagmon.Lane) {
	for group, topic := range topicByGroup {
		lanes = append(lanes, lagmon.Lane{Group: group, Topic: topic}, lagmon.Lane{Group: binlog.WorkGroup(topic), Topic: binlog.WorkTopic(topic)})
	}
	return lanes
}

// missingLanes gives those that were removed from the data directory while Tailrace was stopped. Kafka's own tools
// cannot remove one, since it is defined in the state.
func (p *pipeline) missingLanes(ctx context.Context, topicByGroup map[string]string) []lagmon.Lane {
	if p.Config.Queue.Kafka != nil {
		return nil
	}
	return slices.DeleteFunc(ownLanes(topicByGroup), func(lane lagmon.Lane) bool {
		_, err := p.log.Offsets(ctx, lane.Group, lane.Topic)
		return !errors.Is(err, queue.ErrNotFound)
	})
}

// recopyLanes makes up for what these groups have lost.
func recopyLanes(ctx context.Context, keeper *indexer.Keeper, lanes []lagmon.Lane) error {
	if len(lanes) == 0 {
		return nil
	}
	return keeper.MakeUp(ctx, func(group, topic string) bool {
		return slices.ContainsFunc(ownLanes(map[string]string{group: topic}), func(lane lagmon.Lane) bool { return slices.Contains(lanes, lane) })
	})
}

func (p *pipeline) warnOfLost(lanes []lagmon.Lane) {
	for _, lane := range lanes {
		p.Logger.Warn("a consumer group of the pipeline was deleted or reset, so changes may be lost; copying its indexes again",
			zap.String("group", lane.Group), zap.String("topic", lane.Topic))
	}
}

// guardGroups lets the queue's API delete or reset the pipeline's own groups and topics, and heals what that loses.
func (p *pipeline) guardGroups(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits := destructionOf(r)
		if hits == nil {
			next.ServeHTTP(w, r)
			return
		}
		refuse := func(err error) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()}) // the caller may have left
		}
		stages, err := (*watched)(p).stages()
		if err != nil { // it is not known yet which groups are the pipeline's
			refuse(err)
			return
		}
		lanes := slices.DeleteFunc(ownLanes(stages.keeper.Groups(false)), func(lane lagmon.Lane) bool { return !hits(lane) })
		// The copy is stored first, so that neither a crash nor a call of wait can come between the loss and it.
		if err := recopyLanes(r.Context(), stages.keeper, lanes); err != nil {
			refuse(err)
			return
		}
		next.ServeHTTP(w, r)
		p.warnOfLost(lanes)
		if err := p.restoreLanes(context.WithoutCancel(r.Context()), stages.keeper, lanes); err != nil {
			p.Logger.Error("a group of the pipeline could not be made again; restart Tailrace", zap.Error(err))
		}
	})
}

func (p *pipeline) restoreLanes(ctx context.Context, keeper *indexer.Keeper, lanes []lagmon.Lane) error {
	for _, lane := range lanes {
		if err := p.log.EnsureTopic(ctx, lane.Topic, 0); err != nil {
			return err
		}
		if err := p.log.EnsureGroup(ctx, lane.Group, lane.Topic); err != nil {
			return err
		}
	}
	return recopyLanes(ctx, keeper, lanes)
}

// destructionOf tells the lanes that a request deletes or resets. It gives nil for any other request.
func destructionOf(r *http.Request) (hits func(lagmon.Lane) bool) {
	switch r.Method + " " + r.URL.Path {
	case "DELETE /v1/queue/groups":
		return func(lane lagmon.Lane) bool { return lane.Group == r.URL.Query().Get("group") }
	case "DELETE /v1/queue/topics":
		return func(lane lagmon.Lane) bool { return lane.Topic == r.URL.Query().Get("topic") }
	case "POST /v1/queue/groups/reset":
		// The queue reads the body again, and reports what is wrong with it.
		body, _ := io.ReadAll(io.LimitReader(r.Body, maxOperationBytes))
		r.Body = io.NopCloser(bytes.NewReader(body))
		var reset lagmon.Lane
		_ = json.Unmarshal(body, &reset)
		return func(lane lagmon.Lane) bool { return lane == reset }
	}
	return nil
}
