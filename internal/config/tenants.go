package config

import (
	"cmp"
	"regexp"
	"strings"

	"tailrace/internal/schema"
)

// OriginFields name the fields that hold the names of a document's database and of its root table. Each may be empty.
type OriginFields struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
}

func readOriginFields(r *reader, rule *node) (fields OriginFields) {
	n := rule.get("origin")
	r.section(n, originKeys)
	claimed := map[string]*node{}
	read := func(key string) string {
		entry := n.child(key)
		if entry == nil {
			return ""
		}
		name := claimField(r, claimed, entry, r.requiredValue(n, entry, key, "tenant"))
		if IsReservedField(name) || strings.Contains(name, ".") {
			r.failf(entry, "%s must name a top-level field that is not reserved, such as tenant", entry.path())
		}
		return name
	}
	return OriginFields{Database: read("database"), Table: read("table")}
}

// readRoot gives a rule's root table. For sql it has only a database, unless the rule has tenants: their pattern is then
// given under table. Or it is the query's first pattern of databases, or else its first of tables.
func readRoot(r *reader, rule *node, sql, database string) (root schema.Name) {
	if sql == "" || rule.get("table") != nil {
		root.Database, root.Table = readTable(r, rule, database)
		if sql != "" && !root.IsPattern() {
			r.failf(rule.get("sql"), "%s has both table and sql; keep one", rule.path())
		}
		return root
	}
	root.Database = database
	for _, parts := range tableAfterKeyword.FindAllStringSubmatch(outsideStrings(sql), -1) {
		name := schema.Name{Database: cmp.Or(unquote(parts[2]), database), Table: unquote(parts[3])}
		if isQuotedPattern(parts) && (name.SpansDatabases() && !root.SpansDatabases() || name.IsPattern() && !root.IsPattern()) {
			root = name
		}
	}
	return root
}

const sqlNamePart = "(`(?:[^`]|``)+`|[\\w$*]+)"

var (
	tableAfterKeyword = regexp.MustCompile(`(?i)\b((?:FROM|JOIN)\s+)(?:` + sqlNamePart + `\.)?` + sqlNamePart)
	// barePattern matches a name with a * where that cannot be a multiplication, as it is in SUBSTRING(s FROM n*2).
	barePattern = regexp.MustCompile(`^[\w$]*_\*(_[\w$]+)?$`)
)

func isQuotedPattern(parts []string) bool {
	return strings.HasPrefix(parts[2], "`") || strings.HasPrefix(parts[3], "`")
}

// outsideStrings blanks the string literals of some SQL, and keeps the position of all else.
func outsideStrings(sql string) string {
	return quotedSQL.ReplaceAllStringFunc(sql, func(quoted string) string {
		if quoted[0] == '`' {
			return quoted
		}
		return strings.Repeat("'", len(quoted))
	})
}

// quotePatterns puts backticks around each pattern that follows FROM or JOIN, so that it reads as a name.
func quotePatterns(sql string) string {
	var quoted strings.Builder
	copied := 0
	for _, at := range tableAfterKeyword.FindAllStringSubmatchIndex(outsideStrings(sql), -1) {
		for part := 2; part <= 3; part++ {
			from, to := at[2*part], at[2*part+1]
			if from < 0 || sql[from] == '`' {
				continue
			}
			name := sql[from:to]
			// No number follows the dot of a name, and no product ends with its sign.
			isDatabase := part == 2 && strings.HasSuffix(name, "*") && (sql[to+1] < '0' || sql[to+1] > '9')
			if isDatabase || barePattern.MatchString(name) {
				quoted.WriteString(sql[copied:from] + schema.Quote(name))
				copied = to
			}
		}
	}
	return quoted.String() + sql[copied:]
}

// NamedTables lists the tables and patterns that a rule names. inSQL finds those of a SELECT, given its default database.
func (i *Index) NamedTables(inSQL func(sql, database string) []schema.Name) []schema.Name {
	return append(i.namedTables(i.Database, inSQL), inSQL(i.SQL, i.Database)...)
}

func (s *Shape) namedTables(rootDatabase string, inSQL func(sql, database string) []schema.Name) (tables []schema.Name) {
	if s.Table != "" { // otherwise the rule has sql
		tables = []schema.Name{{Database: s.Database, Table: s.Table}}
	}
	expressions := []string{s.Where}
	for _, field := range s.Fields {
		expressions = append(expressions, field.SQL)
	}
	for _, embed := range s.Embeds {
		expressions = append(expressions, embed.Join, embed.Aggregate, embed.Order)
		if database, table, qualified := strings.Cut(embed.Through, "."); qualified {
			tables = append(tables, schema.Name{Database: database, Table: table})
		} else if embed.Through != "" {
			tables = append(tables, schema.Name{Database: rootDatabase, Table: embed.Through})
		}
		tables = append(tables, embed.namedTables(rootDatabase, inSQL)...)
	}
	for _, expression := range expressions {
		if expression != "" {
			tables = append(tables, inSQL("SELECT 1 ORDER BY "+expression, rootDatabase)...) // which takes any of them
		}
	}
	return tables
}
