// Package config reads and validates Tailrace's settings, from a file or from flags and variables.
package config

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"tailrace/internal/secret"
)

// A Config is a whole, validated configuration with its defaults filled in.
type Config struct {
	Source    Source
	Target    Target
	DataDir   string
	Listen    string
	Token     *secret.Text
	TLS       *secret.TLS // for Listen; nil serves plain HTTP
	Queue     Queue
	Consumer  Consumer
	Verify    Verify
	SpotCheck SpotCheck
	Alerts    Alerts
	Log       Log
	// SealSecret lets the sealed parent references outlive the stored state. It may be empty. Unlike the other secrets,
	// it is read only once.
	SealSecret string
	// Revision is the text under x-revision, by which a deployment can tell that its file is in force.
	Revision string
	// File names what was read: a path, TAILRACE_CONFIG_YAML, or nothing.
	File string
	// Indexes are in the order of the file. The form without a file has Discover instead.
	Indexes  []Index
	Discover *Discover

	loading loading
}

// Source is the MySQL or MariaDB server.
type Source struct {
	Network, Address string // "tcp" and host:port, or "unix" and a path
	User             string
	Password         *secret.Text
	Database         string
	TLS              *secret.TLS // nil for none
	CopyRate         int         // rows a second; 0 for no limit
	MaxConnections   int
	// AuthorityOnly accepts any name in a certificate that an authority of TLS has signed, as MySQL's VERIFY_CA does.
	AuthorityOnly bool
	// AWS is set for an IAM login to Amazon RDS, and TLS is then set too. Its Region may be empty.
	AWS *AWS
	// Dialer is nil except in the simulator, where it stands in for the network.
	Dialer Dialer
}

// A Dialer opens connections, as net.Dialer does.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Target is the search engine.
type Target struct {
	URLs             []*url.URL // without credentials
	User             string
	Password, APIKey *secret.Text
	AWS              *AWS
	TLS              *secret.TLS
	// Transport is nil except in tests, where it stands in for the network.
	Transport http.RoundTripper
}

// AWS asks for requests signed with SigV4.
type AWS struct{ Region, Service string }

// Queue chooses and sizes the broker.
type Queue struct {
	SyncFlush     bool
	TransientPool bool
	MaxDisk       int64
	Queues        int
	URL           string
	TLS           *secret.TLS // for URL
	Retention     time.Duration
	Kafka         *Kafka  // nil for the embedded broker
	Clusters      []Kafka // those that topics may move to, where they need TLS or a login
	// Name starts the names of all that is in Kafka. Advertise is the URL at which standbys reach this process, if set.
	Name, Advertise string
}

// Kafka is a cluster that stands in for the embedded broker.
type Kafka struct {
	Brokers []string // host:port
	TLS     *secret.TLS
	SASL    *SASL
}

// Consumer says how indexers share the queues.
type Consumer struct {
	Mode     string
	Allocate string

	Queues        []int         // for "config": the queues that this process takes
	Room          string        // for "nearby": where this process runs
	Rooms         []string      // for "room": the rooms whose queues it takes
	QueueRooms    []string      // for "room" and "nearby": the room of queue 0, 1 and so on, repeated
	Within        string        // for "nearby": the strategy inside a room
	VirtualNodes  int           // for "hash"
	InvisibleTime time.Duration // for the mode "pop"
	Rate          int           // messages a second; 0 for no limit
}

// SpotCheck keeps comparing a few documents with MySQL.
type SpotCheck struct {
	Rate   int // documents a second for all indexes together; 0 for off
	Repair bool
}

// Log says how the process writes its log.
type Log struct {
	Format string // "console" or "json"
	Level  string // "debug", "info", "warn" or "error"
}

// Discover is the form without a file: an index for each table, found at start.
type Discover struct {
	Tables []string // empty for all
	Prefix string
	Origin Origin `json:"-"` // has the keys "tables" and "prefix"
}
