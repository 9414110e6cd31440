package precondition

import (
	"regexp"
	"slices"
	"strings"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// A ReplicationFilter holds a replica's replicate_* options, each as a list with commas.
type ReplicationFilter struct {
	DoDB, IgnoreDB               string
	DoTable, IgnoreTable         string
	WildDoTable, WildIgnoreTable string
	// RewriteDB has pairs, which MySQL writes as (from,to) and MariaDB as from->to.
	RewriteDB string
}

func filterOf(fields map[string]string) ReplicationFilter {
	return ReplicationFilter{
		DoDB: fields["replicate_do_db"], IgnoreDB: fields["replicate_ignore_db"],
		DoTable: fields["replicate_do_table"], IgnoreTable: fields["replicate_ignore_table"],
		WildDoTable: fields["replicate_wild_do_table"], WildIgnoreTable: fields["replicate_wild_ignore_table"],
		RewriteDB: fields["replicate_rewrite_db"],
	}
}

// excludedBy names the option that keeps a table's rows from being applied, or gives "". It follows the order in which
// MySQL tries the options. Of a pattern it judges only the database.
func (r ReplicationFilter) excludedBy(server wire.Server, table schema.Name) string {
	name := table.String()
	switch {
	case r.diverts(server, table.Database):
		return "replicate_rewrite_db"
	case r.DoDB != "" && !listed(server, r.DoDB, table.Database):
		return "replicate_do_db"
	case r.DoDB == "" && listed(server, r.IgnoreDB, table.Database):
		return "replicate_ignore_db"
	case table.IsPattern(), listed(server, r.DoTable, name):
		return ""
	case listed(server, r.IgnoreTable, name):
		return "replicate_ignore_table"
	case matchesWildcard(server, r.WildDoTable, name):
		return ""
	case matchesWildcard(server, r.WildIgnoreTable, name):
		return "replicate_wild_ignore_table"
	case r.WildDoTable != "":
		return "replicate_wild_do_table"
	case r.DoTable != "":
		return "replicate_do_table"
	}
	return ""
}

// diverts reports whether the primary's changes to a database go into another one, and none come into it instead.
func (r ReplicationFilter) diverts(server wire.Server, database string) bool {
	names := strings.Split(strings.NewReplacer("(", "", ")", "", "->", ",").Replace(r.RewriteDB), ",")
	away := false
	for i := 0; i+1 < len(names); i += 2 {
		if listed(server, names[i+1], database) {
			return false
		}
		away = away || listed(server, names[i], database)
	}
	return away
}

// isLogged reports whether binlog_do_db and binlog_ignore_db let a database's rows through.
func isLogged(server wire.Server, head wire.Head, database string) bool {
	if head.Only != "" {
		return listed(server, head.Only, database)
	}
	return !listed(server, head.NeverLogged, database)
}

func listed(server wire.Server, list, name string) bool {
	if list == "" {
		return false
	}
	if server.FoldsNames() {
		list, name = strings.ToLower(list), strings.ToLower(name)
	}
	return slices.Contains(strings.Split(list, ","), name)
}

// likeParts finds the parts of a LIKE pattern: an escaped character, or any other.
var likeParts = regexp.MustCompile(`(?s)\\.|.`)

// matchesWildcard reports whether a name matches any of a list of LIKE patterns.
func matchesWildcard(server wire.Server, list, name string) bool {
	if list == "" {
		return false
	}
	expression := likeParts.ReplaceAllStringFunc(list, func(part string) string {
		switch part {
		case ",":
			return "|"
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
	if server.FoldsNames() {
		expression = "(?i)" + expression
	}
	matched, _ := regexp.MatchString("^(?:"+expression+")$", name) // a pattern that is not UTF-8 matches nothing
	return matched
}
