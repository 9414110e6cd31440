package randomsql

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"tailrace/integration/oracle"
)

type object = map[string]any

var errRepeatedRow = errors.New("two rows have one id")

// Expected returns the documents that the rule's index must hold now, by id.
func (r *Rule) Expected(conn *sql.Conn) (map[string]map[string]any, error) {
	rows, err := oracle.Select(conn, r.query, isJSON)
	if err != nil {
		return nil, err
	}
	documents := map[string]object{}
	for _, row := range rows {
		var parts []string
		for _, c := range r.root.key {
			parts = append(parts, fmt.Sprint(row[c.name]))
		}
		id := strings.Join(parts, ":")
		if documents[id] != nil {
			return nil, fmt.Errorf("%w: %s", errRepeatedRow, id)
		}
		documents[id] = row
	}
	lacking, err := embedInto(conn, documents, r.embeds)
	maps.DeleteFunc(documents, func(id string, _ object) bool { return lacking[id] })
	return documents, err
}

func isJSON(name string) bool {
	return strings.HasPrefix(name, jsonPrefix) || strings.HasPrefix(name, bagPrefix)
}

// isUnordered reports whether SQL leaves the order of a field's elements open.
func isUnordered(name string) bool {
	return strings.HasPrefix(name, listPrefix) || strings.HasPrefix(name, bagPrefix)
}

// idOf writes an expression for the id of a source's row.
func idOf(s source) string {
	return "CONCAT_WS(':', " + qualified(s.alias, names(s.table.key)) + ")"
}

// embedInto adds each entry to objects, which are held by the id of their row. It returns the ids that lack a required row.
func embedInto(conn *sql.Conn, objects map[string]object, entries []*embed) (map[string]bool, error) {
	lacking := map[string]bool{}
	for _, e := range entries {
		m, err := e.match(conn)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		for id, into := range objects {
			lacking[id] = lacking[id] || (e.required && len(m.rows[id]) == 0)
			if into[e.name], err = m.entry(m.rows[id]); err != nil {
				return nil, fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	return lacking, nil
}

// matches holds what plain SELECTs say about the rows of one entry.
type matches struct {
	*embed
	conn     *sql.Conn
	rows     map[string][]object // by the upper row's id, in order; each has own_id, upper_id and member
	elements map[string]object   // by the embedded row's id
	lacking  map[string]bool     // the rows that lack a required one; a chain of ancestors passes over them
	parents  map[string]string   // for ancestors, by the embedded row's id
}

// fromWhere writes the join of an entry to its upper table.
func (e *embed) fromWhere() string {
	text := fmt.Sprintf("FROM %s %s, %s %s", e.upper.table.name, e.upper.alias, e.own.table.name, e.own.alias)
	if e.through != nil {
		text += ", " + e.through.name
	}
	text += " WHERE " + e.join
	if e.where != "" {
		text += " AND " + e.where
	}
	return text
}

func (e *embed) match(conn *sql.Conn) (*matches, error) {
	m := &matches{embed: e, conn: conn, rows: map[string][]object{}, elements: map[string]object{}, parents: map[string]string{}}
	if err := m.readElements(); err != nil {
		return nil, err
	}
	order := qualified(e.own.alias, names(e.own.table.key))
	if e.order != "" {
		order = e.order + ", " + order
	}
	query := fmt.Sprintf("SELECT %s AS upper_id, %s AS own_id, %s.s AS member %s ORDER BY %s", idOf(e.upper), idOf(e.own), e.own.alias, e.fromWhere(), order)
	rows, err := oracle.Select(conn, query, isJSON)
	for _, row := range rows {
		if upper := fmt.Sprint(row["upper_id"]); !m.lacking[fmt.Sprint(row["own_id"])] {
			m.rows[upper] = append(m.rows[upper], row)
		}
	}
	return m, err
}

// readElements builds the object of every row of the embedded table, whether it matches or not.
func (m *matches) readElements() error {
	selected := []string{idOf(m.own) + " AS own_id"}
	for _, name := range slices.Concat(m.columns, strings.Fields(m.value)) {
		selected = append(selected, m.own.alias+"."+name)
	}
	for _, f := range m.fields {
		selected = append(selected, f.sql+" AS "+f.name)
	}
	if m.ancestors != nil {
		selected = append(selected, fmt.Sprintf("(SELECT %s FROM %s above WHERE above.%s = %s.%s) AS parent_id",
			idOf(source{"above", m.own.table}), m.own.table.name, m.own.table.key[0].name, m.own.alias, m.ancestors.columns[0].name))
	}
	rows, err := oracle.Select(m.conn, fmt.Sprintf("SELECT %s FROM %s %s", strings.Join(selected, ", "), m.own.table.name, m.own.alias), isJSON)
	if err != nil {
		return err
	}
	for _, row := range rows {
		id := fmt.Sprint(row["own_id"])
		m.parents[id], _ = row["parent_id"].(string)
		delete(row, "own_id")
		delete(row, "parent_id")
		m.elements[id] = row
	}
	m.lacking, err = embedInto(m.conn, m.elements, m.embeds)
	return err
}

// entry gives the entry's value for the rows that match one upper row.
func (m *matches) entry(rows []object) (any, error) {
	if m.key == "" {
		return m.valueOf(rows, "TRUE")
	}
	groups := map[string][]object{}
	for _, row := range rows {
		if member, isText := row["member"].(string); isText {
			groups[member] = append(groups[member], row)
		}
	}
	members := object{}
	for _, member := range slices.Sorted(maps.Keys(groups)) {
		value, err := m.valueOf(groups[member], fmt.Sprintf("%s.%s = '%s'", m.own.alias, m.key, member))
		if err != nil {
			return nil, err
		}
		members[member] = value
	}
	return members, nil
}

// valueOf gives the value for some rows. For an aggregate, the condition picks them from those of their upper row.
func (m *matches) valueOf(rows []object, condition string) (any, error) {
	if m.aggregate != "" {
		upper := "FALSE"
		if len(rows) > 0 {
			upper = fmt.Sprintf("%s = '%s'", idOf(m.upper), rows[0]["upper_id"])
		}
		result, err := oracle.Select(m.conn, fmt.Sprintf("SELECT %s AS value %s AND %s AND %s", m.aggregate, m.fromWhere(), upper, condition), isJSON)
		if err != nil {
			return nil, err
		}
		return result[0]["value"], nil
	}
	elements := m.arrayOf(rows)
	switch {
	case m.many:
		return elements, nil
	case len(elements) == 0:
		return nil, nil
	}
	return elements[0], nil
}

func (m *matches) arrayOf(rows []object) []any {
	elements := []any{}
	add := func(id string) bool {
		var element any = m.elements[id]
		if m.value != "" {
			element = m.elements[id][m.value]
		}
		isRepeated := m.distinct && slices.ContainsFunc(elements, func(other any) bool { return reflect.DeepEqual(other, element) })
		if isRepeated {
			return false
		}
		elements = append(elements, element)
		return true
	}
	taken := 0
	for _, row := range rows {
		if m.limit > 0 && taken == m.limit {
			break
		}
		id := fmt.Sprint(row["own_id"])
		// With ancestors, the limit counts the matching rows. Otherwise it counts the elements.
		if add(id) || m.ancestors != nil {
			taken++
		}
		for chain := []string{id}; m.parents[id] != "" && !slices.Contains(chain, m.parents[id]); chain = append(chain, id) {
			id = m.parents[id]
			if !m.lacking[id] {
				add(id)
			}
		}
	}
	return elements
}
