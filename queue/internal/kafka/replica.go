package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/state"
)

// format starts every value of the state, every record's header and every commit's metadata.
const format = '1'

// The keys of the state's topic. The caller's start with callersPrefix.
const (
	callersPrefix   = "s/"
	partPrefix      = "p/"
	transactionKey  = "k/turn" // numbers the last transaction
	leaderKey       = "k/leader"
	topicPrefix     = "k/topic/"
	groupPrefix     = "k/group/"
	overtakenPrefix = "k/overtaken/"
)

// A replica is the state's topic as far as this process has read it. It shows whole transactions only.
type replica struct {
	mu          sync.Mutex // makes a transaction one step
	values      *state.Map
	next        atomic.Int64 // the first offset that is not shown yet
	transaction atomic.Int64
	loaded      atomic.Bool
	moved       notify.Signal
}

func (c *Cluster) startReplica() error {
	client, err := c.options.connect(c.life, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.stateTopic(): {0: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	c.state = &replica{values: state.New()}
	c.background.Go(func() {
		defer client.Close()
		var open []*kgo.Record // from the start of a transaction whose marker is still to come
		for c.life.Err() == nil && c.Fault.Err() == nil {
			fetches := client.PollFetches(c.life)
			fetches.EachError(func(_ string, _ int32, err error) {
				if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost || IsRefusal(err) || errors.Is(err, kerr.UnknownTopicID) {
					_ = c.Fault.Set(fmt.Errorf("reading the topic %s: %w", c.stateTopic(), err))
				}
			})
			for r := range fetches.RecordsAll() {
				if open = append(open, r); r.Attrs.IsControl() || !open[0].Attrs.IsTransactional() {
					if err := c.state.apply(open); err != nil {
						_ = c.Fault.Set(err)
						return
					}
					open = nil
				}
			}
			c.state.moved.Fire()
		}
	})
	return nil
}

func (r *replica) apply(records []*kgo.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range records {
		switch {
		case each.Attrs.IsControl():
		case len(each.Value) == 0:
			r.values.Delete(each.Key)
		case each.Value[0] != format:
			return record.Newer("state in Kafka", each.Value[0]-'0', format-'0')
		case string(each.Key) == transactionKey:
			transaction, _ := strconv.ParseInt(string(each.Value[1:]), 36, 64) // zero makes readers ask Kafka
			r.transaction.Store(transaction)
		default:
			r.values.Put(each.Key, each.Value[1:])
		}
	}
	r.next.Store(records[len(records)-1].Offset + 1)
	return nil
}

func (r *replica) view() state.View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.values.View()
}

// get decodes one of this package's own entries.
func (r *replica) get(key string, into any) bool {
	for found, value := range r.view().Under(key) {
		return found == key && json.Unmarshal([]byte(value), into) == nil
	}
	return false
}

// CatchUp returns once this process sees every change of state that was stored before the call.
func (c *Cluster) CatchUp(ctx context.Context) error {
	ends, err := c.listOffsets(ctx, c.admin.ListEndOffsets, c.stateTopic(), 1)
	if err == nil {
		err = c.state.moved.Until(ctx, c.Fault, func() bool { return c.state.next.Load() >= ends[0] })
	}
	if err == nil {
		c.state.loaded.Store(true)
	}
	return err
}

// reach waits until a counter of the replica has a value that was seen elsewhere. Where the topic was made anew it may
// never get there, and then the topic's end is enough.
func (c *Cluster) reach(ctx context.Context, counter *atomic.Int64, value int64) error {
	if counter.Load() >= value {
		return nil
	}
	briefly, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if c.state.moved.Until(briefly, c.Fault, func() bool { return counter.Load() >= value }) == nil {
		return nil
	}
	return c.CatchUp(ctx)
}

func (c *Cluster) load(ctx context.Context) error {
	if err := c.Fault.Err(); err != nil || c.state.loaded.Load() {
		return err
	}
	return c.CatchUp(ctx)
}

// State returns the caller's entries under a prefix.
func (c *Cluster) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	entries := map[string][]byte{}
	err := c.ScanState(ctx, prefix, true, func(name string, value []byte) error {
		entries[prefix+name] = bytes.Clone(value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// ScanState visits the caller's entries under a prefix, as state.View.Scan does.
func (c *Cluster) ScanState(ctx context.Context, prefix string, withValues bool, visit func(name string, value []byte) error) error {
	if err := c.load(ctx); err != nil {
		return err
	}
	view := c.state.view()
	return view.Scan(callersPrefix+prefix, withValues, func(name string, value []byte) (err error) {
		if withValues {
			value, err = c.joinParts(view, prefix, name, value)
		}
		if err != nil {
			return err
		}
		return visit(name, value)
	})
}

// FindState gives the caller's named entries under a prefix, and counts all entries under it.
func (c *Cluster) FindState(ctx context.Context, prefix string, names [][]byte) (found map[string][]byte, total int, err error) {
	if err := c.load(ctx); err != nil {
		return nil, 0, err
	}
	view := c.state.view()
	found = view.Find(callersPrefix+prefix, names)
	for name, head := range found {
		found[name], err = c.joinParts(view, prefix, name, head)
		if err != nil {
			return nil, 0, err
		}
	}
	return found, c.state.values.Count(callersPrefix + prefix), nil
}

// joinParts gives the whole value of an entry. Its head has the number of further parts, and then the first part.
func (c *Cluster) joinParts(view state.View, prefix, name string, head []byte) ([]byte, error) {
	space := []byte(" ")
	count, value, _ := bytes.Cut(bytes.TrimPrefix(head, space), space)
	more, err := strconv.Atoi(string(count))
	if more > 0 {
		value, more = appendParts(value, view, prefix+name, more)
	}
	if err != nil || more != 0 {
		return nil, record.Invalid("the entry %.80q of the topic %s is damaged. To fix it: delete that topic, and all is copied again", prefix+name, c.stateTopic())
	}
	return value, nil
}

func appendParts(value []byte, view state.View, key string, parts int) (_ []byte, missing int) {
	for _, part := range view.Under(restOf(key)) {
		value, parts = append(value, part...), parts-1
		if parts == 0 {
			break
		}
	}
	return value, parts
}

// WatchState waits until the version of the caller's entries under a prefix differs from seen.
func (c *Cluster) WatchState(ctx context.Context, prefix string, seen uint64) (uint64, error) {
	if err := c.load(ctx); err != nil {
		return 0, err
	}
	for {
		version, changed := c.state.values.Version(callersPrefix + prefix)
		if version != seen {
			return version, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-c.Fault.Done():
			return 0, c.Fault.Err()
		}
	}
}
