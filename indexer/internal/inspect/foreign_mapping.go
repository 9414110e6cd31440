package inspect

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
	"tailrace/indexer/internal/mapping"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

// compareMapping finds the fields that another program's mapping would reject, or would not make searchable.
func (c *indexCheck) compareMapping(have engine.Object, dynamic any) {
	mapped := map[string]engine.Object{}
	mapping.Walk(have, func(path string, field engine.Object) { mapped[path] = field })
	var unmapped []string
	columns := c.bound.Columns()
	mapping.Walk(c.wanted, func(path string, wanted engine.Object) {
		field, column := mapped[path], columns[path]
		switch {
		case field == nil && !strings.Contains(path, "."):
			unmapped = append(unmapped, path)
		case field == nil || field["enabled"] == false:
		case strings.HasPrefix(mapping.TypeOf(field), "date") && mapping.TypeOf(wanted) == "date":
			c.compareDateFormat(path, column, field)
		case wanted["enabled"] == false || !isObjectField(field) && !isObjectField(wanted):
			if _, numeric := numericTypes[mapping.TypeOf(field)]; numeric && column.Kind != "" && numericTypes[mapping.TypeOf(field)] < neededRank(wanted) {
				c.findings.Add(finding.Warning, "map it anew under mapping, and run: tailrace reindex "+c.rule.Name,
					"types: %s is mapped as %s, which does not hold every value of its column (%s)", path, mapping.TypeOf(field), column.Type)
			}
		case isObjectField(field) != isObjectField(wanted):
			c.findings.Add(finding.Problem, "give the field another name, or the same shape (see value under embed)",
				"types: %s is mapped as %s, and Tailrace would write %s, so its documents would be rejected", path, mapping.TypeOf(field), mapping.TypeOf(wanted))
		}
	})
	if fields := strings.Join(unmapped, ", "); fields != "" && dynamic == "strict" {
		c.findings.Add(finding.Problem, "exclude them, or add them with PUT /"+c.rule.Name+"/_mapping", "its strict mapping lacks %s, so every document would be rejected", fields)
	} else if fields != "" && fmt.Sprint(dynamic) == "false" {
		c.findings.Add(finding.Warning, "tailrace reindex "+c.rule.Name+" maps them", "its mapping lacks %s, which would be stored but not searchable", fields)
	}
}

func isObjectField(field engine.Object) bool {
	return slices.Contains([]string{"object", "nested", "flattened", "flat_object"}, mapping.TypeOf(field))
}

// numericTypes ranks them by what they hold.
var numericTypes = map[string]int{"byte": 1, "short": 2, "integer": 3, "long": 4, "unsigned_long": 4, "float": 5, "double": 5}

func neededRank(wanted engine.Object) int {
	if rank, numeric := numericTypes[mapping.TypeOf(wanted)]; numeric {
		return rank
	}
	return 1 + slices.Max(slices.Collect(maps.Values(numericTypes)))
}

var (
	javaToMySQL = strings.NewReplacer("yyyy", "%Y", "uuuu", "%Y", "MM", "%m", "dd", "%d", "HH", "%H", "mm", "%i", "ss", "%s", "'T'", "T")
	plainFormat = regexp.MustCompile(`^(%[YmdHis]|[-/:. T])+$`)
)

func (c *indexCheck) compareDateFormat(path string, column schema.Column, field engine.Object) {
	format, _ := field["format"].(string)
	accepting := []string{"", "date_optional_time", "date_optional_time_nanos", "iso8601"}
	switch {
	case column.Kind == schema.Date:
		accepting = append(accepting, "date", "year_month_day", "yyyy-MM-dd", "uuuu-MM-dd")
	case column.Kind == schema.DateTime && column.Scale == 0:
		accepting = append(accepting, "date_hour_minute_second", "yyyy-MM-dd'T'HH:mm:ss", "uuuu-MM-dd'T'HH:mm:ss")
	case column.Kind == schema.Timestamp && column.Scale == 0:
		accepting = append(accepting, "date_time_no_millis", "yyyy-MM-dd'T'HH:mm:ssX", "yyyy-MM-dd'T'HH:mm:ssXXX", "yyyy-MM-dd'T'HH:mm:ss'Z'")
	}
	formats := strings.Split(format, "||")
	if slices.ContainsFunc(formats, func(each string) bool { return slices.Contains(accepting, strings.TrimPrefix(each, "strict_")) }) {
		return
	}
	sql, name := "DATE_FORMAT(%s, ...)", path[strings.LastIndex(path, ".")+1:]
	switch pattern := javaToMySQL.Replace(formats[0]); {
	case formats[0] == "epoch_second":
		sql = "FLOOR(UNIX_TIMESTAMP(%s))"
	case formats[0] == "epoch_millis":
		sql = "FLOOR(1000 * UNIX_TIMESTAMP(%s))"
	case plainFormat.MatchString(pattern):
		sql = "DATE_FORMAT(%s, '" + pattern + "')"
	}
	c.findings.Add(finding.Problem, fmt.Sprintf("write it as before, with `fields: {%s: %q}`", name, strings.Replace(sql, "%s", schema.Quote(column.Name), 1)),
		"date formats: %s takes only %s, and Tailrace writes ISO 8601, so its documents would be rejected", path, format)
}

var dateText = regexp.MustCompile(`^\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?$`)

// dateForm gives the format of a text that is a date, or "".
func dateForm(text string) string {
	parts := dateText.FindStringSubmatch(text)
	if parts == nil {
		return ""
	} else if parts[1] == "" {
		return "the date format yyyy-MM-dd"
	}
	form := "the date format yyyy-MM-dd" + parts[1] + "HH:mm:ss"
	if parts[2] != "" {
		form += "." + strings.Repeat("S", len(parts[2])-1)
	}
	return form + parts[3]
}
