package binlog

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// A plan is how one definition of one table becomes one feed's records. It never changes.
type plan struct {
	feed   *feed
	tap    int
	table  *schema.Table
	codecs codecs
	routes map[change.Op]*queue.Route

	key       []int
	keyPrefix []byte // the table's name, where that is a key's first part
	shared    bool   // other tables' rows may have the same key
	order     []int  // the table's own key, which pages follow

	carried []int
	members [][]byte // for each carried column, all that precedes its value
	links   []link
	filter  filter
	used    []int // every column that a record depends on
	// zoned is set if one of those is generated from a TIMESTAMP. The binlog then has the value for the writing session's
	// time zone, and SELECT the one for UTC, so each changed row is read again.
	zoned bool
}

const nullKeyReason = "a column of the configured id is NULL: give the row a value, or choose another id"

var errRowTooLarge = fmt.Errorf("the row is over the size limit of %d MiB: exclude its large columns from the index", (change.MaxRowBytes+1<<19)>>20)

func newPlan(f *feed, tapIndex int, table *schema.Table, charsets *value.Charsets) (*plan, error) {
	tap := &f.Taps[tapIndex]
	p := &plan{feed: f, tap: tapIndex, table: table, codecs: newCodecs(table, charsets), links: linksOf(table)}
	if table.View {
		return nil, fmt.Errorf("%s is a view, whose changes are not in the binlog: index its tables", table.Name)
	}
	key, order := tap.Key, table.Key()
	if len(key) == 0 {
		key = order
	}
	if len(order) == 0 {
		order = key
	}
	if len(key) == 0 {
		return nil, fmt.Errorf("%s has no primary key and no unique key without nulls: add one with ALTER TABLE %s ADD PRIMARY KEY (...)",
			table.Name, table.Name.SQL())
	}
	p.key, p.order = positions(table, key), positions(table, order)
	if at := slices.Index(p.key, -1); at >= 0 {
		return nil, &schema.MissingColumnError{Table: table.Name, Column: key[at]}
	}
	if tap.Table.IsPattern() && len(tap.Key) == 0 {
		p.keyPrefix = append(change.EscapePart([]byte(table.Name.Table), 0), ':')
	}
	p.shared = tap.Table.IsPattern() && len(tap.Key) > 0

	for i, column := range table.Columns {
		if tap.Uses(column.Name) {
			p.carried = append(p.carried, i)
			p.members = append(p.members, memberPrefix(len(p.members), column.Name))
		}
	}
	p.filter = newFilter(p, tap)
	p.used = union(union(union(p.carried, p.key), p.order), p.filter.columns)
	for _, l := range p.links {
		p.used = union(p.used, l.columns)
	}
	for i, column := range table.Columns {
		if column.Kind == schema.Timestamp && overlap(table.GeneratedFrom([]string{column.Name}), p.usedNames()) {
			p.zoned, p.used = true, union(p.used, []int{i})
		}
	}
	p.routes = map[change.Op]*queue.Route{}
	for _, op := range []change.Op{change.Insert, change.Update, change.Delete, change.Read, change.Rebuild, change.Reject} {
		p.routes[op] = route(f.Topic, table.Name.String(), op)
	}
	return p, nil
}

func (p *plan) usedNames() []string {
	names := make([]string, len(p.used))
	for i, column := range p.used {
		names[i] = p.table.Columns[column].Name
	}
	return names
}

func memberPrefix(position int, name string) []byte {
	var prefix []byte
	if position > 0 {
		prefix = []byte{','}
	}
	return append(jsontext.AppendString(prefix, []byte(name)), ':')
}

func positions(table *schema.Table, columns []string) []int {
	found := make([]int, len(columns))
	for i, column := range columns {
		found[i] = table.Find(column)
	}
	return found
}

// appendKey writes a row's key, taking from earlier what an update's image leaves out. Where a part is NULL, named is
// false, and the result only serves to park the row.
func (p *plan) appendKey(dst []byte, row, earlier image) (key []byte, named bool, err error) {
	key, named, err = appendParts(append(dst, p.keyPrefix...), p.key, p.keyPrefix != nil, row, earlier)
	if named || err != nil || p.tap > 0 {
		return key, named, err
	}
	key, _, err = appendParts(append(dst, change.NullKeyPrefix+p.table.Name.Table+":"...), p.order, true, row, earlier)
	return key, false, err
}

// appendParts joins the values of columns into a key. It stops at a NULL, with whole false.
func appendParts(dst []byte, columns []int, escape bool, row, earlier image) (key []byte, whole bool, err error) {
	for i, column := range columns {
		cell := &row.cells[column]
		if cell.State == value.Absent && earlier.exists() {
			cell = &earlier.cells[column]
		}
		if cell.State == value.Null {
			return dst, false, nil
		} else if cell.State != value.Present {
			return dst, false, errIncomplete
		}
		if i > 0 {
			dst = append(dst, ':')
		}
		from := len(dst)
		if dst, err = row.encoder.AppendKey(dst, column, cell.Raw); err != nil {
			return dst, false, err
		}
		if escape || len(columns) > 1 {
			dst = change.EscapePart(dst, from)
		}
	}
	return dst, true, nil
}

// encode writes a row's parent tokens and its JSON.
func (p *plan) encode(parents, json []byte, row image) (_, _ []byte, err error) {
	if parents, err = appendTokens(parents, p.links, row); err != nil {
		return parents, json, err
	}
	limit := len(json) + change.MaxRowBytes
	json = append(json, '{')
	for i, column := range p.carried {
		json = append(json, p.members[i]...)
		switch cell := &row.cells[column]; {
		case cell.State == value.Null:
			json = append(json, "null"...)
		case cell.State != value.Present:
			return parents, json, errIncomplete
		case len(cell.Raw) > change.MaxRowBytes:
			return parents, json, errRowTooLarge
		default:
			if json, err = row.encoder.AppendJSON(json, column, cell.Raw); err != nil {
				return parents, json, err
			}
		}
		if len(json) > limit {
			return parents, json, errRowTooLarge
		}
	}
	return parents, append(json, '}'), nil
}

// copy is the debt that heals this table's part of the feed.
func (p *plan) copy(reason string) *debt { return p.feed.copyOf(p.tap, p.table.Name, reason) }

func (f *feed) copyOf(tap int, table schema.Name, reason string) *debt {
	if tap == 0 && f.keysNameTables() {
		return &debt{Reason: reason, Stale: true, Tables: []schema.Name{table}}
	}
	return &debt{Reason: reason, Stale: true, All: true}
}

// keysNameTables reports whether each key starts with its table's name, so that one table can be healed alone.
func (f *feed) keysNameTables() bool { return f.Taps[0].Table.IsPattern() && len(f.Taps[0].Key) == 0 }

// qualified gives the columns as SQL.
func qualified(alias string, table *schema.Table, columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = schema.Quote(alias) + "." + schema.Quote(table.Columns[column].Name)
	}
	return names
}

// locate gives the condition that finds these keys' rows, or "" if none of them can be in this table.
// The key's columns are compared with names, which a join may have made equal to them.
func (p *plan) locate(names []string, keys []string) string {
	var tuples [][]string
	for _, key := range keys {
		if rest, ok := strings.CutPrefix(key, string(p.keyPrefix)); !ok {
			continue
		} else if p.keyPrefix == nil {
			tuples = append(tuples, change.Split(key, len(p.key)))
		} else if parts := change.Split(":"+rest, 1+len(p.key)); parts != nil {
			tuples = append(tuples, parts[1:])
		}
	}
	return p.codecs.anyOf(names, p.key, tuples)
}

// anyOf compares names with each tuple of key texts, leaving out those that cannot be values of the columns.
func (c codecs) anyOf(names []string, columns []int, tuples [][]string) string {
	var choices []string
	for _, tuple := range tuples {
		var terms []string
		for i, text := range tuple {
			if literal, err := c[columns[i]].Literal(text); err == nil && len(columns) == 1 {
				terms = append(terms, literal)
			} else if err == nil {
				terms = append(terms, names[i]+"="+literal)
			}
		}
		if len(terms) == len(columns) {
			choices = append(choices, strings.Join(terms, " AND "))
		}
	}
	switch {
	case len(choices) == 0:
		return ""
	case len(columns) == 1:
		return names[0] + " IN (" + strings.Join(choices, ",") + ")"
	}
	return "(" + strings.Join(choices, " OR ") + ")"
}
