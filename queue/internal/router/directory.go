package router

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/queue/internal/notify"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/store"
)

// leadTimeout outlasts the session of a source that was killed.
const leadTimeout = 20 * time.Second

// A remote is an open cluster that is not the primary broker. A source leads it.
type remote struct {
	Cluster
	close func()
}

// A directory keeps the current Table, and the connections to the clusters that it names.
type directory struct {
	primary Backend
	source  bool
	connect func(context.Context, Destination) (Cluster, error)
	fault   *notify.Fault

	table   atomic.Pointer[Table]
	changed notify.Signal
	// changing is held to replace the table or to open a cluster.
	changing notify.Lock
	// catalog is held to make or delete topics and groups. Without it, a group that is made during a move could be
	// made only in the old broker, and would miss every later message.
	catalog  notify.Lock
	watchers sync.WaitGroup
}

func newDirectory(primary Backend, options Options, fault *notify.Fault) *directory {
	d := &directory{primary: primary, source: options.Source, connect: options.Connect, fault: fault}
	d.table.Store(&Table{primary: primary})
	return d
}

// refresh reads the placements, and connects to the clusters that they name.
func (d *directory) refresh(ctx context.Context) error {
	if err := d.changing.Lock(ctx); err != nil {
		return err
	}
	defer d.changing.Unlock()
	if err := d.fault.Err(); err != nil {
		return err
	}
	placements, err := readPlacements(ctx, d.primary)
	if err != nil {
		return err
	}
	opened := map[string]*remote{}
	for topic, p := range placements {
		for _, at := range []*place{&p.Now, p.From} {
			if at == nil || at.Cluster == "" || opened[at.Cluster] != nil || d.table.Load().remotes[at.Cluster] != nil {
				continue
			}
			other, err := d.reopen(ctx, *at)
			if err != nil {
				for _, other := range opened {
					other.close()
				}
				return fmt.Errorf("the topic %s has moved to %s: %w", topic, at.Destination, err)
			}
			opened[at.Cluster] = other
		}
	}
	d.publish(placements, opened)
	return nil
}

func (d *directory) reopen(ctx context.Context, at place) (*remote, error) {
	opened, err := d.connect(ctx, at.Destination)
	if err != nil {
		return nil, err
	}
	if id := opened.ClusterID(); id != at.Cluster {
		_ = opened.Close()
		return nil, record.Invalid("that address now leads to the cluster %s, not %s. To fix it: bring the old one back, or start with an empty queue", id, at.Cluster)
	}
	return d.attach(ctx, opened)
}

// attach leads a cluster if this is the source, and makes its failure the router's. It closes the cluster on an error.
func (d *directory) attach(ctx context.Context, opened Cluster) (*remote, error) {
	used := opened
	if d.source {
		leading, cancel := context.WithTimeout(ctx, leadTimeout)
		defer cancel()
		var err error
		if used, err = opened.Lead(leading); err != nil {
			_ = opened.Close()
			return nil, fmt.Errorf("becoming the source of %s, which another may be: %w", opened.ClusterID(), err)
		}
	}
	closed := make(chan struct{})
	d.watchers.Go(func() {
		select {
		case <-closed:
		case <-used.Failed():
			if err := used.Err(); !errors.Is(err, store.ErrClosed) {
				_ = d.fault.Set(err)
			}
		}
	})
	return &remote{used, sync.OnceFunc(func() {
		close(closed)
		_, _ = used.Close(), opened.Close()
	})}, nil
}

// publish replaces the table, and closes the clusters that no placement names.
func (d *directory) publish(placements map[string]placement, opened map[string]*remote) {
	all := map[string]*remote{}
	maps.Copy(all, d.table.Load().remotes)
	maps.Copy(all, opened)
	table := &Table{primary: d.primary, placements: placements, remotes: map[string]*remote{}}
	for _, p := range placements {
		for _, id := range []string{p.Now.Cluster, p.reading()} {
			if id != "" {
				table.remotes[id] = all[id]
			}
		}
	}
	d.table.Store(table)
	d.changed.Fire()
	for id, other := range all {
		if table.remotes[id] == nil {
			other.close()
		}
	}
}

// alter makes one change to topics or groups in each of the brokers that pick selects.
func (d *directory) alter(ctx context.Context, pick func(*Table) []Backend, change func(Backend) error) error {
	if err := d.catalog.Lock(ctx); err != nil {
		return err
	}
	defer d.catalog.Unlock()
	for _, backend := range pick(d.table.Load()) {
		if err := change(backend); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) close() {
	_ = d.changing.Lock(context.Background()) // it cannot fail with this context
	for _, other := range d.table.Load().remotes {
		other.close()
	}
	d.changing.Unlock()
	d.watchers.Wait()
}
