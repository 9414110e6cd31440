package queue

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tailrace/queue/internal/kafka"
	"tailrace/queue/internal/record"
)

const redoChunkBytes = 512 << 10

// A mark is what each broker keeps of the last split batch that it has its part of. It is stored with that part, so it
// is the broker's own position in the source's stream.
type mark struct {
	Owner    string `json:"owner"`
	Sequence int64  `json:"sequence"`
}

// A redo holds the other brokers' parts of a batch, in the state of the broker that is written first.
type redo struct {
	Format   int
	Sequence int64
	Parts    map[string]*part // by the broker's ID
}

// A part is one broker's share of a batch.
type part struct {
	Routes   []*Route
	Messages []partMessage
	Changes  []partChange
	bytes    int
}

type partMessage struct {
	Route     int
	Key, Body []byte
}

type partChange struct {
	Key    string
	Value  []byte
	Delete bool
}

func (p *part) batch() *Batch {
	batch := new(Batch)
	for _, m := range p.Messages {
		batch.Add(p.Routes[m.Route], m.Key, m.Body)
	}
	for _, c := range p.Changes {
		if c.Delete {
			batch.Delete(c.Key)
		} else {
			batch.Put(c.Key, c.Value)
		}
	}
	return batch
}

// Append implements Queue. While any topic is away from home it also waits for home's disk, since what Kafka has
// confirmed cannot be taken back along with what a power cut takes here.
func (r *Router) Append(ctx context.Context, batch *Batch) error {
	start := time.Now()
	err := r.append(ctx, batch)
	if err == nil && r.options.OnAppend != nil {
		r.options.OnAppend(time.Since(start))
	}
	return err
}

func (r *Router) append(ctx context.Context, batch *Batch) error {
	if batch.Len() > 0 { // state alone must not wait behind messages that wait for room
		if err := take(ctx, r.turn); err != nil {
			return err
		}
		defer func() { <-r.turn }()
	}
	if err := r.fault.Err(); err != nil {
		return err
	}
	table := r.table.Load()
	if len(table.away) > 0 && slices.ContainsFunc(batch.entries.Routes(), func(route *Route) bool { return table.placements[route.Topic].Now.Cluster != "" }) {
		return r.appendSplit(ctx, table, batch)
	}
	if err := r.home.Append(ctx, batch); err != nil || !r.options.Source || len(r.table.Load().away) == 0 {
		return err
	}
	return r.complete(ctx, func(ctx context.Context) error { return settle(ctx, r.home) })
}

// settle returns once a queue cannot lose what it was given.
func settle(ctx context.Context, q Queue) error {
	if broker, embedded := q.(*Broker); embedded {
		return broker.store.Flush(ctx)
	}
	return q.Commit(ctx)
}

// complete does what must follow a step that is stored. If it cannot, nothing more may be appended before Recover.
func (r *Router) complete(ctx context.Context, rest func(context.Context) error) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(kafka.Grace, cancel) })()
	if err := rest(lasting); err != nil {
		return r.fault.Set(fmt.Errorf("a batch is stored only in part: %v", err)) //nolint:errorlint // must not pass for the caller's cancellation
	}
	return nil
}

func split(table *routing, batch *Batch) map[string]*part {
	routes := batch.entries.Routes()
	parts, byRoute := map[string]*part{"": {Routes: routes}}, make([]*part, len(routes))
	for i, route := range routes {
		id := table.placements[route.Topic].Now.Cluster
		if parts[id] == nil {
			parts[id] = &part{Routes: routes}
		}
		byRoute[i] = parts[id]
	}
	batch.entries.EachMessage(func(route int, _ uint64, key, body []byte) {
		p := byRoute[route]
		p.Messages, p.bytes = append(p.Messages, partMessage{route, key, body}), p.bytes+1+len(key)+len(body)
	})
	for entry := range batch.entries.Changes() {
		parts[""].Changes = append(parts[""].Changes, partChange{string(entry.Key), entry.Value, entry.Kind == record.KindDelete})
	}
	return parts
}

// appendSplit stores a batch in several brokers. The first append decides: it carries the other parts along, and
// Recover hands them to whichever broker lacks its own.
func (r *Router) appendSplit(ctx context.Context, table *routing, batch *Batch) error {
	if err := batch.entries.Err(); err != nil {
		return err
	}
	parts, first := split(table, batch), ""
	// The embedded broker goes first if it has messages, since only it may wait for room. Otherwise the largest part
	// does, which leaves the least to carry.
	if _, embedded := r.home.(*Broker); !embedded || len(parts[""].Messages) == 0 {
		for id, p := range parts {
			if p.bytes > parts[first].bytes {
				first = id
			}
		}
	}
	carrier := parts[first].batch()
	delete(parts, first)
	r.sequence++
	others := map[string]*Batch{}
	for id, p := range parts {
		others[id] = r.marked(p.batch(), r.sequence)
		// A part that is refused after the first is stored would be refused at every recovery too.
		if err := check(r.broker(table, id), others[id]); err != nil {
			return err
		}
	}
	if err := r.carry(r.marked(carrier, r.sequence), first, redo{routerFormat, r.sequence, parts}); err != nil {
		return err
	}
	if err := r.broker(table, first).Append(ctx, carrier); err != nil {
		// With synchronous flush the embedded broker keeps a batch whose wait is cancelled.
		if m, _, unknown := readMark(context.WithoutCancel(ctx), r.broker(table, first)); unknown != nil || m.Sequence != r.sequence {
			return err
		}
	}
	return r.complete(ctx, func(ctx context.Context) error {
		err := settle(ctx, r.broker(table, first))
		for _, id := range slices.Sorted(maps.Keys(others)) {
			if err == nil {
				err = r.between()
			}
			if err == nil {
				err = errors.Join(r.broker(table, id).Append(ctx, others[id]), settle(ctx, r.broker(table, id)))
			}
		}
		return err
	})
}

func check(q Queue, batch *Batch) error {
	if k, inKafka := q.(*Kafka); inKafka {
		return k.cluster.Check(&batch.entries)
	}
	return batch.entries.Err()
}

func (r *Router) marked(batch *Batch, sequence int64) *Batch {
	batch.Put(markKey, encodeRouting(mark{r.owner, sequence}))
	return batch
}

func (r *Router) carry(carrier *Batch, id string, rest redo) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(rest); err != nil {
		return err
	}
	count := 0
	for chunk := range slices.Chunk(encoded.Bytes(), redoChunkBytes) {
		carrier.Put(fmt.Sprintf("%s%05d", redoPrefix, count), chunk)
		count++
	}
	// The count never falls, since this batch may yet be refused.
	for stale := count; stale < r.chunks[id]; stale++ {
		carrier.Delete(fmt.Sprintf("%s%05d", redoPrefix, stale))
	}
	r.chunks[id] = max(r.chunks[id], count)
	return nil
}

func readMark(ctx context.Context, q Queue) (m mark, found bool, err error) {
	entries, err := q.State(ctx, markKey)
	if err != nil || entries[markKey] == nil {
		return m, false, err
	}
	m, err = decodeRouting[mark](entries[markKey])
	return m, true, err
}
