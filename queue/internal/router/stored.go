package router

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"tailrace/queue/internal/record"
)

// The router's own keys. The placements are in the primary broker's state. Each broker has a mark, and may have a redo.
const (
	keyPrefix       = "router/"
	placementPrefix = keyPrefix + "topic/"
	markKey         = keyPrefix + "mark"
	redoPrefix      = keyPrefix + "redo/"

	format = 1
)

// A Destination is a queue in Kafka, or without brokers the embedded one.
type Destination struct {
	Brokers []string `json:"brokers,omitempty"`
	Name    string   `json:"name,omitempty"`
}

func (d Destination) String() string {
	if len(d.Brokers) == 0 {
		return "the embedded broker"
	}
	return fmt.Sprintf("Kafka at %s as %q", strings.Join(d.Brokers, ","), d.Name)
}

// A placement says where a topic is. The zero value is the primary broker.
type placement struct {
	Now place `json:"now"`
	// From is set from the cut until the groups have finished what was appended before it. They read there meanwhile.
	From *place `json:"from,omitempty"`
}

type place struct {
	Cluster string `json:"cluster,omitempty"` // empty for the primary broker
	Destination
	Shift []int64   `json:"shift,omitempty"` // added to each queue's offsets
	Since time.Time `json:"since"`
}

// reading gives the ID of the broker that the topic's consumers read.
func (p placement) reading() string {
	if p.From != nil {
		return p.From.Cluster
	}
	return p.Now.Cluster
}

type envelope[T any] struct {
	Format byte `json:"v"`
	Value  T    `json:"value"`
}

func encode[T mark | placement](value T) []byte {
	encoded, _ := json.Marshal(envelope[T]{format, value}) // plain data cannot fail
	return encoded
}

func decode[T mark | placement](encoded []byte) (T, error) {
	var stored envelope[T]
	err := json.Unmarshal(encoded, &stored)
	if stored.Format > format {
		err = record.Newer("placement of topics", stored.Format, format)
	}
	return stored.Value, err
}

func readPlacements(ctx context.Context, primary Backend) (map[string]placement, error) {
	entries, err := primary.State(ctx, placementPrefix)
	placements := make(map[string]placement, len(entries))
	for key, encoded := range entries {
		if placements[key[len(placementPrefix):]], err = decode[placement](encoded); err != nil {
			break
		}
	}
	return placements, err
}

// A mark is what each broker keeps of the last split batch that it has its part of. It is stored with that part, so it
// is the broker's own position in the source's stream.
type mark struct {
	Owner    string `json:"owner"`
	Sequence int64  `json:"sequence"`
}

func readMark(ctx context.Context, q Backend) (m mark, found bool, err error) {
	entries, err := q.State(ctx, markKey)
	if err != nil || entries[markKey] == nil {
		return m, false, err
	}
	m, err = decode[mark](entries[markKey])
	return m, true, err
}

// A redo holds the other brokers' parts of a batch, in the state of the broker that is written first.
// It is stored with gob, so the names of its exported fields, and those of the types below, must not change.
type redo struct {
	Format   int
	Sequence int64
	Parts    map[string]*part // by the broker's ID
}

// A part is one broker's share of a batch.
type part struct {
	Routes   []*record.Route
	Messages []partMessage
	Changes  []partChange
	bytes    int
}

type partMessage struct {
	Route     int
	Key, Body []byte
	InRuns    bool // record.RunHash picks its queue
}

type partChange struct {
	Key    string
	Value  []byte
	Delete bool
}

func (p *part) batch() *record.Batch {
	batch := new(record.Batch)
	for _, m := range p.Messages {
		selector := record.KeyHash(m.Key)
		if m.InRuns {
			selector = record.RunHash(m.Key)
		}
		batch.Add(p.Routes[m.Route], selector, m.Key, m.Body)
	}
	for _, c := range p.Changes {
		if c.Delete {
			batch.Change(record.KindDelete, c.Key, nil)
		} else {
			batch.Change(record.KindPut, c.Key, c.Value)
		}
	}
	return batch
}
