package precondition

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/wire"
	"tailrace/binlog/internal/wire/wiretest"
	"tailrace/internal/schema"
)

func threads(receiver, applier string) []Channel {
	return []Channel{{Receiver: receiver, Applier: applier}}
}

func filtering(filters ...ReplicationFilter) (channels []Channel) {
	for _, filter := range filters {
		channels = append(channels, Channel{Receiver: "Yes", Applier: "Yes", Filter: filter})
	}
	return channels
}

func TestProblems(t *testing.T) {
	const (
		hides   = "hides"
		stops   = "stops"
		passes  = "may pass"
		both    = "hides, may pass"
		nothing = ""
	)
	for name, c := range map[string]struct {
		variables   string
		facts       Facts
		kind, words string
	}{
		"a primary":                     {"log_replica_updates=OFF", Facts{}, nothing, ""},
		"a replica":                     {"", Facts{Channels: threads("Yes", "Yes")}, nothing, ""},
		"statements":                    {"binlog_format=MIXED", Facts{}, hides, "SET PERSIST binlog_format"},
		"no grant for the head":         {"", Facts{HeadDenied: true}, stops, "GRANT REPLICATION CLIENT"},
		"unlogged updates":              {"log_replica_updates=OFF", Facts{Channels: threads("Yes", "Yes")}, hides, "log_replica_updates = ON"},
		"the older name":                {"log_replica_updates= log_slave_updates=OFF", Facts{Channels: threads("Yes", "Yes")}, hides, "log_slave_updates = ON"},
		"a stopped applier":             {"", Facts{Channels: threads("Yes", "No")}, stops, "SQL thread is stopped"},
		"own writes while connected":    {"", Facts{Channels: threads("Yes", "No"), TakesWrites: true}, stops, "START REPLICA"},
		"a stopped receiver":            {"read_only=ON", Facts{Channels: threads("No", "Yes")}, stops, "IO thread is stopped"},
		"a lost primary":                {"read_only=ON", Facts{Channels: threads("Connecting", "Yes")}, passes, "not connected"},
		"stopped or promoted":           {"", Facts{Channels: threads("No", "No")}, passes, "RESET REPLICA ALL"},
		"promoted":                      {"log_replica_updates=OFF", Facts{Channels: threads("No", "No"), TakesWrites: true}, nothing, ""},
		"repaired by hand":              {"", Facts{Channels: []Channel{{Receiver: "No", Applier: "No", Failed: true}}, TakesWrites: true}, passes, "START REPLICA"},
		"read-only is never promoted":   {"read_only=ON", Facts{Channels: threads("No", "No"), TakesWrites: true}, stops, "START REPLICA"},
		"one of two channels":           {"", Facts{Channels: append(threads("Yes", "Yes"), threads("No", "No")...), TakesWrites: true}, stops, "are stopped"},
		"stopped and hidden":            {"", Facts{Channels: threads("No", "No"), ChannelsDenied: true}, passes, "GRANT SLAVE MONITOR"},
		"a parent's database":           {"", Facts{Head: wire.Head{Only: "shop"}}, hides, `"crm"`},
		"an ignored database":           {"", Facts{Head: wire.Head{NeverLogged: "a,crm"}}, hides, `"crm"`},
		"do_db overrides ignore_db":     {"", Facts{Head: wire.Head{Only: "shop,crm", NeverLogged: "crm"}}, nothing, ""},
		"a filter in another case":      {"lower_case_table_names=1", Facts{Head: wire.Head{Only: "SHOP,Crm"}}, nothing, ""},
		"a replication filter":          {"", Facts{Channels: filtering(ReplicationFilter{DoDB: "shop"})}, hides, "replicate_do_db leaves out crm.people"},
		"a channel for each database":   {"", Facts{Channels: filtering(ReplicationFilter{DoDB: "shop"}, ReplicationFilter{DoDB: "crm"})}, nothing, ""},
		"Galera":                        {"", Facts{Galera: &Galera{"Synced", true, true}}, nothing, ""},
		"Galera's default":              {"log_replica_updates=OFF", Facts{Galera: &Galera{"Synced", true, true}}, hides, "Galera node with"},
		"a Galera donor":                {"", Facts{Galera: &Galera{"Donor/Desynced", true, true}}, passes, "Donor"},
		"a Galera joiner":               {"", Facts{Galera: &Galera{"Joined", true, true}}, passes, "Joined"},
		"Galera without a quorum":       {"", Facts{Galera: &Galera{"Initialized", false, false}}, passes, "cut off"},
		"a group's member":              {"read_only=ON", Facts{Group: &Group{State: "ONLINE"}}, nothing, ""},
		"a recovering member":           {"read_only=ON", Facts{Group: &Group{State: "RECOVERING"}}, passes, "RECOVERING"},
		"a member that left for good":   {"", Facts{Group: &Group{State: "OFFLINE"}, TakesWrites: true}, nothing, ""},
		"a secondary without the grant": {"read_only=ON", Facts{Group: &Group{Denied: true}}, stops, "performance_schema.replication_group_members"},
		"a primary without the grant":   {"", Facts{Group: &Group{Denied: true}, TakesWrites: true}, passes, "GRANT SELECT ON performance_schema"},
		"a primary that has caught up":  {"", Facts{Group: &Group{Denied: true, CaughtUp: true}, TakesWrites: true}, nothing, ""},
		"a member without a quorum":     {"", Facts{Group: &Group{State: "ONLINE", NoQuorum: true}, TakesWrites: true}, passes, "majority"},
		"a member in error":             {"read_only=ON", Facts{Group: &Group{State: "ERROR"}}, passes, "is ERROR"},
		"Galera that is not ready":      {"", Facts{Galera: &Galera{"Synced", true, false}}, passes, "wsrep_ready"},
		"a transfer by mysqldump":       {"wsrep_sst_method=mysqldump", Facts{Galera: &Galera{"Joined", true, true}}, both, "Joined"},
	} {
		c.facts.Server = wiretest.ServerWith(c.variables)
		c.facts.Tables = []schema.Name{{Database: "shop", Table: "*"}, {Database: "crm", Table: "people"}, {Database: "crm", Table: "firms"}}
		problems := c.facts.Problems()
		if c.kind == nothing {
			assert.Empty(t, problems, name)
		} else if assert.Len(t, problems, 1, name) {
			assert.Contains(t, fmt.Sprint(problems), c.words, name)
			assert.Equal(t, c.kind == hides || c.kind == both, problems[0].Hides, name)
			assert.Equal(t, c.kind == passes || c.kind == both, problems[0].MayPass, name)
		}
	}
}

func TestReplicationFiltersAreTriedInTheServersOrder(t *testing.T) {
	for filter, want := range map[ReplicationFilter]string{
		{}:                                     "",
		{DoDB: "a,shop", IgnoreDB: "shop"}:     "",
		{DoDB: "Shop"}:                         "replicate_do_db",
		{IgnoreDB: "shop", DoTable: "shop.t1"}: "replicate_ignore_db",
		{DoTable: "shop.t1", WildIgnoreTable: "%.%"}: "",
		{DoTable: "shop.t2"}:                         "replicate_do_table",
		{IgnoreTable: "shop.t1", WildDoTable: "%.%"}: "replicate_ignore_table",
		{WildDoTable: "a.%,sh%.t_"}:                  "",
		{WildDoTable: `shop.t\_`}:                    "replicate_wild_do_table",
		{RewriteDB: "(a,b),(shop,ops)"}:              "replicate_rewrite_db",
		{RewriteDB: "a->b,shop->ops"}:                "replicate_rewrite_db",
		{RewriteDB: "(live,shop),(shop,ops)"}:        "",
		{WildIgnoreTable: "shop.%"}:                  "replicate_wild_ignore_table",
		{WildIgnoreTable: "shop.t,sho..t1,(.%"}:      "",
	} {
		assert.Equal(t, want, filter.excludedBy(wiretest.ServerWith(""), schema.Name{Database: "shop", Table: "t1"}), "%+v", filter)
	}
}

func TestMariaDBGTIDsShowWhoWroteLast(t *testing.T) {
	assert.True(t, ownTransactionIsLast("2", "0-1-10", "0-2-11"))
	assert.True(t, ownTransactionIsLast("2", "", "0-2-1"))
	assert.False(t, ownTransactionIsLast("2", "0-1-10", "0-1-10"))
	assert.False(t, ownTransactionIsLast("2", "0-1-10", "0-2-3"), "an old transaction, where replicated ones are not logged")
	assert.False(t, ownTransactionIsLast("2", "0-1-10", "0-1-10,7-2-99"), "another domain has no order")
	assert.False(t, ownTransactionIsLast("2", "0-1-10", ""))
}
