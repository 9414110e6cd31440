package proxy

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
)

// Rewrite starts a proxy that sends MySQL the result of replace in place of each statement, and returns its address. A real
// server can then give the replies of one that cannot be started here. It does not handle TLS, or statements over 16 MiB.
func Rewrite(t testing.TB, upstream string, replace func(statement string) string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { relay(t, client, upstream, replace) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// relay serves one client until either side hangs up, or the test ends.
func relay(t testing.TB, client net.Conn, upstream string, replace func(string) string) {
	t.Helper()
	defer client.Close()
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	defer context.AfterFunc(t.Context(), func() { _ = client.Close() })()
	var replies sync.WaitGroup
	defer replies.Wait()
	defer server.Close()
	replies.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	for err == nil {
		err = relayPacket(client, server, replace)
	}
}

func relayPacket(client io.Reader, server io.Writer, replace func(string) string) error {
	const comQuery, lengthBits = 3, 24
	var header uint32 // the length, and above it the sequence number, which is 0 for a command
	if err := binary.Read(client, binary.LittleEndian, &header); err != nil {
		return err
	}
	body := make([]byte, header&(1<<lengthBits-1))
	if _, err := io.ReadFull(client, body); err != nil {
		return err
	}
	if header>>lengthBits == 0 && len(body) > 0 && body[0] == comQuery {
		body = append(body[:1], replace(string(body[1:]))...)
		header = uint32(len(body))
	}
	_, err := server.Write(append(binary.LittleEndian.AppendUint32(nil, header), body...))
	return err
}
