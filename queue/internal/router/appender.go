package router

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
)

const redoChunkBytes = 512 << 10

// An appender stores each batch whole or not at all, even when its topics are in several brokers.
type appender struct {
	directory *directory
	fault     *notify.Fault
	source    bool
	grace     time.Duration
	// afterStep is called between any two durable steps. Tests end the process there.
	afterStep func() error

	// appending is held to append messages. Once recover has run, it guards the fields below.
	appending notify.Lock
	owner     string         // tells this primary broker's marks from another's
	sequence  int64          // of the last batch that was split
	chunks    map[string]int // of the redo that each broker holds
}

func newAppender(directory *directory, options Options, fault *notify.Fault) *appender {
	return &appender{
		directory: directory, fault: fault, source: options.Source, grace: options.Grace,
		afterStep: func() error { return nil }, chunks: map[string]int{},
	}
}

func (a *appender) append(ctx context.Context, batch *record.Batch) error {
	if batch.Messages() > 0 { // state alone must not wait behind messages that wait for room
		if err := a.appending.Lock(ctx); err != nil {
			return err
		}
		defer a.appending.Unlock()
	}
	if err := a.fault.Err(); err != nil {
		return err
	}
	table := a.directory.table.Load()
	if len(table.remotes) > 0 && slices.ContainsFunc(batch.Routes(), func(route *record.Route) bool { return table.IsRemote(route.Topic) }) {
		return a.appendSplit(ctx, table, batch)
	}
	if err := table.primary.Append(ctx, batch); err != nil {
		return err
	}
	if !a.source || len(a.directory.table.Load().remotes) == 0 {
		return nil
	}
	// Without the flush, a power cut could take this batch while a remote cluster keeps a later one.
	return a.complete(ctx, table.primary.Flush)
}

// storeState appends to the primary broker's state, and fails the router if the outcome is unknown.
func (a *appender) storeState(ctx context.Context, batch *record.Batch) error {
	primary := a.directory.primary
	return a.complete(ctx, func(ctx context.Context) error {
		return cmp.Or(primary.Append(ctx, batch), primary.Flush(ctx), a.afterStep())
	})
}

// complete does what must follow a step that is stored. If it cannot, nothing more may be appended before Recover.
func (a *appender) complete(ctx context.Context, rest func(context.Context) error) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(a.grace, cancel) })()
	if err := rest(lasting); err != nil {
		return a.fault.Set(fmt.Errorf("a batch is stored only in part: %v", err)) //nolint:errorlint // must not pass for the caller's cancellation
	}
	return nil
}

// split divides a batch by broker. Changes of state go to the primary one.
func split(table *Table, batch *record.Batch) map[string]*part {
	routes := batch.Routes()
	parts, byRoute := map[string]*part{"": {Routes: routes}}, make([]*part, len(routes))
	for i, route := range routes {
		id := table.placements[route.Topic].Now.Cluster
		if parts[id] == nil {
			parts[id] = &part{Routes: routes}
		}
		byRoute[i] = parts[id]
	}
	batch.EachMessage(func(route int, selector uint64, key, body []byte) {
		p := byRoute[route]
		inRuns := selector != record.KeyHash(key) && selector == record.RunHash(key)
		p.Messages, p.bytes = append(p.Messages, partMessage{route, key, body, inRuns}), p.bytes+1+len(key)+len(body)
	})
	for entry := range batch.Changes() {
		parts[""].Changes = append(parts[""].Changes, partChange{string(entry.Key), entry.Value, entry.Kind == record.KindDelete})
	}
	return parts
}

// appendSplit stores a batch in several brokers. The first append decides: it carries the other parts along, and
// Recover hands them to whichever broker lacks its own.
func (a *appender) appendSplit(ctx context.Context, table *Table, batch *record.Batch) error {
	if err := batch.Err(); err != nil {
		return err
	}
	parts, first := split(table, batch), ""
	// The embedded broker goes first if it has messages, since only it may wait for room. Otherwise the largest part
	// does, which leaves the least to carry.
	if !table.primary.MayWaitForRoom() || len(parts[""].Messages) == 0 {
		for id, p := range parts {
			if p.bytes > parts[first].bytes {
				first = id
			}
		}
	}
	carrier := parts[first].batch()
	delete(parts, first)
	a.sequence++
	others := map[string]*record.Batch{}
	for id, p := range parts {
		others[id] = a.marked(p.batch(), a.sequence)
		// A part that is refused after the first is stored would be refused at every recovery too.
		if err := table.backend(id).Check(others[id]); err != nil {
			return err
		}
	}
	if err := a.carry(a.marked(carrier, a.sequence), first, redo{format, a.sequence, parts}); err != nil {
		return err
	}
	if err := table.backend(first).Append(ctx, carrier); err != nil {
		// With synchronous flush the embedded broker keeps a batch whose wait is cancelled.
		if m, _, unknown := readMark(context.WithoutCancel(ctx), table.backend(first)); unknown != nil || m.Sequence != a.sequence {
			return err
		}
	}
	return a.complete(ctx, func(ctx context.Context) error {
		err := table.backend(first).Flush(ctx)
		for _, id := range slices.Sorted(maps.Keys(others)) {
			if err == nil {
				err = a.afterStep()
			}
			if err == nil {
				err = errors.Join(table.backend(id).Append(ctx, others[id]), table.backend(id).Flush(ctx))
			}
		}
		return err
	})
}

// marked adds the mark to a batch, so that a broker stores both or neither.
func (a *appender) marked(batch *record.Batch, sequence int64) *record.Batch {
	batch.Change(record.KindPut, markKey, encode(mark{a.owner, sequence}))
	return batch
}

// carry adds the other brokers' parts to the state in the first broker's batch.
func (a *appender) carry(carrier *record.Batch, id string, rest redo) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(rest); err != nil {
		return err
	}
	count := 0
	for chunk := range slices.Chunk(encoded.Bytes(), redoChunkBytes) {
		carrier.Change(record.KindPut, fmt.Sprintf("%s%05d", redoPrefix, count), chunk)
		count++
	}
	// The count never falls, since this batch may yet be refused.
	for stale := count; stale < a.chunks[id]; stale++ {
		carrier.Change(record.KindDelete, fmt.Sprintf("%s%05d", redoPrefix, stale), nil)
	}
	a.chunks[id] = max(a.chunks[id], count)
	return nil
}

// ensureOwner gives the primary broker its identity before its first move. The caller holds the append lock.
func (a *appender) ensureOwner(ctx context.Context) error {
	if a.owner != "" {
		return nil
	}
	a.owner = rand.Text()
	return a.storeState(ctx, a.marked(new(record.Batch), a.sequence))
}

// enrol marks a cluster that has just been opened as up to date, and deletes any redo that it has from an earlier use.
// Otherwise recover would hand out parts of old batches again. The caller holds the append lock.
func (a *appender) enrol(ctx context.Context, cluster Backend) error {
	batch := a.marked(new(record.Batch), a.sequence)
	chunks, err := cluster.State(ctx, redoPrefix)
	if err != nil {
		return err
	}
	for key := range chunks {
		batch.Change(record.KindDelete, key, nil)
	}
	return cluster.Append(ctx, batch)
}

// requireOurs refuses a queue in Kafka that holds a pipeline's own state, or the topics of another primary broker.
func (a *appender) requireOurs(ctx context.Context, cluster Cluster) error {
	entries, err := cluster.State(ctx, "")
	if err != nil {
		return err
	}
	m, marked, err := readMark(ctx, cluster)
	foreign := (!marked || m.Owner != a.owner) && cluster.HasGroups()
	for key := range entries {
		foreign = foreign || !strings.HasPrefix(key, keyPrefix)
	}
	if foreign {
		return record.Invalid("the queue %s in Kafka belongs to another pipeline, or to one that runs with queue.kafka: use another name there", cluster.ClusterID())
	}
	return err
}
