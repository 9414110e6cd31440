// Package change is the record that travels through the queue, and the keys that name rows and documents.
package change

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"tailrace/internal/jsontext"
)

// An Op says what a record asks for.
type Op string

// The operations in a topic of changes.
const (
	Insert  Op = "insert"
	Update  Op = "update"
	Delete  Op = "delete"
	Read    Op = "read"    // the row as a SELECT found it
	Rebuild Op = "rebuild" // build this key's document from MySQL
	Reject  Op = "reject"  // the row cannot travel, for Reason
)

// The operations in a work topic, which the source itself consumes.
const (
	Reread  Op = "reread"  // read the rows that this key of an input leads to
	Cascade Op = "cascade" // read the documents that hold this parent
	Follow  Op = "follow"  // read the rows that now refer to this parent, whose key has changed
)

// Ops lists every operation, the most common first.
var Ops = []Op{Update, Insert, Read, Delete, Rebuild, Reread, Cascade, Follow, Reject}

// MaxRowBytes bounds a row's JSON. It leaves room for the rest of a record under the queue's limit of 96 MiB.
const MaxRowBytes = MaxRowMiB<<20 - 256<<10

// MaxRowMiB is that limit as messages and the manual give it.
const MaxRowMiB = 96

const format = 1

// A Record is a message's body: JSON with its members in a fixed order, so that it is read without a general parser.
type Record struct {
	Op      Op
	Version uint64
	At      int64  // the commit's time on MySQL's clock, in microseconds; 0 for a row that was read
	Input   int    // the number of the topic's input that a Reread came from
	For     string // the only sink that should apply it; empty for all
	Key     string // the key, where the message's own key is its hash
	Reason  string
	Parents []byte // the members of a JSON array of parent references
	Row     []byte // a JSON object
}

// Tail ends a record's body, after its head and its row.
var Tail = []byte("}")

// AppendHead writes all that comes before the row, so that the row itself is copied only once.
func (r *Record) AppendHead(dst []byte) []byte {
	dst = append(dst, `{"v":1,"op":"`...)
	dst = append(dst, r.Op...)
	dst = strconv.AppendUint(append(dst, `","version":`...), r.Version, 10)
	if r.At > 0 {
		dst = strconv.AppendInt(append(dst, `,"at":`...), r.At, 10)
	}
	if r.Input > 0 {
		dst = strconv.AppendInt(append(dst, `,"tap":`...), int64(r.Input), 10)
	}
	dst = appendText(dst, `,"for":`, r.For)
	dst = appendText(dst, `,"key":`, r.Key)
	dst = appendText(dst, `,"reason":`, r.Reason)
	if len(r.Parents) > 0 {
		dst = append(append(append(dst, `,"parents":[`...), r.Parents...), ']')
	}
	if len(r.Row) > 0 {
		dst = append(dst, `,"row":`...)
	}
	return dst
}

func appendText(dst []byte, member, text string) []byte {
	if text == "" {
		return dst
	}
	return jsontext.AppendString(append(dst, member...), []byte(text))
}

// ErrMalformed is a body that no Tailrace wrote.
var ErrMalformed = errors.New("the message is not a change record")

// Parse reads a body. Parents and Row point into it. Reusing one Record saves allocating a repeated For.
func (r *Record) Parse(body []byte) error {
	in := scanner{rest: body}
	if version := in.number(`{"v":`); version > format {
		return fmt.Errorf("a change record has format %d and this Tailrace reads up to %d: run the newer Tailrace that wrote it", version, format)
	}
	r.Op = ""
	if in.skip(`,"op":"`) {
		for _, op := range Ops {
			if in.skip(string(op)) {
				r.Op = op
				break
			}
		}
	}
	r.Version = in.number(`","version":`)
	r.At = int64(in.number(`,"at":`))
	r.Input = int(in.number(`,"tap":`))
	in.text(`,"for":`, &r.For)
	in.text(`,"key":`, &r.Key)
	in.text(`,"reason":`, &r.Reason)
	r.Parents, r.Row = nil, nil
	if in.skip(`,"parents":`) {
		if array := in.value(); len(array) >= 2 {
			r.Parents = array[1 : len(array)-1]
		}
	}
	if in.skip(`,"row":`) && len(in.rest) > 2 {
		r.Row, in.rest = in.rest[:len(in.rest)-1], in.rest[len(in.rest)-1:]
	}
	if r.Op == "" || in.failed || !bytes.Equal(in.rest, Tail) || r.HasRow() != (r.Row != nil) {
		return ErrMalformed
	}
	return nil
}

// HasRow reports whether the operation carries a row.
func (r *Record) HasRow() bool { return r.Op == Update || r.Op == Insert || r.Op == Read }

// RawKey gives the key as text, from the record and the key of its message.
func (r *Record) RawKey(id []byte) string {
	if r.Key == "" && string(id) != emptyID {
		return string(id)
	}
	return r.Key
}

type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) skip(prefix string) bool {
	if len(s.rest) < len(prefix) || string(s.rest[:len(prefix)]) != prefix {
		return false
	}
	s.rest = s.rest[len(prefix):]
	return true
}

func (s *scanner) number(member string) (n uint64) {
	if s.skip(member) {
		digits := 0
		for ; digits < len(s.rest) && s.rest[digits]-'0' <= 9; digits++ {
			n = n*10 + uint64(s.rest[digits]-'0')
		}
		s.rest = s.rest[digits:]
	}
	return n
}

func (s *scanner) value() []byte {
	size := ValueSize(s.rest)
	value := s.rest[:size]
	s.rest = s.rest[size:]
	return value
}

func (s *scanner) text(member string, into *string) {
	if !s.skip(member) {
		*into = ""
		return
	}
	quoted := s.value()
	if len(quoted) == len(*into)+2 && string(quoted[1:len(quoted)-1]) == *into && bytes.IndexByte(quoted, '\\') < 0 {
		return
	}
	var text string
	s.failed = s.failed || json.Unmarshal(quoted, &text) != nil
	*into = text
}
