// Package precondition holds the one list of what a MySQL server must do so that its binlog carries every change.
// `tailrace check` prints the list, and `tailrace run` tests it at the start and for as long as it runs.
//
// Read asks the server for Facts. Everything else is a function of those.
package precondition

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// Facts are what the preconditions are judged by.
type Facts struct {
	Server wire.Server
	// Head is empty when the binlog is off, or when HeadDenied is set.
	Head       wire.Head
	HeadDenied bool
	// Account is read only when a grant is missing.
	Account string

	Channels []Channel
	// ChannelsDenied is set when the user may not list the channels. On MariaDB, Channels then holds what the status
	// variables tell of them.
	ChannelsDenied bool
	// LastTransactionIsOwn is set, with ChannelsDenied, when MariaDB's GTIDs show that the server has committed a
	// transaction of its own after the last one that it replicated.
	LastTransactionIsOwn bool
	Galera               *Galera // nil unless the server is a Galera node
	Group                *Group  // nil unless Group Replication is configured

	// The caller fills in the rest.

	// Tables are the tables and patterns that must be followed, with the parents that cascade into them.
	Tables []schema.Name
	// TakesWrites is set when there is evidence that the application now writes to this server itself.
	TakesWrites bool
}

// A Channel is one source that the server replicates from.
type Channel struct {
	// Receiver and Applier are the states of the IO thread and the SQL thread: Yes, No or Connecting.
	Receiver, Applier string
	// Received and Applied are positions in the source's binlog.
	Received, Applied wire.Position
	// Behind is the replica's own estimate, Seconds_Behind_Source.
	Behind time.Duration
	Filter ReplicationFilter
	// Failed is set when an error has stopped the SQL thread.
	Failed bool
}

const running = "Yes"

// Read asks a server for the facts. The caller passes the server's settings, which it may have kept for a moment.
// The head is read last, so that it includes all that the channels say they have applied.
func Read(ctx context.Context, conn *wire.Conn, server wire.Server) (*Facts, error) {
	facts := &Facts{Server: server}
	for _, read := range []func(context.Context, *wire.Conn) error{facts.readChannels, facts.readGalera, facts.readGroup, facts.readHead} {
		if err := read(ctx, conn); err != nil {
			return nil, err
		}
	}
	var err error
	if facts.HeadDenied || facts.ChannelsDenied || facts.Group != nil && facts.Group.Denied {
		facts.Account, err = conn.Account(ctx)
	}
	return facts, err
}

func (f *Facts) readHead(ctx context.Context, conn *wire.Conn) (err error) {
	f.Head, err = conn.Head(ctx)
	f.HeadDenied = wire.IsDenied(err)
	if f.HeadDenied || errors.Is(err, wire.ErrNoBinlog) {
		return nil
	}
	return err
}

// currentNames turns the column names of MariaDB and older MySQL into those of MySQL 8.4, in lower case.
var currentNames = strings.NewReplacer("master", "source", "slave", "replica")

func (f *Facts) readChannels(ctx context.Context, conn *wire.Conn) error {
	rows, err := conn.ReplicaStatus(ctx)
	f.ChannelsDenied = wire.IsDenied(err)
	if f.ChannelsDenied && f.Server.MariaDB {
		return f.inferChannel(ctx, conn)
	} else if f.ChannelsDenied {
		return nil
	}
	for _, row := range rows {
		fields := make(map[string]string, len(row))
		for name, text := range row {
			fields[currentNames.Replace(strings.ToLower(name))] = text
		}
		f.Channels = append(f.Channels, channelOf(fields))
	}
	return err
}

func channelOf(fields map[string]string) Channel {
	source := fields["source_host"] + ":" + fields["source_port"] + "/" + fields["source_server_id"]
	position := func(file, offset string) wire.Position {
		number, _ := strconv.ParseUint(fields[offset], 10, 64)
		return wire.Position{Server: source, File: fields[file], Offset: number}
	}
	seconds, _ := strconv.Atoi(fields["seconds_behind_source"]) // NULL while a thread is stopped
	return Channel{
		Receiver: fields["replica_io_running"],
		Applier:  fields["replica_sql_running"],
		Received: position("source_log_file", "read_source_log_pos"),
		Applied:  position("relay_source_log_file", "exec_source_log_pos"),
		Behind:   time.Duration(seconds) * time.Second,
		Filter:   filterOf(fields),
		Failed:   cmp.Or(fields["last_sql_errno"], "0") != "0",
	}
}

// inferChannel learns what it can of MariaDB's replication without the grant SLAVE MONITOR. A replica that is stopped
// looks the same here as one that has been reset, since RESET SLAVE ALL keeps gtid_slave_pos and the heartbeat period.
func (f *Facts) inferChannel(ctx context.Context, conn *wire.Conn) error {
	status, err := conn.GlobalStatus(ctx, "Slave_running", "Slaves_running", "Slave_heartbeat_period")
	if err != nil {
		return err
	}
	var replicated, logged string
	err = conn.Query(ctx, "SELECT @@global.gtid_slave_pos, @@global.gtid_binlog_pos", func(values [][]byte) error {
		replicated, logged = string(values[0]), string(values[1])
		return nil
	})
	if err != nil {
		return err
	}
	appliers, _ := strconv.Atoi(status["slaves_running"])
	heartbeat, _ := strconv.ParseFloat(status["slave_heartbeat_period"], 64)
	if appliers == 0 && heartbeat == 0 && replicated == "" {
		return nil
	}
	channel := Channel{Receiver: "No", Applier: "No", Filter: filterOf(f.Server.Variables)}
	if appliers > 0 {
		channel.Applier = running
	}
	// Slave_running tells only of the unnamed connection. A heartbeat period of 0 means that there is no such one.
	if status["slave_running"] == "ON" || appliers > 0 && heartbeat == 0 {
		channel.Receiver = running
	}
	f.Channels = []Channel{channel}
	f.LastTransactionIsOwn = appliers == 0 && ownTransactionIsLast(f.Server.Variables["server_id"], replicated, logged)
	return nil
}

// ownTransactionIsLast compares two MariaDB GTID positions. Only transactions of one domain have an order.
func ownTransactionIsLast(serverID, replicated, logged string) bool {
	last := func(position string) map[uint32]*mysql.MariadbGTID {
		byDomain := map[uint32]*mysql.MariadbGTID{}
		for text := range strings.SplitSeq(position, ",") {
			gtid, err := mysql.ParseMariadbGTID(text)
			if err == nil && text != "" {
				byDomain[gtid.DomainID] = gtid
			}
		}
		return byDomain
	}
	theirs := last(replicated)
	for domain, gtid := range last(logged) {
		later := len(theirs) == 0 || theirs[domain] != nil && gtid.SequenceNumber > theirs[domain].SequenceNumber
		if later && strconv.FormatUint(uint64(gtid.ServerID), 10) == serverID {
			return true
		}
	}
	return false
}
