package kafka

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/record"
)

// The headers of a record. Every other one is a property.
const (
	ownHeader  = "tailrace" // comes first: the format, a space, and the number of the transaction
	tagHeader  = "tailrace-tag"
	partHeader = "tailrace-part" // comes last, as in "2/3"
)

// These keep a record within Kafka's default limit of 1 MiB.
const (
	// PartBytes is the most of a body, or of an entry of the state, that one record holds.
	PartBytes       = 768 << 10
	maxKeyBytes     = 64 << 10
	maxStateBytes   = 768 << 10
	maxKnownRoutes  = 1024
	recordOverheads = 32
)

// A request is one append, as the records that Kafka gets.
type request struct {
	records []*kgo.Record
	headers [][]kgo.RecordHeader // each lacks the number of its transaction
	bytes   int
	done    chan error
}

func (r *request) add(each *kgo.Record) {
	r.records, r.bytes = append(r.records, each), r.bytes+len(each.Key)+len(each.Value)+recordOverheads
}

// A change is one of this package's own entries, or with a nil value the removal of one.
type change struct {
	key   string
	value any
}

func (c *Cluster) encodeChanges(changes []change) (*request, error) {
	r := &request{}
	for _, each := range changes {
		var value []byte
		if each.value != nil {
			encoded, err := json.Marshal(each.value)
			if err != nil {
				return nil, err
			}
			value = append([]byte{format}, encoded...)
		}
		r.add(&kgo.Record{Topic: c.stateTopic(), Key: []byte(each.key), Value: value})
	}
	return r, nil
}

// encode copies a batch, since the client may still hold the records when a failed append returns.
func (c *Cluster) encode(batch *record.Batch) (_ *request, err error) {
	if err := batch.Err(); err != nil {
		return nil, err
	}
	r := &request{records: make([]*kgo.Record, 0, batch.Messages()+2)}
	topics, queues := make([]string, len(batch.Routes())), make([]int, len(batch.Routes()))
	for i, route := range batch.Routes() {
		if queues[i], err = c.queuesOf(route.Topic); err != nil {
			return nil, err
		}
		headers, err := headersOf(route)
		if err != nil {
			return nil, err
		}
		topics[i], r.headers = c.inKafka(route.Topic), append(r.headers, headers)
	}
	arena, records := make([]byte, 0, batch.EntryBytes()), make([]kgo.Record, 0, batch.Messages())
	keep := func(data []byte) []byte {
		arena = append(arena, data...)
		return arena[len(arena)-len(data):]
	}
	batch.EachMessage(func(route int, selector uint64, key, body []byte) {
		if len(key) > maxKeyBytes {
			err = fmt.Errorf("%w: a key of %d bytes, over the limit of %d on Kafka", record.ErrTooLarge, len(key), maxKeyBytes)
		}
		partition := int32(selector % uint64(queues[route]))
		records = append(records, kgo.Record{Topic: topics[route], Partition: partition, Key: keep(key), Value: keep(body), Headers: r.headers[route]})
		r.addInParts(&records[len(records)-1])
	})
	for entry := range batch.Changes() {
		if len(entry.Key) > maxKeyBytes {
			return nil, fmt.Errorf("%w: the state %.80q has a key of %d bytes, over the limit of %d on Kafka", record.ErrTooLarge, entry.Key, len(entry.Key), maxKeyBytes)
		}
		c.addEntry(r, string(entry.Key), entry.Value, entry.Kind == record.KindPut)
	}
	return r, err
}

// addEntry sets or removes one of the caller's entries. Its first record says how many more hold the rest of it.
func (c *Cluster) addEntry(r *request, key string, value []byte, put bool) {
	add := func(key string, value []byte) {
		r.add(&kgo.Record{Topic: c.stateTopic(), Key: []byte(key), Value: value})
	}
	more := max(0, len(value)-1) / PartBytes
	for stale := range c.state.view().Under(restOf(key)) {
		if stale >= partKey(key, more) {
			add(stale, nil)
		}
	}
	if !put {
		add(callersPrefix+key, nil)
		return
	}
	first := min(len(value), PartBytes)
	add(callersPrefix+key, append(fmt.Appendf(nil, "%c %d ", format, more), value[:first]...))
	for i, part := range slices.Collect(slices.Chunk(value[first:], PartBytes)) {
		add(partKey(key, i), append([]byte{format}, part...))
	}
}

func restOf(key string) string { return partPrefix + strconv.Itoa(len(key)) + "/" + key + "/" }

func partKey(key string, number int) string { return fmt.Sprintf("%s%04d", restOf(key), number) }

// addInParts splits a record that Kafka would refuse. Its parts are neighbours, since a partition has one writer.
func (r *request) addInParts(whole *kgo.Record) {
	if len(whole.Value) <= PartBytes {
		r.add(whole)
		return
	}
	parts := slices.Collect(slices.Chunk(whole.Value, PartBytes))
	for i, part := range parts {
		headers := append(slices.Clone(whole.Headers), kgo.RecordHeader{Key: partHeader, Value: fmt.Appendf(nil, "%d/%d", i+1, len(parts))})
		r.headers = append(r.headers, headers)
		r.add(&kgo.Record{Topic: whole.Topic, Partition: whole.Partition, Key: whole.Key, Value: part, Headers: headers})
	}
}

func headersOf(route *record.Route) ([]kgo.RecordHeader, error) {
	headers := []kgo.RecordHeader{{Key: ownHeader}}
	if route.Tag != "" {
		headers = append(headers, kgo.RecordHeader{Key: tagHeader, Value: []byte(route.Tag)})
	}
	for _, name := range slices.Sorted(maps.Keys(route.Properties)) {
		if strings.HasPrefix(name, ownHeader) {
			return nil, record.Invalid("on Kafka, the name of a property cannot start with %q", ownHeader)
		}
		headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(route.Properties[name])})
	}
	return headers, nil
}

// A decoder turns one partition's records back into messages.
type decoder struct {
	topic   string
	routes  map[string]*record.Route
	scratch []byte
	partial record.Message
	parts   int // of partial, so far
}

// decode gives a message once it is whole, with the offset of its first part. Markers, other programs' records and
// parts whose start has gone give none.
func (d *decoder) decode(r *kgo.Record) (message record.Message, whole bool, err error) {
	had := d.parts
	if d.parts = 0; r.Attrs.IsControl() || len(r.Headers) == 0 || r.Headers[0].Key != ownHeader || len(r.Headers[0].Value) == 0 {
		return message, false, nil
	}
	if found := r.Headers[0].Value[0]; found != format {
		return message, false, record.Newer("record in Kafka", found-'0', format-'0')
	}
	last := r.Headers[len(r.Headers)-1]
	if last.Key != partHeader {
		return record.Message{Route: d.route(r.Headers[1:]), Offset: r.Offset, StoredAt: r.Timestamp, Key: r.Key, Body: r.Value}, true, nil
	}
	var part, parts int
	switch _, _ = fmt.Sscanf(string(last.Value), "%d/%d", &part, &parts); {
	case part < 1 || part > parts || parts > record.MaxBodyBytes/PartBytes+1:
		return message, false, nil
	case part == 1:
		d.partial = record.Message{
			Route: d.route(r.Headers[1 : len(r.Headers)-1]), Offset: r.Offset, StoredAt: r.Timestamp, Key: bytes.Clone(r.Key),
			Body: make([]byte, 0, parts*PartBytes),
		}
	case part != had+1:
		return message, false, nil
	}
	if d.partial.Body = append(d.partial.Body, r.Value...); part < parts {
		d.parts = part
		return message, false, nil
	}
	message, d.partial = d.partial, record.Message{}
	return message, true, nil
}

func (d *decoder) route(headers []kgo.RecordHeader) *record.Route {
	d.scratch = d.scratch[:0]
	for _, header := range headers {
		d.scratch = record.AppendBytes(record.AppendBytes(d.scratch, header.Key), header.Value)
	}
	if route := d.routes[string(d.scratch)]; route != nil {
		return route
	}
	route := &record.Route{Topic: d.topic}
	for _, header := range headers {
		if header.Key == tagHeader {
			route.Tag = string(header.Value)
			continue
		}
		if route.Properties == nil {
			route.Properties = map[string]string{}
		}
		route.Properties[header.Key] = string(header.Value)
	}
	if d.routes == nil || len(d.routes) == maxKnownRoutes {
		d.routes = map[string]*record.Route{}
	}
	d.routes[string(d.scratch)] = route
	return route
}

// lastTransaction gives the number of the transaction that wrote the last of some records, or zero.
func lastTransaction(records []*kgo.Record) int64 {
	for _, r := range slices.Backward(records) {
		if len(r.Headers) > 0 && r.Headers[0].Key == ownHeader && len(r.Headers[0].Value) > 2 {
			transaction, _ := strconv.ParseInt(string(r.Headers[0].Value[2:]), 36, 64) // zero waits for nothing
			return transaction
		}
	}
	return 0
}

// Check returns why Append would refuse a batch, or nil.
func (c *Cluster) Check(batch *record.Batch) error {
	_, err := c.encode(batch)
	return err
}
