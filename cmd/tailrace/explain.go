package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tailrace/internal/explanation"
	"tailrace/internal/pipeline"
)

func init() { register(newExplainCommand) }

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain INDEX",
		Short: "Show an index's mapping and queries, and what each change costs",
		Long: `Print the mapping of an index, the queries that build its documents, and for each table how a change finds its
documents and what that costs. It asks only MySQL, writes nothing, and needs no running Tailrace.`,
		Example: "  tailrace explain products",
		Args:    argumentCount(1, 1),
		RunE:    runExplain,
	}
	addJSONFlag(command)
	addConfigFlags(command)
	usesSettings(command, serverKeys...)
	return command
}

func runExplain(command *cobra.Command, args []string) error {
	settings, err := loadConfig(command)
	if err != nil {
		return err
	}
	index, err := pipeline.Explain(command.Context(), settings, args[0])
	if err != nil {
		return err
	} else if wantsJSON(command) {
		return printJSON(command, index)
	}
	_, err = fmt.Fprint(command.OutOrStdout(), formatExplanation(index))
	return err
}

func formatExplanation(index explanation.Index) string {
	var out strings.Builder
	line := func(depth int, text string) { out.WriteString(strings.Repeat("  ", depth) + printable(text) + "\n") }
	query := func(depth int, query explanation.Query) {
		line(depth, query.SQL)
		var reads []string
		for _, read := range query.Reads {
			reads = append(reads, read.String())
		}
		if len(reads) > 0 {
			line(depth, "It reads "+strings.Join(reads, ", then ")+".")
		}
	}
	line(0, "Mapping")
	properties, _ := index.Mapping["properties"].(map[string]any)
	for _, field := range formatFields("", properties) {
		line(1, field)
	}
	line(0, "")
	if len(index.Queries) == 0 {
		line(0, "Queries")
		line(1, "None builds a document, because each is made from one row.")
	} else {
		line(0, "Queries that build a batch of documents, shown with two sample keys")
	}
	for _, each := range index.Queries {
		line(1, each.Entry)
		query(2, each)
	}
	line(0, "")
	line(0, "How a change finds its documents")
	for _, table := range index.Tables {
		line(1, table.Table)
		line(2, table.Text)
		for _, lookup := range table.Lookups {
			query(3, lookup)
		}
		for _, cascade := range table.Cascades {
			line(2, cascade.Text)
		}
	}
	for i, warning := range index.Warnings {
		if i == 0 {
			out.WriteString("\nWarnings\n")
		}
		out.WriteString(formatFinding(warning, false))
	}
	return out.String()
}

// formatFields gives a line for each field of a mapping, by its dotted path.
func formatFields(prefix string, properties map[string]any) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		field, _ := properties[name].(map[string]any)
		inner, _ := field["properties"].(map[string]any)
		field = maps.Clone(field)
		delete(field, "properties")
		definition, _ := json.Marshal(field) // it was decoded from JSON, or made of plain values
		lines = append(append(lines, prefix+name+": "+string(definition)), formatFields(prefix+name+".", inner)...)
	}
	return lines
}
