package proxy

import (
	"context"
	"net"
	"sync"
	"testing"
)

// serve gives each connection to a new listener to handle, until the test ends. It returns the listener's address.
func serve(t testing.TB, network, address string, handle func(client net.Conn)) string {
	t.Helper()
	listener, err := net.Listen(network, address)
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
			running.Go(func() {
				defer client.Close()
				defer context.AfterFunc(t.Context(), func() { _ = client.Close() })()
				handle(client)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}
