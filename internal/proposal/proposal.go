// Package proposal writes a first configuration from a live database.
package proposal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/finding"
	"tailrace/internal/schema"
)

const defaultTarget = "http://127.0.0.1:9200"

const preamble = `# Written by "tailrace init". Remove the indexes and embeds that you do not search, then:
#   tailrace check              tests the servers and the rules
#   tailrace preview INDEX ID   shows one document
#   tailrace run                copies the tables, then follows their changes
`

const ruleKeys = `
# Each index, and each entry under embed, also takes:
#   columns: [id, title]            only these (or exclude: all but these)
#   rename: {title: name}
#   where: price > 0                SQL; a row that stops matching is removed
#   fields: {in_stock: stock > 0}   SQL over the row
indexes:
`

// A File is a configuration that has been checked against its database.
type File struct {
	Text      string
	Indexes   int
	Variables []string // that hold its secrets
	// Target is what `tailrace check` would say of the search engine, if one was given.
	Target []finding.Finding
}

type writer struct {
	*binlog.Database
	header    header
	tables    []*schema.Table
	relations relations
	names     map[string]bool // of the indexes so far
}

// Write proposes a file with the settings that were given, by their dotted keys, and an index for each wanted table.
func Write(ctx context.Context, given map[string]string) (file File, err error) {
	given = maps.Clone(given)
	hasTarget := given["target.url"] != "" || given["target.cloud_id"] != ""
	if !hasTarget {
		given["target.url"] = defaultTarget
	}
	if pasted := given["source.url"]; pasted != "" { // the header finds the password only in a URL of Tailrace's own
		given["source.url"] = config.SourceURL(pasted)
	}
	wanted := "tables: '*'\n"
	if given["tables"] != "" {
		wanted = "tables: " + scalar(literal(given["tables"])) + "\n"
	}
	w := &writer{names: map[string]bool{}}
	delete(given, "tables")
	if w.header, err = newHeader(given); err != nil {
		return file, err
	}
	settings, err := w.parse(wanted)
	if err != nil {
		return file, err
	}
	w.Database = binlog.Connect(settings.Source)
	defer w.Close()
	if err := w.RequireDatabase(ctx, settings.Source.Database); err != nil {
		return file, err
	}
	if w.tables, err = w.Database.Describe(ctx, schema.Name{Database: settings.Source.Database, Table: "*"}); err != nil {
		return file, err
	}
	w.relations = findRelations(w.tables)
	chosen, err := w.choose(settings)
	if err != nil {
		return file, err
	}
	var rules []string
	for _, table := range chosen {
		rule, err := w.propose(ctx, table, len(settings.Discover.Tables) > 0)
		if err != nil {
			return file, err
		}
		rules = append(rules, indent(rule))
	}
	if len(chosen) == 0 {
		return file, fmt.Errorf("the database %q has no table that the user can see; create the tables first, or grant SELECT on them", settings.Source.Database)
	} else if len(w.names) == 0 {
		return file, fmt.Errorf("no table of the database %q can have an index:\n%s", settings.Source.Database, strings.TrimRight(strings.Join(rules, ""), "\n"))
	}
	text := preamble + "\n" + w.header.text + ruleKeys + strings.Join(rules, "\n")
	file = File{Text: text, Indexes: len(w.names), Variables: slices.Sorted(maps.Keys(w.header.secrets))}
	if hasTarget {
		file.Target = w.checkTarget(ctx, settings.Target)
	}
	return file, nil
}

// checkTarget asks the search engine briefly. The file does not depend on it, so it may be down.
func (w *writer) checkTarget(ctx context.Context, target config.Target) []finding.Finding {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	search, err := indexer.Connect(ctx, target)
	if err != nil {
		return []finding.Finding{{Subject: "target", Level: finding.Problem, Text: err.Error()}}
	}
	defer search.Close()
	findings, _ := search.CheckTarget(ctx, slices.Sorted(maps.Keys(w.names)))
	return findings
}

// parse reads the header and more, as `run` will. Its errors name no line, since no file exists yet.
func (w *writer) parse(more string) (*config.Config, error) {
	settings, err := config.Parse(config.DefaultFile, []byte(w.header.text+more), func(name string) (string, bool) {
		secret, set := w.header.secrets[name]
		return secret, set
	})
	if fault, ok := errors.AsType[*config.Error](err); ok {
		err = &config.Error{Err: fault.Err}
	}
	return settings, err
}

func (w *writer) choose(settings *config.Config) (chosen []*schema.Table, err error) {
	if len(settings.Discover.Tables) == 0 {
		return w.tables, nil
	}
	var names []string
	for _, table := range w.tables {
		names = append(names, table.Name.Table)
	}
	for _, wanted := range settings.Discover.Tables {
		matched := false
		for _, table := range w.tables {
			if (schema.Name{Database: table.Name.Database, Table: strings.TrimPrefix(wanted, table.Name.Database+".")}).Matches(table.Name) {
				if matched = true; !slices.Contains(chosen, table) {
					chosen = append(chosen, table)
				}
			}
		}
		if !matched {
			return nil, &config.Error{Err: fmt.Errorf("the user sees no table %q in the database %q%s", wanted, settings.Source.Database, config.Nearest(wanted, names))}
		}
	}
	return chosen, nil
}

// Describe answers from the definitions that were read at the start.
func (w *writer) Describe(_ context.Context, name schema.Name) ([]*schema.Table, error) {
	if table := w.find(name); table != nil {
		return []*schema.Table{table}, nil
	}
	return nil, nil
}

func (w *writer) find(name schema.Name) *schema.Table {
	if at := slices.IndexFunc(w.tables, func(table *schema.Table) bool { return table.Name == name }); at >= 0 {
		return w.tables[at]
	}
	return nil
}

var (
	unfitInIndexName = regexp.MustCompile(`[\\/*?"<>|,#:$\s]`)
	linePrefix       = regexp.MustCompile(`^` + regexp.QuoteMeta(config.DefaultFile) + `:\d+: `)
)

// propose gives a table's rule. One that would not run, or is unlikely to be wanted, is a comment that says why.
func (w *writer) propose(ctx context.Context, table *schema.Table, named bool) (string, error) {
	name := strings.TrimLeft(unfitInIndexName.ReplaceAllString(strings.ToLower(table.Name.Table), "_"), "-_+")
	for w.names[name] {
		name += "_2"
	}
	flat := word(name) + ":\n" + indent(shapeOf(table))
	if at := slices.IndexFunc(table.Key(), config.LooksSecret); at >= 0 {
		return commented(fmt.Sprintf("Left out: its key %s looks like a secret, and would be the documents' id.", table.Key()[at]), flat), nil
	} else if w.relations.isLink(table) && !named {
		return commented("Left out: it only links two tables.", flat), nil
	}
	embeds, err := w.embedsOf(ctx, table)
	if err != nil {
		return "", err
	}
	rule := flat + indent(embeds)
	why := w.objection(ctx, rule)
	if why != "" && w.objection(ctx, flat) == "" {
		rule, why = flat+indent(commented("Left out: "+why, embeds)), ""
	}
	if why != "" {
		return commented("Left out: "+why, flat), ctx.Err()
	}
	w.names[name] = true
	return rule, nil
}

// objection says why `run` would refuse a rule, or gives "".
func (w *writer) objection(ctx context.Context, rule string) string {
	settings, err := w.parse("indexes:\n" + indent(rule))
	if err != nil {
		return err.Error()
	}
	for _, found := range indexer.CheckIndex(ctx, settings.Indexes[0], w, nil) {
		if found.Level == finding.Problem {
			return strings.TrimSuffix(linePrefix.ReplaceAllString(found.Text, "")+". To fix it: "+found.Fix, ". To fix it: ")
		}
	}
	return ""
}

func prefixLines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + line)
	}
	return out.String()
}

func indent(text string) string { return prefixLines("  ", text) }

func commented(why, text string) string {
	return prefixLines("# ", strings.Join(strings.Fields(why), " ")+"\n"+text)
}
