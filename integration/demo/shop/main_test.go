package main

import (
	"context"
	"net/url"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestLoadsOnceAndKeepsChanging(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	o := options{url: "mysql://root@" + server.Addr + "/shop", reader: "reader:it's"}
	harness.Must(t, o.run(t.Context()))

	reader, err := open(&url.URL{Host: server.Addr, User: url.UserPassword("reader", "it's")}, "shop")
	harness.Must(t, err)
	defer reader.Close()
	var products, newest int
	count := func() {
		harness.Must(t, reader.QueryRow("SELECT COUNT(*), MAX(id) FROM products").Scan(&products, &newest))
	}

	o.rate = 200
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	ended := make(chan error, 1)
	go func() { ended <- o.run(ctx) }()
	for count(); newest <= 1005 && ctx.Err() == nil && len(ended) == 0; count() {
		time.Sleep(50 * time.Millisecond)
	}
	cancel()
	if err := <-ended; err != nil || products != 1000 || newest <= 1005 {
		t.Errorf("%d products, the newest %d: %v", products, newest, err)
	}
}
