package check

import (
	"encoding/json"
	"strings"

	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/finding"
)

// Offline parses the SQL of a configuration that config.LoadOffline has accepted.
func Offline(settings *config.Config) []finding.Finding {
	file := finding.List{Subject: "configuration"}
	file.Pass("its keys and values are valid; no server was asked, and no secret was read")
	all := file.Findings
	for _, rule := range settings.Indexes {
		found := finding.List{Subject: "index " + rule.Name}
		for _, problem := range indexer.CheckSyntax(rule) {
			if usesUnsetVariable(rule) {
				found.AddMessage(finding.Warning, problem.Error(), "set the rule's variables to learn whether they are the cause")
			} else {
				found.AddMessage(finding.Problem, problem.Error(), "")
			}
		}
		if len(found.Findings) == 0 {
			found.Pass("the rule is well formed")
		}
		all = append(all, found.Findings...)
	}
	return all
}

// usesUnsetVariable reports whether a part of the rule's SQL is not known.
func usesUnsetVariable(rule config.Index) bool {
	var sql func(entry config.Embed) []any
	sql = func(entry config.Embed) []any {
		parts := []any{entry.Where, entry.Fields, entry.Join, entry.Selection}
		for _, inner := range entry.Embeds {
			parts = append(parts, sql(inner)...)
		}
		return parts
	}
	text, _ := json.Marshal(append(sql(config.Embed{Shape: rule.Shape}), rule.SQL)) // plain data cannot fail
	return strings.Contains(string(text), config.Unset)
}
