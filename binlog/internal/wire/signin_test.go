package wire

import (
	"io"
	"net"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestGuardSeesASwitchThatArrivesInPieces(t *testing.T) {
	t.Parallel()
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		_, _ = io.WriteString(far, "\x16\x00\x00\x02\xfemysql_clear_password\x00")
	}()
	guard := &clearPasswordGuard{Conn: near}
	_, err := io.ReadAll(iotest.OneByteReader(guard))
	require.NoError(t, err)
	_, err = guard.Write([]byte("password"))
	require.ErrorIs(t, err, ErrClearPassword)
}
