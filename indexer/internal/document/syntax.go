package document

import (
	"tailrace/internal/config"
	"tailrace/internal/sqlplan"
)

// CheckSyntax parses each piece of SQL in a rule, and gives an error for each that is wrong. It asks no server.
func CheckSyntax(rule config.Index) (problems []error) {
	if err := CheckText(rule); err != nil {
		return []error{err}
	}
	if rule.SQL != "" {
		if _, err := sqlplan.Normalize(rule.SQL); err != nil {
			problems = append(problems, rule.Origin.Errorf("sql", "", "sql cannot be used: %w", err))
		}
	}
	return append(problems, checkEntrySyntax(config.Embed{Name: rule.Name, Shape: rule.Shape})...)
}

func checkEntrySyntax(entry config.Embed) (problems []error) {
	note := func(key, item, what string, err error) {
		if err != nil {
			problems = append(problems, entry.Origin.Errorf(key, item, "%s of %q cannot be used: %w", what, entry.Name, err))
		}
	}
	asWritten := func(_, _, column string) (string, error) { return column, nil }
	if entry.Where != "" {
		note("where", "", "the where", sqlplan.CheckExpression(entry.Where))
	}
	for _, field := range entry.Fields {
		note("fields", field.Name, `the field "`+field.Name+`"`, sqlplan.CheckExpression(field.SQL))
	}
	if entry.Join != "" {
		note("join", "", "the join", sqlplan.CheckExpression(entry.Join))
	}
	if entry.Aggregate != "" {
		_, err := sqlplan.SpellAggregate(entry.Aggregate, asWritten)
		note("aggregate", "", "the aggregate", err)
	}
	if entry.Order != "" {
		_, err := sqlplan.SpellOrder(entry.Order, asWritten)
		note("order", "", "the order", err)
	}
	for _, inner := range entry.Embeds {
		problems = append(problems, checkEntrySyntax(inner)...)
	}
	return problems
}
