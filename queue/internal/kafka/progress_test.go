package kafka

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
)

var testGroup = groupEntry{Birth: "BIRTH", Start: []int64{3}}

func TestProgressFitsACommitAndReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, stretch := range []int64{1, 2, 50, window} {
		p := progress{birth: testGroup.Birth, finished: offsets.Set{Floor: 1 << 50}, pulled: 1<<50 + window, throttled: true, state: 1 << 50, since: 1 << 41}
		end := p.finished.Floor + window
		for at := p.finished.Floor + 1; at < end; at += 1 + random.Int64N(stretch) {
			from := at
			at = min(end, at+1+random.Int64N(stretch))
			p.finished.Add(from, at)
		}
		metadata := p.metadata()
		require.LessOrEqual(t, len(metadata), 4096)
		read, err := readProgress(testGroup, 0, p.finished.Floor, metadata)
		require.NoError(t, err)
		require.Equal(t, p, read)
	}
}

func TestProgressOfAnotherBirthOrFormat(t *testing.T) {
	read, err := readProgress(testGroup, 0, 9, (&progress{birth: "OTHER"}).metadata())
	require.NoError(t, err)
	require.EqualValues(t, 3, read.finished.Floor)
	_, err = readProgress(testGroup, 0, 9, "2 whatever")
	require.ErrorIs(t, err, record.ErrNewerFormat)
}

func FuzzProgress(f *testing.F) {
	f.Add("1 BIRTH 12 false 4 5 cgIE")
	f.Add("1 BIRTH 12 true 4 5 YgY")
	f.Fuzz(func(t *testing.T, metadata string) {
		if read, err := readProgress(testGroup, 0, 9, metadata); err == nil {
			require.GreaterOrEqual(t, read.finished.Floor, int64(3))
		}
	})
}

func FuzzParts(f *testing.F) {
	f.Add("1/2", "2/2")
	f.Add("2/2", "1/1")
	f.Fuzz(func(t *testing.T, first, second string) {
		var reader decoder
		for _, part := range []string{first, second} {
			message, whole, err := reader.decode(&kgo.Record{Value: []byte("x"), Headers: []kgo.RecordHeader{
				{Key: ownHeader, Value: []byte("1 0")}, {Key: partHeader, Value: []byte(part)},
			}})
			require.NoError(t, err)
			if whole {
				require.Contains(t, []string{"x", "xx"}, string(message.Body))
			}
		}
	})
}
