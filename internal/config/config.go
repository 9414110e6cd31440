// Package config reads and validates Tailrace's settings, from a file or from flags and variables.
package config

import (
	"crypto/tls"
	"net/url"
)

// A Config is a whole, validated configuration with its defaults filled in.
type Config struct {
	Source   Source
	Target   Target
	DataDir  string
	Listen   string
	Token    string
	TLS      *tls.Config // for Listen; nil serves plain HTTP
	Queue    Queue
	Consumer Consumer
	Verify   Verify
	// Indexes are in the order of the file. The form without a file has Discover instead.
	Indexes  []Index
	Discover *Discover
}

// Source is the MySQL or MariaDB server.
type Source struct {
	Network, Address string // "tcp" and host:port, or "unix" and a path
	User, Password   string
	Database         string
	TLS              *tls.Config // nil for none
	CopyRate         int         // rows a second; 0 for no limit
	MaxConnections   int
}

// Target is the search engine.
type Target struct {
	URLs           []*url.URL // without credentials
	User, Password string
	APIKey         string
	AWS            *AWS
	TLS            *tls.Config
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
	TLS           *tls.Config // for URL
}

// Consumer says how indexers share the queues.
type Consumer struct {
	Mode     string
	Allocate string
}

// Discover is the form without a file: an index for each table, found at start.
type Discover struct {
	Tables []string // empty for all
	Prefix string
}
