package document

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync"

	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A tenantSet binds a rule to its tenants. Those whose tables are defined alike share one Bound, called a variant, so a
// thousand tenants usually cost one compilation, and two during a migration. It is safe for concurrent use.
type tenantSet struct {
	layout *Layout
	inputs []schema.Name
	db     schema.Database
	cache  *TenantCache

	mu       sync.Mutex
	variants []*Bound
	byHash   map[[sha256.Size]byte]*Bound
}

func newTenantSet(l *Layout, db schema.Database) *tenantSet {
	return &tenantSet{layout: l, inputs: l.inputTables(), db: db, cache: new(TenantCache), byHash: map[[sha256.Size]byte]*Bound{}}
}

// bound gives the Bound that stands for all tenants.
func (s *tenantSet) bound() *Bound {
	all := &Bound{Layout: s.layout, db: s.db, tenants: s}
	if variants := s.variantList(); len(variants) > 0 {
		all.db, all.readers, all.links = variants[0].db, variants[0].readers, variants[0].links
	}
	return all
}

// variantList gives those that have been bound so far. It gives none for a nil set.
func (s *tenantSet) variantList() []*Bound {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.variants)
}

func (s *tenantSet) databaseOf(root schema.Name) *tenantDatabase {
	return &tenantDatabase{Database: s.db, tenant: schema.Tenant{Root: root, Patterns: s.layout.patterns}}
}

// variantOf gives the variant for a tenant's tables. A failure is not remembered, since the next DDL may cure it.
func (s *tenantSet) variantOf(ctx context.Context, db *tenantDatabase) (*Bound, error) {
	tables, err := s.cache.get(db.tenant.Root, func() (Definitions, error) { return describeAll(ctx, db, s.inputs) })
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	variant := s.byHash[tables.hash]
	s.mu.Unlock()
	if variant != nil {
		return variant, nil
	}
	if variant, err = s.layout.bindVariant(ctx, db, maps.Clone(tables.found)); err != nil {
		s.cache.drop(db.tenant.Root)
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byHash[tables.hash] == nil {
		s.byHash[tables.hash], s.variants = variant, append(s.variants, variant)
	}
	return variant, nil
}

// errOtherDependencies is a tenant whose keys, or whose columns that may be NULL, would need other lookups than the topic has.
var errOtherDependencies = &config.Error{Err: errors.New("its tables differ from the other tenants' in a way that changes what the rule depends on. " +
	"To fix it: give all tenants the same keys and columns, and restart Tailrace")}

// bindVariant binds the rule to one tenant, and makes each check whose failure would keep its builds from succeeding.
func (l *Layout) bindVariant(ctx context.Context, db schema.Database, found Definitions) (variant *Bound, err error) {
	if err := l.requireDropped(ctx, db, found); err != nil {
		return nil, err
	}
	if err := l.requireNamed(found); err != nil {
		return nil, err
	}
	for _, n := range l.nodes {
		for _, table := range found[n.table] {
			if err := l.requireKey(ctx, db, n, table); err != nil {
				return nil, err
			}
		}
	}
	var compiled *config.Compiled
	if l.compiled {
		variant, compiled, err = l.compile(ctx, db, found)
	} else if variant, err = l.bind(ctx, db, found); err == nil {
		err = variant.tryJoins(ctx, found)
	}
	switch {
	case err != nil:
		return nil, err
	case Fingerprint(compiled) != Fingerprint(l.Rule.Compiled):
		return nil, errOtherDependencies
	}
	_, err = variant.generate(l.root())
	return variant, cmp.Or(err, variant.requireRouting())
}

// isUnfit reports whether an error is about one tenant's tables, and not a failure to ask MySQL.
func isUnfit(err error) bool {
	_, lacksTable := errors.AsType[*missingTableError](err)
	return lacksTable || isMisfit(err) || errors.Is(err, schema.ErrUnreadable)
}

// lacksRoot gives the error if it is about the tenant's root table, and otherwise nil.
func (d *tenantDatabase) lacksRoot(err error) *missingTableError {
	if missing, ok := errors.AsType[*missingTableError](err); ok && missing.table == d.tenant.Root {
		return missing
	}
	return nil
}

// isGone reports whether an error says that the tenant has no root table.
func (d *tenantDatabase) isGone(err error) bool {
	return d.lacksRoot(err) != nil && !d.lacksRoot(err).denied
}

// explain words an error for which isUnfit holds.
func (d *tenantDatabase) explain(err error) string {
	if misfit, ok := errors.AsType[*config.Error](err); ok {
		err = misfit.Err
	}
	return d.tenant.Text(err.Error())
}

// An unfitTenant is one that the rule can make no documents of.
type unfitTenant struct {
	change.WaitingTenant
	lacksTable bool
}

// bindAll binds the tenant of each root table among these definitions.
func (s *tenantSet) bindAll(ctx context.Context, tables []*schema.Table) (unfit []unfitTenant, err error) {
	known := make(map[schema.Name]*schema.Table, len(tables))
	for _, table := range tables {
		known[table.Name] = table
	}
	for _, root := range s.layout.Among(tables)[s.layout.Table()] {
		db := s.databaseOf(root.Name)
		db.known = known
		_, err := s.variantOf(ctx, db)
		if isMisfit(err) { // MySQL judges by today's definitions, which may be newer than these
			_, err = s.variantOf(ctx, s.databaseOf(root.Name))
		}
		if err != nil && !isUnfit(err) {
			return nil, err
		} else if err != nil && !db.isGone(err) {
			_, lacksTable := errors.AsType[*missingTableError](err)
			unfit = append(unfit, unfitTenant{change.WaitingTenant{Root: root.Name, Reason: db.explain(err)}, lacksTable})
		}
	}
	return unfit, nil
}

// bindSample binds a few tenants as they are today, which is enough to show what the rule does.
func (l *Layout) bindSample(ctx context.Context, db schema.Database) (*Bound, error) {
	roots, err := db.Expand(ctx, l.patterns[0])
	if err != nil {
		return nil, err
	}
	set := newTenantSet(l, db)
	for _, root := range sample(roots) {
		if _, err := set.variantOf(ctx, set.databaseOf(root)); err != nil && !isUnfit(err) {
			return nil, err
		}
	}
	return set.bound(), nil
}

// Unfit gives the tenants among these definitions that the rule can make no documents of.
func (l *Layout) Unfit(ctx context.Context, db schema.Database, tables []*schema.Table) (waiting []change.WaitingTenant, err error) {
	unfit, err := newTenantSet(l, db).bindAll(ctx, tables)
	for _, tenant := range unfit {
		waiting = append(waiting, tenant.WaitingTenant)
	}
	return waiting, err
}

// DescribeAmong is Describe for a rule with tenants, from definitions that have been read already.
func (l *Layout) DescribeAmong(ctx context.Context, db schema.Database, tables []*schema.Table) (Definitions, error) {
	found := l.Among(tables)
	if l.Rule.SQL == "" || !l.root().showsUnnamed() { // only a history of the result's columns needs the rest
		return found, nil
	}
	set := newTenantSet(l, db)
	_, err := set.bindAll(ctx, tables)
	for _, root := range found[l.Table()] {
		if tables := set.cache.byRoot[root.Name]; tables != nil {
			result := &schema.Table{Name: schema.Name{Table: root.Name.String()}, Columns: set.byHash[tables.hash].readers[l.root()][0].table.Columns}
			found[queryResult] = append(found[queryResult], result)
		}
	}
	return found, err
}

// tenantsMismatch is SchemaMismatch for a rule with tenants. A tenant that can wait by itself is no mismatch.
func (l *Layout) tenantsMismatch(ctx context.Context, db schema.Database, found Definitions) (string, error) {
	switch replaced, err := l.HasReplacedView(ctx, db); {
	case replaced:
		return ChangedMessage, nil
	case err != nil || l.IsolatesTenants():
		return "", err
	}
	unfit, err := newTenantSet(l, db).bindAll(ctx, found.Tables())
	if at := slices.IndexFunc(unfit, func(tenant unfitTenant) bool { return !tenant.lacksTable }); at >= 0 {
		return unfit[at].Reason, nil
	}
	return "", err
}
