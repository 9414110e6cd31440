package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"tailrace/internal/schema"
)

// maxIndexName is the engines' 255 bytes, less room for the suffix of the index behind the alias.
const maxIndexName = 220

// forbidden are the visible characters that an index name must not hold.
const forbidden = `\/*?"<>|,#:`

func isUnfitInIndexName(r rune) bool {
	return strings.ContainsRune(forbidden, r) || unicode.IsSpace(r) || unicode.IsControl(r)
}

// SafeIndexName makes a lower-case name one that CheckIndexName accepts, and ends it with suffix.
func SafeIndexName(name, suffix string) string {
	name = strings.TrimLeft(strings.Map(func(r rune) rune {
		if isUnfitInIndexName(r) {
			return '_'
		}
		return r
	}, name), "-_+")
	name = strings.ToValidUTF8(name[:min(len(name), maxIndexName-len(suffix))], "")
	if CheckIndexName(name) != nil { // nothing is left of it
		name = "table"
	}
	return name + suffix
}

// CheckIndexName says why the search engines would refuse a name, and how to correct it.
func CheckIndexName(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return errors.New("an index name must have a letter or a digit")
	case len(name) > maxIndexName:
		return fmt.Errorf("an index name may have at most %d bytes", maxIndexName)
	case name != strings.ToLower(name):
		return fmt.Errorf("an index name must be in lower case; write %q", strings.ToLower(name))
	case strings.ContainsAny(name[:1], "-_+"):
		return errors.New("an index name must not start with -, _ or +")
	case strings.ContainsFunc(name, isUnfitInIndexName):
		return fmt.Errorf("an index name must not hold a space or any of %s", forbidden)
	}
	return nil
}

func readIndexes(r *reader, n *node, database string) []Index {
	var indexes []Index
	seen, prefix := map[string]bool{}, readPrefix(r)
	rules := r.entries(n)
	for _, rule := range rules {
		name := prefix + r.expand(rule, rule.key, nil)
		if err := CheckIndexName(name); err != nil {
			r.failf(rule, "index %q: %w", name, err)
		} else if seen[name] {
			r.failf(rule, "index %q is given twice; keep one", name)
		}
		seen[name] = true
		r.section(rule, indexKeys)
		sql := readSQL(r, rule.child("sql"))
		root, joinedIn := readRoot(r, rule, sql, database), database
		if root.SpansDatabases() {
			joinedIn = root.Database
		}
		index := Index{
			Name:    name,
			Shape:   readShape(r, rule, joinedIn),
			SQL:     sql,
			ID:      r.names(rule.get("id")),
			Mapping: readMapping(r, rule.get("mapping")),
			Adopt:   r.boolean(rule.get("adopt"), false),
			Routing: readRouting(r, rule),
			Aliases: readAliases(r, rule, prefix, rules),
		}
		index.Database, index.Table, index.OriginFields = root.Database, root.Table, readOriginFields(r, rule)
		index.Generated = readGenerated(r, rule.get("generated"))
		if sql != "" && len(index.ID) == 0 {
			r.failf(rule.get("sql"), "%s needs an id beside sql: list the result columns that hold a unique key of one table, as in id: [id]", rule.path())
		}
		if settings := rule.get("settings"); len(r.entries(settings)) > 0 {
			index.Settings = r.json(settings)
			refuseBlocks(r, settings, "")
		}
		checkTemplate(r, rule, &index)
		indexes = append(indexes, index)
	}
	return indexes
}

func readGenerated(r *reader, n *node) (paths []string) {
	if n == nil || n.kind == yaml.SequenceNode && len(n.children) == 0 {
		return nil
	}
	for _, word := range r.words(n) {
		steps := strings.Split(word.text, ".")
		if slices.Contains(steps, "") || strings.Contains(word.text, "*") {
			r.failf(word, "%s: %q is not a field; give a name or a dotted path such as ml.vector, which covers all that is inside it", n.path(), word.text)
		} else if IsReservedField(steps[0]) {
			r.failf(word, "%s: the field name %q is reserved; remove it", n.path(), steps[0])
		}
		paths = append(paths, word.text)
	}
	return paths
}

// refuseBlocks refuses the settings that would keep Tailrace from writing or reading its own index. name is the dotted
// name of n among the settings, which may be written flat or nested.
func refuseBlocks(r *reader, n *node, name string) {
	for _, child := range n.children {
		refuseBlocks(r, child, strings.TrimPrefix(name+"."+child.key, "."))
	}
	if strings.HasPrefix(strings.TrimPrefix(name, "index."), "blocks.") && strings.Trim(string(r.json(n)), `"`) == "true" {
		r.failf(n, "%s would block Tailrace from its own index; remove it, and use `tailrace pause index` to stop writes", n.path())
	}
}

// readPrefix gives the text that starts the name of each index.
func readPrefix(r *reader) string {
	n := r.root.get("prefix")
	prefix := r.text(n)
	if err := CheckIndexName(prefix + "table"); err != nil {
		r.failf(n, "prefix %q: %w", prefix, err)
	}
	return prefix
}

func readMapping(r *reader, n *node) map[string]json.RawMessage {
	fields := r.entries(n)
	if len(fields) == 0 {
		return nil
	}
	mapping := map[string]json.RawMessage{}
	for _, field := range fields {
		if field.kind != yaml.MappingNode {
			r.failf(field, "%s must be a field's mapping, such as {type: keyword}", field.path())
		}
		mapping[field.key] = r.json(field)
	}
	return mapping
}

// maxColumns is the most that a MySQL table can have. It bounds the lists of a rule, whose entries are compared with
// each other and with the table's columns.
const maxColumns = 4096

// limitLists reports whether each list of a rule is within maxColumns, and refuses the first that is not.
func limitLists(r *reader, rule *node) bool {
	for _, key := range []string{"id", "columns", "exclude", "optional", "rename", "fields", "embed"} {
		n := rule.get(key)
		if n != nil && max(len(n.children), strings.Count(n.text, ",")+1) > maxColumns {
			r.failf(n, "%s has more than %d entries, which is more than a table has columns; remove some", n.path(), maxColumns)
			return false
		}
	}
	return true
}

// readShape reads all but the table.
func readShape(r *reader, rule *node, database string) Shape {
	if !limitLists(r, rule) {
		return Shape{}
	}
	shape := Shape{
		Columns:     r.names(rule.child("columns")),
		Optional:    r.names(rule.get("optional")),
		Where:       readSQL(r, rule.child("where")),
		HideSecrets: r.boolean(rule.get("hide_secrets"), false),
		Origin:      origin(rule),
	}
	if exclude := rule.get("exclude"); exclude != nil && (exclude.kind != yaml.SequenceNode || len(exclude.children) > 0) {
		shape.Exclude = r.names(exclude)
	}
	if shape.Columns != nil && shape.Exclude != nil {
		r.failf(rule.get("exclude"), "%s has both columns and exclude; keep one", rule.path())
	}
	fields := map[string]*node{}
	for _, entry := range r.entries(rule.get("rename")) {
		if shape.Rename == nil {
			shape.Rename = map[string]string{}
		}
		name := r.requiredValue(entry.parent, entry, entry.key, "new_name")
		// Two optional columns may have one field, as its names before and after a migration.
		if other := fields[name]; other != nil && schema.HasName(shape.Optional, other.key) && schema.HasName(shape.Optional, entry.key) {
			delete(fields, name)
		}
		shape.Rename[entry.key] = claimField(r, fields, entry, name)
	}
	for _, entry := range r.entries(rule.get("fields")) {
		shape.Fields = append(shape.Fields, Field{Name: claimField(r, fields, entry, entry.key), SQL: readSQL(r, entry)})
	}
	for _, entry := range r.entries(rule.get("embed")) {
		claimField(r, fields, entry, entry.key)
		shape.Embeds = append(shape.Embeds, readEmbed(r, entry, database))
	}
	return shape
}

var quotedSQL = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`")

// readSQL refuses an empty expression, since a where that came out empty would publish every row.
func readSQL(r *reader, n *node) string {
	sql := strings.TrimSpace(r.text(n))
	if n != nil && sql == "" {
		r.failf(n, "%s is empty; give an SQL expression or remove the key", n.path())
	}
	if strings.ContainsAny(quotedSQL.ReplaceAllString(sql, ""), oddSpaces) {
		r.failf(n, "%s: %s", n.path(), oddSpaceFix)
	}
	return quotePatterns(sql)
}

// reservedFields are the engines' metadata fields, and our own.
var reservedFields = strings.Fields("_id _index _source _routing _version _seq_no _primary_term _field_names _ignored _tailrace")

// reservedAtTop are refused only at the top of a document.
var reservedAtTop = strings.Fields("_type _doc_count _tier _nested_path _data_stream_timestamp _feature _ignored_source _size")

// IsReservedField reports whether the engines or Tailrace keep a name at the top of a document for themselves.
func IsReservedField(name string) bool {
	return slices.Contains(reservedFields, name) || slices.Contains(reservedAtTop, name)
}

// claimField notes that an entry makes a field, which no other entry of the rule may make.
func claimField(r *reader, fields map[string]*node, entry *node, name string) string {
	if other := fields[name]; other != nil {
		r.failf(entry, "%s and %s both make the field %q; rename one", other.path(), entry.path(), name)
	} else if slices.Contains(reservedFields, name) {
		r.failf(entry, "the field name %q is reserved; choose another", name)
	}
	fields[name] = entry
	return name
}

const namePart = "(`(?:[^`]|``)+`|[^.`]+)"

var tableName = regexp.MustCompile("^(?:" + namePart + `\.)?` + namePart + "$")

func readTable(r *reader, rule *node, database string) (string, string) {
	text := r.required(rule, "table", rule.key)
	parts := tableName.FindStringSubmatch(text)
	if parts == nil {
		r.failf(rule.get("table"), "%q is not a table name; write table or database.table, with backticks around a name that holds a dot", text)
		return "", ""
	}
	database = cmp.Or(unquote(parts[1]), database)
	if database == "" {
		r.failf(rule.get("table"), "the table %q is in no database; end source.url with /database, or write database.%s", text, text)
	}
	return database, unquote(parts[2])
}

func unquote(name string) string {
	if strings.HasPrefix(name, "`") {
		return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	return strings.TrimSpace(name)
}

// origin notes the lines of a rule's keys, and of the items under each.
func origin(rule *node) Origin {
	o := Origin{File: rule.source, Line: rule.line, parts: map[part]int{}}
	for _, value := range rule.children {
		o.parts[part{value.key, ""}] = value.line
		for _, item := range value.children {
			if name := cmp.Or(item.key, item.text); name != "" {
				o.parts[part{value.key, name}] = item.line
			}
		}
	}
	return o
}

func readDiscover(r *reader, database string) *Discover {
	tables := r.root.get("tables")
	if tables == nil && r.file != "" {
		r.failf(r.root.child("indexes"), `no index is given; add indexes: {products: {table: products}}, or tables: "*" for an index of each table`)
	}
	if database == "" {
		r.failf(r.root.get("source").get("url"), "the source names no database; end its URL with one, as in %s", sourceExample)
	}
	discover := &Discover{Tables: r.names(tables), Prefix: readPrefix(r)}
	if slices.Contains(discover.Tables, "*") {
		discover.Tables = nil
	}
	if tables != nil {
		if discover.Origin = origin(r.root); tables.layer != fromFile {
			discover.Origin = Origin{File: tables.source}
		}
	}
	return discover
}
