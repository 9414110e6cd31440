package queue

import (
	"context"
	"maps"
	"strconv"
	"time"

	"tailrace/queue/internal/notify"
)

// The properties that a retried or dead message gains.
const (
	originalTopicProperty = "OriginalTopic"
	attemptsProperty      = "Attempts"
)

// retryTopic has one queue for each step of the ladder, so each queue's messages fall due in order.
func (h *handler) retryTopic() string {
	return "%RETRY%" + h.subscription.Group + "%" + h.subscription.Topic
}

// A task is one message on its way up the ladder. Its methods report false if it must be left to a later delivery.
type task struct {
	*handler
	delivery Delivery
	index    int
	message  Message
	failures int
}

// resume makes the task that of a message from the retry topic, and waits until it is due.
func (t *task) resume(step int) bool {
	t.failures = step + 1
	t.message.Route = &Route{Topic: t.subscription.Topic, Tag: t.message.Tag, Properties: t.message.Properties}
	return step >= len(t.Ladder) || t.waitUntil(t.message.StoredAt.Add(t.Ladder[step]))
}

func (t *task) wanted() bool { return t.ctx.Err() == nil && t.delivery.Held() }

func (t *task) waitUntil(due time.Time) bool {
	for t.wanted() && time.Now().Before(due) {
		notify.Sleep(t.ctx, min(time.Until(due), time.Second))
	}
	return t.wanted()
}

// acquire takes a worker's place, which try gives up.
func (t *task) acquire() bool {
	select {
	case t.workers <- struct{}{}:
	case <-t.ctx.Done():
		return false
	}
	if !t.wanted() {
		<-t.workers
		return false
	}
	return true
}

func (t *task) try() bool {
	defer func() { <-t.workers }()
	ctx, cancel := context.WithTimeout(t.ctx, t.Timeout)
	defer cancel()
	return t.Handle(ctx, t.message) == nil
}

func (t *task) run() bool {
	for !t.try() {
		step := t.failures
		t.failures++
		if !t.wanted() {
			return false
		}
		if step >= len(t.Ladder) {
			return t.bury()
		}
		if t.Concurrent && t.republish(t.retryTopic(), maxLadderSteps, step) {
			break
		}
		// A message that cannot be republished, as when the log is full, is tried again in place too.
		if !t.waitUntil(time.Now().Add(t.Ladder[step])) || !t.acquire() {
			return false
		}
	}
	t.delivery.Finish(t.index)
	return true
}

func (t *task) bury() bool {
	for !t.republish(DeadLetterTopic(t.subscription.Group), 1, 0) {
		if !t.waitUntil(time.Now().Add(time.Second)) {
			return false
		}
	}
	t.delivery.Finish(t.index)
	return true
}

// republish commits a copy, so that a kill cannot lose it once the original is finished.
func (t *task) republish(topic string, queues, queue int) bool {
	ctx, cancel := context.WithTimeout(t.ctx, closeTimeout)
	defer cancel()
	properties := map[string]string{}
	maps.Copy(properties, t.message.Properties)
	properties[originalTopicProperty], properties[attemptsProperty] = t.subscription.Topic, strconv.Itoa(t.failures)
	var batch Batch
	batch.entries.Add(&Route{Topic: topic, Tag: t.message.Tag, Properties: properties}, uint64(queue), t.message.Key, t.message.Body)
	return t.queue.EnsureTopic(ctx, topic, queues) == nil && t.queue.Append(ctx, &batch) == nil && t.queue.Commit(ctx) == nil
}
