package record

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func sampleFrame() []byte {
	var batch Batch
	route := &Route{Topic: "t", Tag: "insert", Properties: map[string]string{"p": "1"}}
	batch.Add(route, 5, []byte("a"), []byte("one"))
	batch.Change(KindPut, "position", []byte("7"))
	batch.Add(route, 6, []byte("b"), []byte("two"))
	frame := make([]byte, batch.FrameBytes())
	batch.Seal(frame, Header{Position: 100, Flushed: 40, StoredAt: 9}, func(_ int, selector uint64) Stamp {
		return Stamp{Topic: 3, Queue: int(selector), Offset: 70}
	})
	return frame
}

func describe(frame []byte) (entries []string, err error) {
	_, err = Walk(frame, 100, new(Entry), func(e *Entry) error {
		switch e.Kind {
		case KindRoute:
		case KindMessage:
			route, err := DecodeRoute(e.Route)
			if err != nil {
				return err
			}
			entries = append(entries, fmt.Sprintf("%v %v %s=%s %v", *route, e.Stamp, e.Key, e.Value, RouteTagHash(e.Route) == TagHash(route.Tag)))
		default:
			entries = append(entries, fmt.Sprintf("%d %s=%s", e.Kind, e.Key, e.Value))
		}
		return nil
	})
	return entries, err
}

func TestFrameRoundTrip(t *testing.T) {
	entries, err := describe(sampleFrame())
	require.NoError(t, err)
	require.Equal(t, []string{
		"{t insert map[p:1]} {3 5 70 9} a=one true", "3 position=7", "{t insert map[p:1]} {3 6 70 9} b=two true",
	}, entries)
	require.EqualValues(t, 40, FlushedClaim(append([]byte("TRB noise"), sampleFrame()...), 91))
	require.Zero(t, FlushedClaim(sampleFrame(), 0), "a frame inside a body is not where it says it is")
}

func TestEveryChangedBitAndEveryCutIsDamage(t *testing.T) {
	frame := sampleFrame()
	for bit := range 8 * len(frame) {
		changed := bytes.Clone(frame)
		changed[bit/8] ^= 1 << (bit % 8)
		for _, bad := range [][]byte{changed, frame[:bit/8]} {
			_, err := describe(bad)
			require.ErrorIs(t, err, ErrDamaged, "bit %d", bit)
		}
	}
}

func TestNewerFrameIsRefusedByName(t *testing.T) {
	frame := sampleFrame()
	frame[3]++
	le.PutUint32(frame[4:], headerChecksum(frame))
	_, err := describe(frame)
	require.ErrorIs(t, err, ErrNewerFormat)
	require.ErrorContains(t, err, "commit log has format 2")
}

// FuzzWalk repairs the checksums first, so that the input reaches what lies behind them.
func FuzzWalk(f *testing.F) {
	f.Add(sampleFrame()[HeaderBytes:])
	f.Fuzz(func(t *testing.T, entries []byte) {
		frame := append(make([]byte, HeaderBytes), entries...)
		Header{Position: 100, Size: len(frame)}.put(frame)
		for at := HeaderBytes; entryAt(frame, at) != nil; at += len(entryAt(frame, at)) {
			le.PutUint32(frame[at:], Checksum(0, entryAt(frame, at)[4:]))
		}
		if _, err := describe(frame); err != nil {
			require.ErrorIs(t, err, ErrDamaged)
		}
	})
}
