package wire

import (
	"maps"

	"tailrace/queue/internal/record"
)

// NewBatch gives the body of a request that appends these entries. It shares their memory.
func NewBatch(entries *record.Batch) (body Batch) {
	entries.EachMessage(func(number int, selector uint64, key, value []byte) {
		route := entries.Routes()[number]
		message := Outgoing{Topic: route.Topic, Tag: route.Tag, Properties: route.Properties, Key: key, Body: value}
		if selector != record.KeyHash(key) {
			message.Queue = &selector
		}
		body.Messages = append(body.Messages, message)
	})
	for change := range entries.Changes() {
		body.State = append(body.State, Change{Key: change.Key, Value: change.Value, Delete: change.Kind == record.KindDelete})
	}
	return body
}

// Entries undoes NewBatch.
func (b Batch) Entries() *record.Batch {
	entries := new(record.Batch)
	var route *record.Route
	for _, m := range b.Messages {
		if route == nil || route.Topic != m.Topic || route.Tag != m.Tag || !maps.Equal(route.Properties, m.Properties) {
			route = &record.Route{Topic: m.Topic, Tag: m.Tag, Properties: m.Properties}
		}
		selector := record.KeyHash(m.Key)
		if m.Queue != nil {
			selector = *m.Queue
		}
		entries.Add(route, selector, m.Key, m.Body)
	}
	for _, change := range b.State {
		if change.Delete {
			entries.Change(record.KindDelete, string(change.Key), nil)
		} else {
			entries.Change(record.KindPut, string(change.Key), change.Value)
		}
	}
	return entries
}
