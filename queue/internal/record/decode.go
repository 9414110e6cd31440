package record

import "bytes"

// DecodeHeader verifies the header of the frame that data starts with, which must belong at position.
// It does not check that data holds the whole frame.
func DecodeHeader(data []byte, position int64) (Header, error) {
	if len(data) < HeaderBytes || string(data[:3]) != magic || le.Uint32(data[4:]) != headerChecksum(data) {
		return Header{}, Damaged("no valid batch header")
	}
	if data[3] > Version {
		return Header{}, Newer("commit log", data[3], Version)
	}
	h := Header{int64(le.Uint64(data[8:])), int64(le.Uint64(data[16:])), int64(le.Uint64(data[24:])), int(le.Uint32(data[32:]))}
	if h.Position != position || h.Size < HeaderBytes || h.Size > MaxFrameBytes {
		return Header{}, Damaged("a batch header that belongs elsewhere")
	}
	return h, nil
}

// FlushedClaim searches data, which starts at position, for frame headers and returns the furthest position that
// any of them says was synced. Bad bytes before that position cannot be an unfinished write.
func FlushedClaim(data []byte, position int64) (flushed int64) {
	for at := 0; ; at++ {
		next := bytes.Index(data[at:], []byte(magic))
		if next < 0 {
			return flushed
		}
		at += next
		if h, err := DecodeHeader(data[at:], position+int64(at)); err == nil {
			flushed = max(flushed, h.Flushed)
		}
	}
}

// An Entry is one decoded part of a frame. Its slices point into the frame.
type Entry struct {
	Kind       Kind
	At, Size   int // within the bytes that it was decoded from
	Key, Value []byte
	Route      []byte // a message's whole route entry, not verified
	Stamp             // of a message
}

// Decode verifies and decodes the entry at an index of data. A message's route lies before it in data.
func (e *Entry) Decode(data []byte, at int) error {
	entry := entryAt(data, at)
	if entry == nil {
		return Damaged("a record runs past the end of the log")
	}
	if le.Uint32(entry) != Checksum(0, entry[4:]) {
		return Damaged("a record fails its checksum")
	}
	if !e.split(data, at, entry) {
		return Damaged("a record is malformed")
	}
	return nil
}

func entryAt(data []byte, at int) []byte {
	if at < 0 || at > len(data)-entryPrefix-4 {
		return nil
	}
	size := int(le.Uint32(data[at+4:]))
	if size < entryPrefix+4 || size > len(data)-at {
		return nil
	}
	return data[at : at+size : at+size]
}

func (e *Entry) split(data []byte, at int, entry []byte) bool {
	e.Kind, e.At, e.Size = Kind(entry[8]), at, len(entry)
	first, rest := int(le.Uint32(entry[entryPrefix:])), entry[entryPrefix+4:]
	switch e.Kind {
	case KindRoute:
		e.Key, e.Value = nil, rest
		return true
	case KindMessage:
		end := len(entry) - messageStamp
		if end < messageHead {
			return false
		}
		keyEnd := messageHead + int(le.Uint32(rest))
		if e.Route = entryAt(data[:at], at-first); e.Route == nil || keyEnd > end {
			return false
		}
		e.Key, e.Value, e.Stamp = entry[messageHead:keyEnd:keyEnd], entry[keyEnd:end:end], readStamp(entry[end:])
		return true
	case KindPut, KindDelete, KindCatalogPut, KindCatalogDelete:
		if first > len(rest) {
			return false
		}
		e.Key, e.Value = rest[:first:first], rest[first:]
		return true
	}
	return false
}

// Walk verifies the frame that data starts with, and calls visit, unless it is nil, with each entry in turn.
// It stops at the first fault, so a caller that needs a batch whole or not at all walks it twice.
func Walk(data []byte, position int64, e *Entry, visit func(*Entry) error) (Header, error) {
	h, err := DecodeHeader(data, position)
	if err != nil {
		return h, err
	}
	if h.Size > len(data) {
		return h, Damaged("a batch runs past the end of the log")
	}
	for at := HeaderBytes; at < h.Size; at += e.Size {
		if err := e.Decode(data[:h.Size], at); err != nil {
			return h, err
		}
		if visit != nil {
			if err := visit(e); err != nil {
				return h, err
			}
		}
	}
	return h, nil
}
