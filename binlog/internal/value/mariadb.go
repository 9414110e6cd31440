package value

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"sync"
)

func appendUUID(dst, raw []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst = append(hex.AppendEncode(dst, raw[:size]), '-')
		raw = raw[size:]
	}
	return hex.AppendEncode(dst, raw)
}

// appendInet prints an address as MariaDB does. Unlike netip, it shortens a lone zero group and writes ::1.2.3.4.
func appendInet(dst, raw []byte) []byte {
	if len(raw) == 4 {
		return netip.AddrFrom4([4]byte(raw)).AppendTo(dst)
	}
	group := func(i int) uint16 { return binary.BigEndian.Uint16(raw[2*i:]) }
	gapStart, gapLength := -1, 0
	for i, run := 0, 0; i < 8; i++ {
		run++
		if group(i) != 0 {
			run = 0
		} else if run > gapLength {
			gapStart, gapLength = i+1-run, run
		}
	}
	endsInIPv4 := gapStart == 0 && (gapLength == 6 || gapLength == 5 && group(5) == 0xffff)
	for i := 0; i < 8; i++ {
		switch {
		case i == gapStart:
			if i == 0 {
				dst = append(dst, ':')
			}
			dst = append(dst, ':')
			i += gapLength - 1
		case i == 6 && endsInIPv4:
			return netip.AddrFrom4([4]byte(raw[12:])).AppendTo(dst)
		default:
			dst = strconv.AppendUint(dst, uint64(group(i)), 16)
			if i < 7 {
				dst = append(dst, ':')
			}
		}
	}
	return dst
}

const (
	// maxInflated is the servers' own limit on a value.
	maxInflated = 1 << 30
	// maxDeflateRatio keeps a false length from costing memory.
	maxDeflateRatio = 1032
)

type inflater struct {
	source bytes.Reader
	stream io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return &inflater{stream: flate.NewReader(bytes.NewReader(nil))} }}

// appendCompressed decodes a COMPRESSED column. Its first byte is 0 for a value stored as it is. Otherwise it holds
// the method, whether zlib's wrapper is left out, and the size of the length that follows.
func (f *field) appendCompressed(dst, raw []byte, as form) ([]byte, error) {
	if len(raw) == 0 || raw[0] == 0 {
		return f.appendBytes(dst, raw[min(1, len(raw)):], as)
	}
	const zlibMethod, unwrapped, zlibHeaderBytes = 8, 0x08, 2
	r := reader{data: raw[1:]}
	size := bigEndian(r.take(uint64(raw[0] & 7)))
	if raw[0]&unwrapped == 0 {
		r.take(zlibHeaderBytes)
	}
	if r.failed || raw[0]>>4 != zlibMethod || size > min(maxInflated, maxDeflateRatio*uint64(len(raw))) {
		return nil, errMalformed
	}
	start, end := len(dst), len(dst)+int(size)
	dst = slices.Grow(dst, int(size))[:end]
	if inflate(dst[start:], r.data) != nil {
		return nil, errMalformed
	}
	dst, err := f.appendBytes(dst, dst[start:], as)
	if err != nil {
		return nil, err
	}
	return replaceTail(dst, start, end), nil
}

func inflate(into, deflated []byte) error {
	z, _ := inflaters.Get().(*inflater)
	defer inflaters.Put(z)
	z.source.Reset(deflated)
	defer z.source.Reset(nil)
	stream, _ := z.stream.(flate.Resetter) // as flate.NewReader promises
	if err := stream.Reset(&z.source, nil); err != nil {
		return err
	}
	_, err := io.ReadFull(z.stream, into)
	return err
}
