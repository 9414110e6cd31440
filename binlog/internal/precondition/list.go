package precondition

import (
	"fmt"
	"slices"

	"tailrace/internal/schema"
)

// A Problem is a precondition that does not hold.
type Problem struct {
	Cause, Fix string
	// Hides is set when changes bypass the binlog while the problem lasts. The indexes must be compared with their
	// tables once it has ended. Any other problem only delays changes.
	Hides bool
	// MayPass is set when the problem can end without an operator, so that it is no reason to refuse to start.
	MayPass bool
}

// Problems gives every precondition that fails, the most basic first.
func (f *Facts) Problems() []Problem {
	return slices.Concat(f.binlogProblems(), spelledFor(f.Server, f.replicaProblems()), f.clusterProblems())
}

// Warnings gives what works, but with less evidence or at a cost.
func (f *Facts) Warnings() (warnings []Problem) {
	if f.Head.Filtered() {
		warnings = append(warnings, Problem{
			Cause: "the binlog has a filter (binlog_do_db or binlog_ignore_db), so it lacks a TRUNCATE, ALTER, RENAME or DROP that is run from " +
				"another default database. To make up for that, indexes are compared with their tables after such statements and after each restart",
			Fix: removeBinlogFilter,
		})
	}
	if f.ChannelsDenied && f.Server.MariaDB && f.Head.File != "" {
		warnings = append(warnings, Problem{
			Cause: "the user cannot ask whether this server is a replica, or how late it is, so neither the lag nor `wait` would count a replica's delay",
			Fix:   f.monitorGrant(),
		})
	}
	return append(warnings, f.clusterWarnings()...)
}

const removeBinlogFilter = "remove binlog_do_db and binlog_ignore_db from the server's settings, and restart it"

func (f *Facts) binlogProblems() (problems []Problem) {
	if f.Server.Variables["log_bin"] != "ON" {
		problems = append(problems, Problem{Cause: "MySQL's binary log is off (log_bin is OFF)", Hides: true, Fix: map[Host]string{
			SelfHosted: "start the server with --log-bin=binlog --binlog-format=ROW --server-id=1, and without --skip-log-bin",
			RDS:        "turn on automated backups: aws rds modify-db-instance --db-instance-identifier NAME --backup-retention-period 1",
			Aurora:     "set binlog_format to ROW in the DB cluster parameter group, and reboot the writer",
			CloudSQL:   "turn on point-in-time recovery: gcloud sql instances patch NAME --enable-bin-log",
			Azure:      "point source.url at a flexible server, whose binlog is always on",
		}[HostOf(f.Server)]})
	} else if format := f.Server.Variables["binlog_format"]; format != "ROW" && format != "" {
		problems = append(problems, Problem{
			Cause: fmt.Sprintf("MySQL's binlog_format is %s, not ROW", format), Fix: HowToSet(f.Server, "binlog_format", "'ROW'"), Hides: true,
		})
	}
	if f.Server.Variables["server_id"] == "0" {
		problems = append(problems, Problem{Cause: "server_id is 0, so MySQL sends its binlog to nobody", Fix: HowToSet(f.Server, "server_id", "1")})
	}
	if f.HeadDenied {
		problems = append(problems, MissingGrant(f.Account, "REPLICATION CLIENT ON *.*"))
	}
	for _, table := range f.namedTables() {
		if isLogged(f.Server, f.Head, table.Database) {
			continue
		}
		problem := Problem{Cause: fmt.Sprintf("MySQL leaves the database %q out of its binlog", table.Database), Fix: removeBinlogFilter, Hides: true}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	return problems
}

// MissingGrant is the problem of an account that lacks a grant, such as "SELECT ON shop.*".
func MissingGrant(account, grant string) Problem {
	return Problem{Cause: fmt.Sprintf("the user %s lacks %s", account, grant), Fix: fmt.Sprintf("GRANT %s TO %s;", grant, account)}
}

func (f *Facts) monitorGrant() string { return MissingGrant(f.Account, "SLAVE MONITOR ON *.*").Fix }

func (f *Facts) readOnly() bool {
	setting := f.Server.Variables["read_only"]
	return setting != "OFF" && setting != ""
}

// Receiving reports whether the server is connected to a primary or a group.
func (f *Facts) Receiving() bool {
	return f.Group != nil && f.Group.State == online || slices.ContainsFunc(f.Channels, func(c Channel) bool { return c.Receiver == running })
}

// mayBePromoted reports whether the server could be a former replica that has kept its replication settings.
func (f *Facts) mayBePromoted() bool { return !f.readOnly() && !f.Receiving() }

// Promoted reports whether the server is a former replica. Being writable is not enough, since many replicas are.
// Writes to a replica whose SQL thread has failed are taken for an operator's repair.
func (f *Facts) Promoted() bool {
	failed := slices.ContainsFunc(f.Channels, func(c Channel) bool { return c.Failed })
	if f.Group != nil && f.Group.Denied { // it may well be ONLINE
		return false
	}
	return (len(f.Channels) > 0 || f.Group != nil) && f.mayBePromoted() && f.TakesWrites && !failed
}

// IsReplica reports whether the server gets changes from a primary or a group, and tells how far it has come.
func (f *Facts) IsReplica() bool {
	return !f.Promoted() && (len(f.Channels) > 0 && !f.ChannelsDenied || f.Group != nil && !f.Group.Denied)
}

// unloggedUpdates is the problem of a server that applies others' changes without logging them.
func (f *Facts) unloggedUpdates(role string) []Problem {
	name := "log_replica_updates"
	if f.Server.Variables[name] == "" {
		name = "log_slave_updates"
	}
	if f.Server.Variables[name] != "OFF" {
		return nil
	}
	fix := "put " + name + " = ON into the server's option file, and restart it"
	if HostOf(f.Server) != SelfHosted {
		fix = "turn on the replica's own binlog (automated backups on RDS, --enable-bin-log on Cloud SQL), or point source.url at the primary"
	}
	cause := fmt.Sprintf("this server is %s with %s OFF, so its binlog lacks the changes that it replicates", role, name)
	return []Problem{{Cause: cause, Fix: fix, Hides: true}}
}

func (f *Facts) replicaProblems() []Problem {
	if len(f.Channels) == 0 || f.Promoted() {
		return nil
	}
	problems := slices.Concat(f.unloggedUpdates("a replica"), f.filteredTables())
	for i := range problems {
		problems[i].Fix += f.ifPromoted()
	}
	for _, channel := range f.Channels {
		if channel.Receiver != running || channel.Applier != running {
			return append(problems, f.stoppedChannel(channel))
		}
	}
	return problems
}

// ifPromoted ends a fix with the statement that decides whether the server still is a replica.
func (f *Facts) ifPromoted() string {
	switch {
	case f.Receiving():
		return ""
	case f.ChannelsDenied:
		return ". If it has been promoted, run RESET REPLICA ALL; and let Tailrace see that with " + f.monitorGrant()
	}
	return ". If it has been promoted, run STOP REPLICA; RESET REPLICA ALL;"
}

func (f *Facts) stoppedChannel(channel Channel) Problem {
	problem := Problem{Fix: "see SHOW REPLICA STATUS for an error, and run START REPLICA", MayPass: f.mayBePromoted()}
	var state string
	switch {
	case channel.Applier != running && (channel.Receiver == running || f.ChannelsDenied):
		state = "SQL thread is stopped"
	case channel.Applier != running:
		state = "SQL thread and IO thread are stopped"
	case channel.Receiver == "No" && !f.ChannelsDenied:
		state = "IO thread is stopped"
	default:
		state, problem.MayPass = "IO thread is not connected to its primary", true
		problem.Fix = "see SHOW REPLICA STATUS for an error, check the primary, and run START REPLICA"
	}
	problem.Cause = "this server is a replica whose " + state + ", so it falls behind and cannot tell its own delay"
	problem.Fix += f.ifPromoted()
	return problem
}

// filteredTables names the first table that every channel leaves out.
func (f *Facts) filteredTables() []Problem {
	for _, table := range f.namedTables() {
		var option string
		for _, channel := range f.Channels {
			option = channel.Filter.excludedBy(f.Server, table)
			if option == "" {
				break
			}
		}
		if option != "" {
			return []Problem{{
				Cause: fmt.Sprintf("this server is a replica whose %s leaves out %s, so the primary's changes to it never arrive", option, table),
				Fix:   "change " + option + " to let that table through and reload its rows from the primary, or point source.url at the primary",
				Hides: true, // the rows may be reloaded without the binlog
			}}
		}
	}
	return nil
}

// HasFilters reports whether the server may leave out some tables' changes. Only then does Tables matter.
func (f *Facts) HasFilters() bool { return f.Head.Filtered() || len(f.Channels) > 0 }

// namedTables leaves out the patterns of databases, since a filter can only be judged for the tables that they match.
func (f *Facts) namedTables() []schema.Name {
	return slices.DeleteFunc(slices.Clone(f.Tables), schema.Name.SpansDatabases)
}
