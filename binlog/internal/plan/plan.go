// Package plan says how a row of a table becomes a record: its key, its JSON, its references to parent rows, and
// whether it meets the rule's condition. It does no I/O.
package plan

import (
	"fmt"
	"slices"

	"tailrace/binlog/internal/lists"
	"tailrace/binlog/internal/value"
	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
	"tailrace/queue"
)

// A Plan turns the rows of one table, under one definition, into the records of one topic. Apart from Route, it
// never changes, and needs no lock. A new definition gets a new plan.
type Plan struct {
	Spec  *change.TopicSpec
	Input int // which of the topic's tables this is: 0 for the source table, more for a joined one
	Table *schema.Table
	// Roots names the root tables whose documents the table's rows can be in.
	Roots  schema.Name
	Codecs Codecs
	routes map[change.Op]*queue.Route

	Key       []int
	keyPrefix []byte // the table's name, where that starts a key
	Shared    bool   // other tables' rows may have the same key
	Order     []int  // the table's own key, which pages follow

	carried     []int
	members     [][]byte // for each carried column, all that precedes its value
	origin      []byte   // the members that follow the columns
	ForeignKeys []ForeignKey
	Filter      Filter
	Used        []int // every column that a record depends on
	Recorded    []int // those of them whose values are in the record, unlike one that only the where reads
	// Zoned is set if one of those is generated from a TIMESTAMP. The binlog then has the value for the writing session's
	// time zone, and SELECT the one for UTC, so each changed row is read again.
	Zoned bool
}

// NullKeyReason is why a row is rejected whose key has a NULL in it.
const NullKeyReason = "a column of the configured id is NULL: give the row a value, or choose another id"

// ErrRowTooLarge is why a row is rejected whose JSON exceeds change.MaxRowBytes.
var ErrRowTooLarge = fmt.Errorf("the row is over the size limit of %d MiB: exclude its large columns from the index", change.MaxRowMiB)

// New makes the plan for the table at number of a topic. It fails if the table cannot be followed as it is defined.
func New(spec *change.TopicSpec, number int, table *schema.Table, charsets *value.Charsets) (*Plan, error) {
	input := &spec.Inputs[number]
	p := &Plan{Spec: spec, Input: number, Table: table, Roots: spec.RootsOf(number, table.Name), Codecs: NewCodecs(table, charsets), ForeignKeys: ForeignKeysOf(table)}
	if table.View {
		return nil, fmt.Errorf("%s%s: point the rule at its table. Or give the rule an id and the user the grant SHOW VIEW, so that Tailrace can follow the tables behind it",
			table.Name, schema.IsNowAView)
	}
	key, order := input.Key, table.Key()
	if len(key) == 0 {
		key = order
	}
	if len(key) == 0 && input.Unlinked { // no row of it is ever looked up
		key = table.ColumnNames()[:1]
	}
	if len(order) == 0 {
		order = key
	}
	if len(key) == 0 {
		return nil, fmt.Errorf("%s has no primary key and no unique key without nulls: add one with ALTER TABLE %s ADD PRIMARY KEY (...)",
			table.Name, table.Name.SQL())
	}
	p.Key, p.Order = Positions(table, key), Positions(table, order)
	if at := slices.Index(p.Key, -1); at >= 0 {
		return nil, &schema.MissingColumnError{Table: table.Name, Column: key[at]}
	}
	if spec.Prefixes(number) {
		p.keyPrefix = change.KeyPrefix(input.Table, table.Name)
	}
	p.Shared = input.Table.IsPattern() && p.keyPrefix == nil

	for i, column := range table.Columns {
		if input.Uses(column.Name) {
			p.carried = append(p.carried, i)
			p.members = append(p.members, memberPrefix(len(p.members), column.Name))
		}
	}
	if spec.Origin {
		p.origin = originMembers(len(p.members), table.Name)
	}
	p.Filter = newFilter(p, input)
	p.Recorded = lists.Union(p.carried, p.Key)
	for _, fk := range p.ForeignKeys {
		p.Recorded = lists.Union(p.Recorded, fk.Columns)
	}
	p.Used = lists.Union(lists.Union(p.Recorded, p.Order), p.Filter.columns)
	for i, column := range table.Columns {
		if column.Kind == schema.Timestamp && Overlap(table.GeneratedFrom([]string{column.Name}), p.usedNames()) {
			p.Zoned, p.Used = true, lists.Union(p.Used, []int{i})
		}
	}
	return p, nil
}

func (p *Plan) usedNames() []string {
	names := make([]string, len(p.Used))
	for i, column := range p.Used {
		names[i] = p.Table.Columns[column].Name
	}
	return names
}

// Overlap reports whether two lists of column names have one in common.
func Overlap(columns, others []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return schema.HasName(others, column) })
}

func memberPrefix(position int, name string) []byte {
	var prefix []byte
	if position > 0 {
		prefix = []byte{','}
	}
	return append(jsontext.AppendString(prefix, []byte(name)), ':')
}

func originMembers(position int, table schema.Name) []byte {
	return slices.Concat(jsontext.AppendString(memberPrefix(position, change.OriginDatabase), []byte(table.Database)),
		jsontext.AppendString(memberPrefix(position+1, change.OriginTable), []byte(table.Table)))
}

// Positions finds columns by name. A column that the table lacks gives -1.
func Positions(table *schema.Table, columns []string) []int {
	found := make([]int, len(columns))
	for i, column := range columns {
		found[i] = table.Find(column)
	}
	return found
}

// AppendKey writes a row's key, taking from earlier what an update's image leaves out. Where a part is NULL, named is
// false, and the result only serves to park the row.
func (p *Plan) AppendKey(dst []byte, row, earlier Image) (key []byte, named bool, err error) {
	key, named, err = appendParts(append(dst, p.keyPrefix...), p.Key, p.keyPrefix != nil, row, earlier)
	if named || err != nil || p.Input > 0 {
		return key, named, err
	}
	table := p.Table.Name.Table + ":"
	if pattern := p.Spec.Inputs[0].Table; pattern.SpansDatabases() {
		table = string(change.KeyPrefix(pattern, p.Table.Name))
	}
	key, _, err = appendParts(append(dst, change.NullKeyPrefix+table...), p.Order, true, row, earlier)
	return key, false, err
}

// appendParts joins the values of columns into a key. It stops at a NULL, with whole false.
func appendParts(dst []byte, columns []int, escape bool, row, earlier Image) (key []byte, whole bool, err error) {
	for i, column := range columns {
		cell := &row.Cells[column]
		if cell.State == value.Absent && earlier.Exists() {
			cell = &earlier.Cells[column]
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
		if dst, err = row.Encoder.AppendKey(dst, column, cell.Raw); err != nil {
			return dst, false, err
		}
		if escape || len(columns) > 1 {
			dst = change.EscapePart(dst, from)
		}
	}
	return dst, true, nil
}

// Encode appends a row's parent references to parents, and its JSON to json.
func (p *Plan) Encode(parents, json []byte, row Image) (_, _ []byte, err error) {
	if parents, err = AppendParentRefs(parents, p.ForeignKeys, row); err != nil {
		return parents, json, err
	}
	limit := len(json) + change.MaxRowBytes
	json = append(json, '{')
	for i, column := range p.carried {
		json = append(json, p.members[i]...)
		switch cell := &row.Cells[column]; {
		case cell.State == value.Null:
			json = append(json, "null"...)
		case cell.State != value.Present:
			return parents, json, errIncomplete
		case len(cell.Raw) > change.MaxRowBytes:
			return parents, json, ErrRowTooLarge
		default:
			if json, err = row.Encoder.AppendJSON(json, column, cell.Raw); err != nil {
				return parents, json, err
			}
		}
		if len(json) > limit {
			return parents, json, ErrRowTooLarge
		}
	}
	return parents, append(append(json, p.origin...), '}'), nil
}

// Route returns the route of one operation on the plan's table. The caller holds the append lock. Routes are made when
// they are first used, since most of a pattern's thousands of tables may never need them.
func (p *Plan) Route(op change.Op) *queue.Route {
	if p.routes == nil {
		p.routes = map[change.Op]*queue.Route{}
	}
	if p.routes[op] == nil {
		p.routes[op] = NewRoute(p.Spec.Topic, p.Table.Name.String(), op)
	}
	return p.routes[op]
}

// NewRoute returns the topic, tag and properties under which one operation on a table is appended.
func NewRoute(topic string, table string, op change.Op) *queue.Route {
	return &queue.Route{Topic: topic, Tag: string(op), Properties: map[string]string{
		"MessageType": table + "." + string(op), "table": table, "op": string(op),
	}}
}

// Definitions returns the tables of a topic's plans, which are given by input.
func Definitions(plans [][]*Plan) (tables []*schema.Table) {
	for _, ofInput := range plans {
		for _, p := range ofInput {
			tables = append(tables, p.Table)
		}
	}
	return tables
}
