// Demo starts MySQL and Elasticsearch, loads a shop that keeps changing, and runs Tailrace between
// them. Ctrl-C removes it all. Its argument is the tailrace binary; `make demo` builds and passes it.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tailrace/integration/demo/internal/store"
	"tailrace/integration/servers"
)

//go:embed tailrace.yaml
var configuration []byte

const changesPerSecond = 20

const welcome = `
The shop changes %[1]d times a second, and search follows it.

  Search     curl '%[2]s/products/_search?q=title:boots&sort=updated_at:desc&size=3&pretty'
  Dashboard  http://%[3]s
  Status     %[4]s status --url http://%[3]s
  MySQL      mysql://root@%[5]s/shop

Ctrl-C stops everything and removes its data.
`

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-TAILRACE")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1], os.Stdout)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, out io.Writer) error {
	fmt.Fprintln(out, "Starting MySQL and Elasticsearch")
	source, search, err := startServers(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	defer search.Close()

	fmt.Fprintln(out, "Loading the shop")
	shop, err := source.CreateDatabase("shop")
	if err != nil {
		return err
	}
	defer shop.DB.Close()
	if err := store.Load(ctx, shop.DB); err != nil {
		return err
	}
	return trade(ctx, binary, shop, search, out)
}

// startServers returns at once on Ctrl-C. Servers that are still starting die with this process.
func startServers(ctx context.Context) (*servers.MySQLServer, *servers.SearchServer, error) {
	var source *servers.MySQLServer
	var search *servers.SearchServer
	started := make(chan error, 2)
	go func() {
		var err error
		source, err = servers.StartMySQL(servers.MySQLOptions{})
		started <- err
	}()
	go func() {
		var err error
		search, err = servers.StartSearch(servers.SearchOptions{})
		started <- err
	}()
	for range cap(started) {
		select {
		case err := <-started:
			if err != nil {
				return nil, nil, err
			}
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	return source, search, nil
}

// trade runs the shop and Tailrace until ctx ends or one of them fails.
func trade(ctx context.Context, binary string, shop *servers.Database, search *servers.SearchServer, out io.Writer) error {
	dir, err := os.MkdirTemp("", "tailrace-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "tailrace.yaml")
	listen, err := servers.FreeAddr()
	if err = errors.Join(err, os.WriteFile(file, configuration, 0o600)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	tailrace := func(args ...string) error {
		cmd := exec.CommandContext(ctx, binary, args...)
		cmd.Env = append(os.Environ(), "SHOP_MYSQL="+shop.URL(), "SHOP_SEARCH="+search.URL)
		cmd.Stderr = os.Stderr
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 30*time.Second
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("tailrace %s: %w", args[0], err)
		}
		return nil
	}
	group.Go(func() error { return store.Trade(ctx, shop.DB, changesPerSecond) })
	group.Go(func() error {
		return tailrace("run", "--config", file, "--data-dir", filepath.Join(dir, "data"), "--listen", listen)
	})
	group.Go(func() error {
		if err := tailrace("wait", "--url", "http://"+listen, "--timeout", "5m"); err != nil {
			return err
		}
		_, err := fmt.Fprintf(out, welcome, changesPerSecond, search.URL, listen, binary, shop.Server.Addr)
		return err
	})
	return group.Wait()
}
