package change

import (
	"context"
	"slices"
	"strings"

	"tailrace/internal/schema"
)

// KeyPrefix gives what starts the keys of one table of a pattern: its database if that is a pattern, and then its name
// if that is one. Each part is followed by a colon.
func KeyPrefix(pattern, table schema.Name) (prefix []byte) {
	add := func(part string) { prefix = append(EscapePart(append(prefix, part...), len(prefix)), ':') }
	if pattern.SpansDatabases() {
		add(table.Database)
	}
	if pattern.SpansTables() {
		add(table.Table)
	}
	return prefix
}

// TableOf is the reverse of KeyPrefix. It also takes the name under which a row with a NULL in its id is parked.
func TableOf(pattern schema.Name, key string) (table schema.Name, known bool) {
	rest := strings.TrimPrefix(key, NullKeyPrefix)
	table, known = pattern, true
	if pattern.SpansDatabases() {
		table.Database, rest, known = strings.Cut(rest, ":")
		table.Database = unescaper.Replace(table.Database)
	}
	if pattern.SpansTables() && known {
		table.Table, _, known = strings.Cut(rest, ":")
		table.Table = unescaper.Replace(table.Table)
	}
	return table, known
}

// Prefixes reports whether the keys of an input start with a KeyPrefix.
func (s *TopicSpec) Prefixes(input int) bool {
	return s.Inputs[input].Table.IsPattern() && (input > 0 || s.Tenants || len(s.Inputs[0].Key) == 0)
}

// RootsOf gives the root tables whose documents a table of an input can be in, as a name or a pattern.
func (s *TopicSpec) RootsOf(input int, table schema.Name) schema.Name {
	return schema.RootsOf(s.Inputs[0].Table, s.Inputs[input].Table, table)
}

// Tenant gives the tenant of a root table.
func (s *TopicSpec) Tenant(root schema.Name) schema.Tenant {
	tenant := schema.Tenant{Root: root}
	for i := range s.Inputs {
		tenant.Patterns = append(tenant.Patterns, s.Inputs[i].Table)
	}
	return tenant
}

// For gives the spec of one root table alone, with its own names in place of every pattern.
func (s *TopicSpec) For(root schema.Name) *TopicSpec {
	own, tenant := *s, s.Tenant(root)
	own.Inputs, own.Tenants = slices.Clone(s.Inputs), false
	for i := range own.Inputs {
		input := &own.Inputs[i]
		input.Table = tenant.Own(input.Table)
		for _, sql := range []*string{&input.Where, &input.Joins, &input.Predicate, &input.ViaFilter} {
			*sql = tenant.SQL(*sql)
		}
	}
	return &own
}

// Tenants describes those of one index.
type Tenants struct {
	// Count counts the root tables, with those that wait.
	Count   int
	Waiting []WaitingTenant
	// Rootless lists those that have a joined table, and no root table. They have no rows to index, and are not counted.
	Rootless []WaitingTenant
}

// A WaitingTenant has documents that are neither written nor removed. It is copied once it can go on.
type WaitingTenant struct {
	// Root is its root table. It is a pattern if the cause lies in a table that several root tables share.
	Root   schema.Name `json:"root"`
	Reason string      `json:"reason"`
}

// A TenantSink is the Sink of a topic with TopicSpec.Tenants.
type TenantSink interface {
	// Unfit gives the tenants among these tables that the rule can make no documents of.
	Unfit(ctx context.Context, tables []*schema.Table) ([]WaitingTenant, error)
	// NoteTenants is told what to report of them.
	NoteTenants(tenants Tenants)
	// OlderIn is Older, but it may leave out the documents of other databases than these.
	OlderIn(ctx context.Context, databases []string, version uint64, visit func(ids []string) error) error
}
