package childmap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"os"
	"slices"
)

const (
	buckets = 1 << 19
	// bufferBytes of the newest entries are in memory, so small maps need no file.
	bufferBytes = 1 << 20
	// maxStoreBytes bounds the file.
	maxStoreBytes = 1 << 30
	// slackBytes of outdated entries are never worth reading a table again.
	slackBytes = 16 << 20
)

// An entry starts with the place of the one before it in its bucket (4 bytes), its map's id (4), its kind (1), and the
// lengths of its parent and its child (2 each). Those two follow.
const headerBytes = 13

type kind byte

const (
	added kind = iota
	removed
	cleared // the parent has lost all of its children
)

var errFull = errors.New("the child maps have reached their limit of 1 GiB")

// A Store holds the entries of all maps in one append-only file, as a hash table whose buckets are linked lists. The
// file has no name, so it ends with the process. The zero value is ready.
type Store struct {
	// Dir is where the file is made. If that fails, it is made in the directory for temporary files.
	Dir string

	seed    maphash.Seed
	heads   []uint32 // for each bucket, the offset of its newest entry plus 1
	file    *os.File
	flushed int    // the size of the file
	buffer  []byte // follows the file
	scratch []byte
	maps    []*Map // those that are loading or ready
	lastID  uint32
}

// A Moment tells the maps whose loading had begun by then from later ones. The zero value is before all of them.
type Moment uint32

// Now returns the present moment.
func (s *Store) Now() Moment { return Moment(s.lastID) }

// ForgetAfter forgets each map whose loading began after a moment.
func (s *Store) ForgetAfter(moment Moment) {
	for _, m := range slices.Clone(s.maps) {
		if Moment(m.id) > moment {
			m.Forget()
		}
	}
}

// Close forgets every map, and frees the memory and the file. The store can be used again.
func (s *Store) Close() {
	s.ForgetAfter(0)
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	s.heads, s.file, s.flushed, s.buffer = nil, nil, 0, nil
}

func (s *Store) size() int { return s.flushed + len(s.buffer) }

// open gives a map an id that no entry has. It starts afresh if most of the file belongs to forgotten maps.
func (s *Store) open(m *Map) {
	live := 0
	for _, other := range s.maps {
		live += other.bytes
	}
	if s.size() > 2*live+slackBytes {
		s.Close()
	}
	if s.heads == nil {
		s.seed, s.heads = maphash.MakeSeed(), make([]uint32, buckets)
	}
	s.lastID++
	m.id, s.maps = s.lastID, append(s.maps, m)
}

func (s *Store) head(id uint32, parent []byte) *uint32 {
	return &s.heads[(maphash.Bytes(s.seed, parent)+uint64(id))%buckets]
}

func (s *Store) append(id uint32, k kind, parent, child []byte) error {
	if len(s.buffer) >= bufferBytes {
		if err := s.flush(); err != nil {
			return err
		}
	}
	head, order := s.head(id, parent), binary.LittleEndian
	previous := *head
	*head = uint32(s.size() + 1)
	s.buffer = append(order.AppendUint32(order.AppendUint32(s.buffer, previous), id), byte(k))
	s.buffer = order.AppendUint16(order.AppendUint16(s.buffer, uint16(len(parent))), uint16(len(child)))
	s.buffer = append(append(s.buffer, parent...), child...)
	return nil
}

func (s *Store) flush() (err error) {
	if s.size() > maxStoreBytes-2*bufferBytes {
		return errFull
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "child-maps-"); err != nil {
			s.file, err = os.CreateTemp("", "tailrace-child-maps-")
		}
		if err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if _, err := s.file.WriteAt(s.buffer, int64(s.flushed)); err != nil {
		return err
	}
	s.flushed, s.buffer = s.size(), s.buffer[:0]
	return nil
}

// read returns bytes of one entry, which are valid until the next call.
func (s *Store) read(offset, size int) ([]byte, error) {
	if offset >= s.flushed {
		return s.buffer[offset-s.flushed:][:size], nil
	}
	s.scratch = slices.Grow(s.scratch[:0], size)[:size]
	_, err := s.file.ReadAt(s.scratch, int64(offset))
	return s.scratch, err
}

// children goes through a parent's entries from the newest, and takes 1 from the budget for each entry of their bucket.
func (s *Store) children(id uint32, parent []byte, budget *int) (children []string, complete bool, err error) {
	order, decided := binary.LittleEndian, map[string]bool{}
	for place := *s.head(id, parent); place != 0; *budget-- {
		if *budget <= 0 {
			return nil, false, nil
		}
		offset := int(place - 1)
		header, err := s.read(offset, headerBytes)
		if err != nil {
			return nil, false, err
		}
		place = order.Uint32(header)
		if order.Uint32(header[4:]) != id || int(order.Uint16(header[9:])) != len(parent) {
			continue
		}
		k := kind(header[8])
		body, err := s.read(offset+headerBytes, len(parent)+int(order.Uint16(header[11:])))
		if err != nil {
			return nil, false, err
		}
		switch child := string(body[len(parent):]); {
		case !bytes.HasPrefix(body, parent) || decided[child]:
		case k == cleared:
			return children, true, nil
		default:
			decided[child] = true
			if k == added {
				children = append(children, child)
			}
		}
	}
	return children, true, nil
}
