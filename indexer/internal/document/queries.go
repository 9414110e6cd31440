package document

import (
	"strings"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// queryOf gives an entry's query without its keys and its limit. parent is nil for the root.
func (b *Bound) queryOf(n *node, parent, r *reader) schema.Query {
	if r.statement != nil {
		return r.statement.query
	}
	part := func(n *node, r *reader) schema.Part {
		if n.parent == nil {
			return schema.Part{Alias: n.alias, Table: r.table, Key: b.Rule.ID, Pattern: n.table}
		}
		return schema.Part{Alias: n.alias, Table: r.table}
	}
	own := part(n, r)
	own.Values, own.Parents = r.values, true
	var query schema.Query
	switch {
	case parent == nil:
		query.From = r.from + " AS " + schema.Quote(n.alias)
	case parent.directJoinOf(n) >= 0:
		query = parent.directJoins[parent.directJoinOf(n)].query(r, b.links[n])
	default:
		query = schema.Query{
			From:  parent.table.Name.SQL() + " AS " + schema.Quote(n.parent.alias) + n.joinSQL(r.from),
			Parts: []schema.Part{part(n.parent, parent)},
			Order: strings.Join(schema.QualifyAll(n.alias, r.table.Key()), ","),
		}
	}
	query.Parts = append(query.Parts, own)
	if n.through != nil {
		query.Parts = append(query.Parts, schema.Part{Alias: n.aliasOf(throughSide), Table: b.links[n], Key: n.join.up.lower, Parents: true})
	}
	for _, j := range r.directJoins {
		query.Parts = append(query.Parts, j.upper)
	}
	return query
}

// A NamedQuery is one of those that build a batch of documents, without its keys.
type NamedQuery struct {
	// Entry is the dotted path of the embed that it reads, or empty for the root.
	Entry string
	// Purpose is empty for the query that reads the entry's rows, and otherwise "ancestors" or "parent references".
	Purpose string
	Query   schema.Query
}

// Queries lists them in the order in which they run. For a pattern, it gives those of the first table.
func (b *Bound) Queries() (queries []NamedQuery) {
	var add func(n *node, parent *reader, path string)
	add = func(n *node, parent *reader, path string) {
		if len(b.readers[n]) == 0 {
			return
		}
		r, entry := b.readers[n][0], strings.TrimPrefix(path, ".")
		queries = append(queries, NamedQuery{Entry: entry, Query: b.queryOf(n, parent, r)})
		if r.ancestors != nil {
			queries = append(queries, NamedQuery{Entry: entry, Purpose: "ancestors", Query: r.ancestors.query})
		}
		if r.statement != nil {
			for _, each := range r.statement.references {
				queries = append(queries, NamedQuery{Entry: entry, Purpose: "parent references", Query: each.query(each.keys)})
			}
		}
		for _, child := range n.shownChildren() {
			add(child, r, path+"."+child.embed.Name)
		}
	}
	add(b.root(), nil, "")
	for i := range queries {
		queries[i].Query.Limit = maxBatchRows + 1
		if example, isTenant := b.db.(*tenantDatabase); isTenant {
			queries[i].Query = example.ownQuery(queries[i].Query)
			queries[i].Query.Parts[0].Pattern = schema.Name{}
		}
	}
	return queries
}

// ExampleSpec is the Spec that belongs to those queries. For a rule with tenants, it is that of one tenant.
func (b *Bound) ExampleSpec() change.TopicSpec {
	spec := b.Spec()
	if example, isTenant := b.db.(*tenantDatabase); isTenant {
		return *spec.For(example.tenant.Root)
	}
	return spec
}
