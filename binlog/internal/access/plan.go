package access

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tailrace/binlog/internal/wire"
)

// A step is what EXPLAIN says of one table.
type step struct {
	alias, method, index string
	// indexColumns are the columns of the index that the step searches by.
	indexColumns []string
	rows         float64
	// perRow is set if MySQL chooses between an index and a scan anew for each row of the tables before.
	perRow bool
}

// searches reports whether the step reads only a part of an index.
func (s *step) searches() bool { return s.method != "ALL" && s.method != "index" }

// explain returns MySQL's plan. It has no steps if MySQL already knows that no row matches.
func explain(ctx context.Context, conn *wire.Conn, sql string) ([]step, error) {
	if !conn.Server.MariaDB { // later versions have a second format, which this does not read
		if err := conn.Exec(ctx, "SET autocommit = 1 /*!80300 , explain_json_format_version = 1 */"); err != nil {
			return nil, err
		}
	}
	text, err := conn.Value(ctx, "EXPLAIN FORMAT=JSON "+sql)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := json.Unmarshal([]byte(withoutConditions(text)), &tree); err != nil {
		return nil, fmt.Errorf("read MySQL's plan: %w", err)
	}
	return appendSteps(nil, tree, false), nil
}

// withoutConditions blanks the conditions that a plan quotes. MariaDB does not escape them, so they may not be JSON.
func withoutConditions(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		name, _, _ := strings.Cut(line, `": "`)
		if strings.HasSuffix(name, "_condition") || strings.HasSuffix(name, "_condition_bka") || strings.HasSuffix(name, `"sort_key`) {
			lines[i] = name + `": ""` + line[len(strings.TrimSuffix(line, ",")):]
		}
	}
	return strings.Join(lines, "\n")
}

func appendSteps(steps []step, tree any, perRow bool) []step {
	switch node := tree.(type) {
	case []any:
		for _, child := range node {
			steps = appendSteps(steps, child, false)
		}
	case map[string]any:
		isDerived := node["materialized_from_subquery"] != nil || node["materialized"] != nil || node["table_function"] != nil
		if node["table_name"] != nil && node["access_type"] != nil && !isDerived {
			steps = append(steps, newStep(node, perRow))
		}
		for _, name := range slices.Sorted(maps.Keys(node)) {
			steps = appendSteps(steps, node[name], name == "range-checked-for-each-record" || perRow && name == "table")
		}
	}
	return steps
}

func newStep(node map[string]any, perRow bool) step {
	s := step{alias: fmt.Sprint(node["table_name"]), method: fmt.Sprint(node["access_type"]), perRow: perRow || node["range_checked_for_each_record"] != nil}
	s.index, _ = node["key"].(string)
	skipsThrough := node["using_index_for_skip_scan"] != nil || node["using_index_for_group_by"] != nil
	if skipsThrough || strings.HasPrefix(s.method, "hash_") { // these may go through all of an index or a table
		s.method = "index"
	}
	parts, _ := node["used_key_parts"].([]any)
	for _, part := range parts {
		s.indexColumns = append(s.indexColumns, fmt.Sprint(part))
	}
	for _, name := range []string{"rows_examined_per_scan", "rows"} { // MySQL's name, and MariaDB's
		if rows, ok := node[name].(float64); ok {
			s.rows = rows
		}
	}
	return s
}
