package value

import (
	"encoding/binary"
	"math/bits"
)

// A reader takes fields off a byte slice. Past the end it gives zeros and remembers the failure.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.data, r.failed = nil, true
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) fixed(size uint64) uint64 { return littleEndian(r.take(size)) }

// packed reads the protocol's length-encoded integer.
func (r *reader) packed() uint64 {
	switch first := r.fixed(1); first {
	case 252:
		return r.fixed(2)
	case 253:
		return r.fixed(3)
	case 254:
		return r.fixed(8)
	default:
		return first
	}
}

// counted reads a packed length and that many bytes.
func (r *reader) counted() []byte { return r.take(r.packed()) }

func littleEndian(raw []byte) uint64 {
	switch len(raw) {
	case 2:
		return uint64(binary.LittleEndian.Uint16(raw))
	case 4:
		return uint64(binary.LittleEndian.Uint32(raw))
	case 8:
		return binary.LittleEndian.Uint64(raw)
	}
	var n uint64
	for i := len(raw) - 1; i >= 0; i-- {
		n = n<<8 | uint64(raw[i])
	}
	return n
}

func bigEndian(raw []byte) uint64 {
	var n uint64
	for _, b := range raw {
		n = n<<8 | uint64(b)
	}
	return n
}

func hasBit(bitmap []byte, at int) bool { return bitmap[at>>3]&(1<<(at&7)) != 0 }

// countBits counts the ones among the first n bits.
func countBits(bitmap []byte, n int) int {
	count := 0
	for _, b := range bitmap[:n/8] {
		count += bits.OnesCount8(b)
	}
	if n%8 != 0 {
		count += bits.OnesCount8(bitmap[n/8] << (8 - n%8))
	}
	return count
}
