package wire

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue/internal/record"
)

func FuzzDeliveries(f *testing.F) {
	message := record.Message{
		Route: &record.Route{Topic: "t", Properties: map[string]string{"p": "1"}}, StoredAt: time.Unix(5, 0), Key: []byte("k"), Body: []byte("b"),
	}
	f.Add(EncodeDeliveries([]Delivery{{1, 2, []record.Message{message, message}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, err := DecodeDeliveries(data); err == nil {
			second, err := DecodeDeliveries(EncodeDeliveries(first))
			require.NoError(t, err)
			require.Equal(t, first, second)
		}
	})
}

func FuzzBytesSurviveJSON(f *testing.F) {
	for _, seed := range []string{"", "plain <text>\n", "\x00\xff", "\u2028"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := json.Marshal(Bytes(data))
		require.NoError(t, err)
		var back Bytes
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, string(data), string(back))
	})
}
