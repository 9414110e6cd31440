package kafka

import (
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// links are the connections that all of a process's consumers share. A broker answers the requests of one connection
// one after the other, so requests that must not wait for each other go over different channels.
type links struct {
	options Options
	life    context.Context

	mu      sync.Mutex
	clients map[link]*kgo.Client
}

// A link is one connection to one broker. It is opened by its first request, and closed while it is idle.
type link struct {
	pool    *links
	address string
	channel int
}

// The channels to each broker.
const (
	// A commit waits for Kafka's replicas, and a heartbeat may wait for a commit, so both have several channels.
	heartbeatChannels = 4
	commitChannels    = 6

	quietFetchChannel     = 0
	busyFetchChannel      = 1
	firstHeartbeatChannel = 2
	firstCommitChannel    = firstHeartbeatChannel + heartbeatChannels
)

func addressOf(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// connectTo gives a client that is meant for the one broker at an address, which is its only seed.
func (o Options) connectTo(life context.Context, address string, more ...kgo.Opt) (*kgo.Client, error) {
	return o.connect(life, append(more, kgo.SeedBrokers(address), kgo.MetadataMaxAge(time.Hour))...)
}

func (l *links) to(address string, channel int) link { return link{l, address, channel} }

// Request makes one attempt. If ctx ends, the request goes on unseen until it times out, since cancelling it would
// break the connection for everyone.
func (k link) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	client, err := k.pool.client(k)
	if err != nil {
		return nil, err
	}
	var response kmsg.Response
	answered := make(chan error, 1)
	go func() {
		var err error
		if response, err = client.SeedBrokers()[0].Request(k.pool.life, request); err != nil {
			k.pool.discard(k, client)
		}
		answered <- err
	}()
	select {
	case err := <-answered:
		return response, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *links) client(k link) (*kgo.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.life.Err(); err != nil || l.clients[k] != nil {
		return l.clients[k], err
	}
	client, err := l.options.connectTo(l.life, k.address)
	if err == nil {
		l.clients[k] = client
	}
	return client, err
}

// discard also fails the requests that are queued, which would otherwise each wait for a frozen broker in turn.
func (l *links) discard(k link, client *kgo.Client) {
	l.mu.Lock()
	current := l.clients[k] == client
	if current {
		delete(l.clients, k)
	}
	l.mu.Unlock()
	if current {
		client.Close()
	}
}

func (l *links) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, client := range l.clients {
		client.Close()
	}
	clear(l.clients)
}
