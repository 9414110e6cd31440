// Package wire holds the bodies of the broker's HTTP API that are not public types, for the server and the client.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"

	"tailrace/queue/internal/allocate"
	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
)

// Prefix starts every path.
const Prefix = "/v1/queue/"

// Limits of a body, in bytes. An append or a reply has room for the largest message in base64.
const (
	MaxRequestBytes = 1 << 20
	MaxAppendBytes  = 160 << 20
	MaxReplyBytes   = 512 << 20
)

// Bytes is a JSON string if it is plain text, and otherwise {"base64": "..."}.
type Bytes []byte

type encoded struct {
	Base64 *[]byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler. Escapes can make text six times as long, so long text is base64 too.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if len(b) <= 1<<20 && utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
		return json.Marshal(string(b))
	}
	return json.Marshal(encoded{(*[]byte)(&b)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = Bytes(text)
		return nil
	}
	var object encoded
	if json.Unmarshal(data, &object) != nil || object.Base64 == nil {
		return errors.New(`bytes are a string or {"base64": "..."}`)
	}
	*b = *object.Base64
	return nil
}

// A Failure is the body of every reply that is not 200.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"error"`
}

// A Topic asks to create or to grow one.
type Topic struct {
	Topic  string `json:"topic"`
	Queues int    `json:"queues"`
}

// A Group asks to create one, or with a time to reset it.
type Group struct {
	Group string     `json:"group"`
	Topic string     `json:"topic"`
	To    *time.Time `json:"to,omitempty"`
}

// A Batch asks to append.
type Batch struct {
	Messages []Outgoing `json:"messages,omitempty"`
	State    []Change   `json:"state,omitempty"`
}

// An Outgoing is a message to append.
type Outgoing struct {
	Topic      string            `json:"topic"`
	Tag        string            `json:"tag,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Key        Bytes             `json:"key"`
	Body       Bytes             `json:"body"`
	// Queue, modulo the topic's count, takes the place of the key's hash.
	Queue *uint64 `json:"queue,omitempty"`
}

// A Change is an entry of the state, or its removal.
type Change struct {
	Key    Bytes `json:"key"`
	Value  Bytes `json:"value"`
	Delete bool  `json:"delete,omitempty"`
}

// A Search asks for the entries of the state whose keys are the prefix and one of the names.
type Search struct {
	Prefix Bytes   `json:"prefix"`
	Names  []Bytes `json:"names"`
}

// Found answers a Search. Total counts all entries under its prefix.
type Found struct {
	Entries []Change `json:"entries"`
	Total   int      `json:"total"`
}

// A Version answers a watch of the state.
type Version struct {
	Version uint64 `json:"version"`
}

// A Message is a stored message.
type Message struct {
	Topic      string            `json:"topic"`
	Queue      int               `json:"queue"`
	Offset     int64             `json:"offset"`
	StoredAt   time.Time         `json:"stored_at"`
	Tag        string            `json:"tag,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Key        Bytes             `json:"key"`
	Body       Bytes             `json:"body"`
}

// NewMessage shares the message's bytes.
func NewMessage(m *record.Message, queue int) Message {
	return Message{m.Topic, queue, m.Offset, m.StoredAt.UTC(), m.Tag, m.Properties, m.Key, m.Body}
}

// Stored undoes NewMessage.
func (m *Message) Stored() record.Message {
	route := &record.Route{Topic: m.Topic, Tag: m.Tag, Properties: m.Properties}
	return record.Message{Route: route, Offset: m.Offset, StoredAt: m.StoredAt, Key: m.Key, Body: m.Body}
}

// A Join asks to become a member of a group.
type Join struct {
	Group      string            `json:"group"`
	Topic      string            `json:"topic"`
	Name       string            `json:"name,omitempty"`
	Mode       string            `json:"mode,omitempty"`
	Allocation allocate.Settings `json:"allocation,omitzero"`
	LeaseMs    int32             `json:"lease_ms,omitempty"`
	Tags       string            `json:"tags,omitempty"`
	SQL        string            `json:"sql,omitempty"`
	Rate       int               `json:"rate,omitempty"`
	FromOldest bool              `json:"from_oldest,omitempty"`
	Replaces   uint64            `json:"replaces,omitempty"`
}

// Joined answers a Join.
type Joined struct {
	Member  uint64 `json:"member"`
	LeaseMs int32  `json:"lease_ms"`
}

// A Renewal acknowledges deliveries and extends a lease.
type Renewal struct {
	Acks    []group.Ack `json:"acks,omitempty"`
	Commit  bool        `json:"commit,omitempty"`
	LeaseMs int32       `json:"lease_ms,omitempty"`
}

// Renewed answers a Renewal.
type Renewed struct {
	Revoked []uint64 `json:"revoked,omitempty"`
	// Lost answers a commit: something that the member finished had been revoked.
	Lost bool `json:"lost,omitempty"`
}

// Milliseconds converts a lease as the bodies carry it.
func Milliseconds(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
