package document

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A tenantDatabase shows one tenant's tables under the rule's general names. It translates the names in each statement
// on its way to MySQL, and those in each definition on its way back.
type tenantDatabase struct {
	schema.Database
	tenant schema.Tenant
	// known holds definitions under their own names, which then need not be read. It may be nil.
	known map[schema.Name]*schema.Table
}

// A missingTableError is a table that a tenant lacks, or that the user may not read.
type missingTableError struct {
	table  schema.Name
	denied bool
}

func (e *missingTableError) Error() string {
	if e.denied {
		return fmt.Sprintf("the user may not read the table %s. To fix it: GRANT SELECT ON %s.* TO the user", e.table, schema.Quote(e.table.Database))
	}
	return fmt.Sprintf("the table %s does not exist. To fix it: create it, or drop the tenant's other tables", e.table)
}

// Describe fails with a *missingTableError unless a pattern has its table.
func (d *tenantDatabase) Describe(ctx context.Context, general schema.Name) (tables []*schema.Table, err error) {
	own := d.tenant.Own(general)
	if tables = []*schema.Table{d.known[own]}; tables[0] == nil {
		tables, err = d.Database.Describe(ctx, own)
	}
	switch {
	case err != nil || len(tables) == 0 && !general.IsPattern():
		return nil, err
	case len(tables) == 0:
		_, err := d.Database.Columns(ctx, "SELECT * FROM "+own.SQL()+" LIMIT 0")
		if err != nil && !errors.Is(err, schema.ErrRefused) {
			return nil, err
		}
		return nil, &missingTableError{table: own, denied: errors.Is(err, schema.ErrDenied)}
	case tables[0].View && general.IsPattern():
		return nil, &config.Error{Err: fmt.Errorf("%s is a view, and a pattern cannot stand for views: write the view's SELECT under sql", own)}
	}
	table := tables[0].Rename(d.tenant.General)
	if !general.IsPattern() {
		table.Name = tables[0].Name
	}
	return []*schema.Table{table}, nil
}

func (d *tenantDatabase) List(ctx context.Context, database string) ([]schema.Name, error) {
	return d.Database.List(ctx, d.tenant.Own(schema.Name{Database: database}).Database)
}

func (d *tenantDatabase) Columns(ctx context.Context, sql string) ([]schema.Column, error) {
	return d.Database.Columns(ctx, d.tenant.SQL(sql))
}

func (d *tenantDatabase) Value(ctx context.Context, sql string) (string, error) {
	return d.Database.Value(ctx, d.tenant.SQL(sql))
}

func (d *tenantDatabase) Snapshot(ctx context.Context, consistent bool, read func(schema.Runner) error) error {
	return d.Database.Snapshot(ctx, consistent, func(run schema.Runner) error {
		return read(func(query schema.Query, row func(*schema.Result) error) error { return run(d.ownQuery(query), row) })
	})
}

// ownQuery also renames the definitions in a query, since keys and parent references are made from their names.
func (d *tenantDatabase) ownQuery(query schema.Query) schema.Query {
	query.From, query.Where = d.tenant.SQL(query.From), d.tenant.SQL(query.Where)
	if query.Template != nil {
		query.Template = &schema.Template{Pieces: mapped(query.Template.Pieces, d.tenant.SQL), Key: mapped(query.Template.Key, d.tenant.SQL)}
	}
	query.Reserve = mapped(query.Reserve, d.tenant.Own)
	query.Parts = mapped(query.Parts, func(part schema.Part) schema.Part {
		part.Table = part.Table.Rename(d.tenant.Own)
		return part
	})
	return query
}

func mapped[T any](items []T, change func(T) T) []T {
	changed := slices.Clone(items)
	for i := range changed {
		changed[i] = change(changed[i])
	}
	return changed
}
