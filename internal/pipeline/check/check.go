// Package check implements the commands check, explain and preview, which read from the servers and change nothing.
package check

import (
	"context"
	"slices"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/pipeline/clusters"
	"tailrace/internal/pipeline/discovery"
	"tailrace/internal/pipeline/tenants"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// Run tests a configuration against its servers, and changes nothing. It tells each finding as it is made.
func Run(ctx context.Context, settings *config.Config, tell func([]finding.Finding)) error {
	search, err := indexer.Connect(ctx, settings.Target)
	if err != nil {
		return err
	}
	defer search.Close()
	database := binlog.Connect(settings.Source)
	defer database.Close()

	tenantSet := new(tenants.Set)
	var db schema.Database
	found, usable := database.Check(ctx, discovery.NeededTables(settings))
	tell(found)
	if usable {
		db = database
	}
	if usable && tenants.HasTemplates(settings) {
		tenantSet, found = checkTenants(ctx, settings, database)
		tell(found)
	}
	rules := tenantSet.Rules(settings.Indexes)
	explained := namesOf(tenantSet.Samples(rules)) // a discovered rule joins nothing, so it is not among them
	if usable && settings.Discover != nil {
		rules, found = checkDiscovery(ctx, settings, database)
		tell(found)
	}
	if found = checkKafka(ctx, settings.Queue); found != nil {
		tell(found)
	}
	found, usable = search.CheckTarget(ctx, namesOf(rules))
	tell(found)
	if !usable {
		search = nil
	}
	for _, rule := range rules {
		found = indexer.CheckIndex(ctx, rule, db, search)
		if db != nil && slices.Contains(explained, rule.Name) {
			found = append(found, checkCost(ctx, database, rule)...)
		}
		if ctx.Err() == nil {
			tell(found)
		}
	}
	return ctx.Err()
}

// checkCost warns of what works but is slow.
func checkCost(ctx context.Context, db *binlog.Database, rule config.Index) []finding.Finding {
	described, err := indexer.DescribeRule(ctx, rule, db)
	if err != nil { // CheckIndex has said why
		return nil
	}
	explained, err := db.Explain(ctx, described)
	found := finding.List{Subject: "index " + rule.Name, Findings: explained.Warnings}
	if err != nil {
		found.AddMessage(finding.Warning, "its queries could not be explained: "+err.Error(), "")
	}
	return found.Findings
}

func namesOf(rules []config.Index) (names []string) {
	for _, rule := range rules {
		names = append(names, rule.Name)
	}
	return names
}

// checkDiscovery returns the rules that discovery makes, and a finding for whatever it leaves out or renames.
func checkDiscovery(ctx context.Context, settings *config.Config, db discovery.Catalog) ([]config.Index, []finding.Finding) {
	rules, findings, err := discovery.Discover(ctx, settings, db, nil)
	found := finding.List{Subject: "source", Findings: findings}
	if err != nil {
		found.AddMessage(finding.Problem, err.Error(), "")
	}
	return rules, found.Findings
}

// checkTenants finds the databases that get an index of their own, and has a finding for each that gets none.
func checkTenants(ctx context.Context, settings *config.Config, db tenants.Database) (*tenants.Set, []finding.Finding) {
	found := finding.List{Subject: "tenants"}
	set, err := tenants.Find(ctx, settings, db, nil)
	if err != nil {
		found.AddMessage(finding.Problem, err.Error(), "")
		return new(tenants.Set), found.Findings
	}
	indexes := map[string]int{}
	for _, tenant := range set.Tenants {
		if tenant.Problem != nil {
			found.AddMessage(finding.Warning, tenant.Sentence(), "")
		} else {
			indexes[tenant.Template]++
		}
	}
	for _, rule := range settings.Indexes {
		if !rule.IsTemplate() {
			continue
		}
		if err := set.Refusal(rule, func(string) error { return nil }); err != nil {
			found.AddMessage(finding.Problem, err.Error(), "")
		} else {
			found.Pass("%s gives an index to %d of the databases", rule.Name, indexes[rule.Name])
		}
	}
	return set, found.Findings
}

// checkKafka signs in at each configured cluster, and looks at the topic of the state there.
func checkKafka(ctx context.Context, settings config.Queue) []finding.Finding {
	found := finding.List{Subject: "queue"}
	for _, cluster := range clusters.All(settings) {
		warnings, err := queue.CheckKafka(ctx, clusters.Options(settings, queue.Destination{Brokers: cluster.Brokers}))
		about := "Kafka at " + cluster.Brokers[0] + ": "
		for _, warning := range warnings {
			found.AddMessage(finding.Warning, about+warning, "")
		}
		if err != nil {
			found.AddMessage(finding.Problem, about+err.Error(), "check its brokers, and "+clusters.LoginSettings(cluster))
		} else {
			found.Add(finding.OK, "", "Kafka at %s answers", cluster.Brokers[0])
		}
	}
	return found.Findings
}
