package reverse

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

var usualUUID = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// NeedsCollation reports whether Charset and Collation have to be filled in. The server chooses them by rules that
// differ between its versions, so it is best asked.
func (e *Equality) NeedsCollation() bool {
	return familyOf(e.Searched) == texts && familyOf(e.Changed) == texts && !e.comparesBytes() && e.Searched.Collation != e.Changed.Collation
}

func (e *Equality) comparesBytes() bool { return isBinary(e.Searched) || isBinary(e.Changed) }

func isBinary(column *schema.Column) bool {
	return column.Kind == schema.Binary || column.Charset == "" || column.Charset == "binary"
}

// textTerm converts both sides as the join does. The searched column's index serves if its own collation is the join's.
func (e *Equality) textTerm(key, literal string) term {
	if e.Changed.Kind == schema.Enum || e.Changed.Kind == schema.Set {
		literal = value.TextLiteral(labelText(key))
		if !isBinary(e.Changed) {
			literal = fmt.Sprintf("CONVERT(%s USING %s)", literal, schema.Quote(e.Changed.Charset))
		}
	}
	asBytes := func(sql string) string { return "CAST(" + sql + " AS BINARY)" }
	if e.Searched.Kind == schema.Binary {
		return term{e.SQL, asBytes(literal)}
	} else if e.comparesBytes() {
		return term{asBytes(e.SQL), asBytes(literal)}
	}
	charset, collation := e.Searched.Charset, e.Searched.Collation
	if e.NeedsCollation() && !e.widensOnly(key) {
		charset, collation = e.Charset, e.Collation
	}
	// An empty label and an invalid value both read as empty, and the index of an ENUM or a SET finds only one of them.
	ambiguous := e.Searched.Labels != nil && strings.Trim(key, " \x00") == ""
	if collation == e.Searched.Collation && !ambiguous {
		return term{e.SQL, collated(literal, charset, collation)}
	}
	return term{collated(e.SQL, charset, collation), collated(literal, charset, collation)}
}

// widensOnly reports whether the join's collation is the utf8mb4 twin of the searched column's utf8mb3 one, and the
// key is text that utf8mb3 holds. The two then agree, so a schema that is half converted keeps the use of its indexes.
func (e *Equality) widensOnly(key string) bool {
	narrow := strings.TrimPrefix(strings.TrimPrefix(e.Searched.Collation, "utf8mb3_"), "utf8_")
	return e.Collation == "utf8mb4_"+narrow && !strings.ContainsFunc(key, func(r rune) bool { return r >= utf8.RuneError })
}

func collated(sql, charset, collation string) string {
	return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", sql, schema.Quote(charset), schema.Quote(collation))
}

// labelText gives an ENUM or a SET as MySQL prints it. A key spells an empty label as a space, and MySQL prints no
// comma after empty labels at the start.
func labelText(key string) string {
	labels := strings.Split(key, ",")
	for i, label := range labels {
		labels[i] = strings.TrimRight(label, " ")
	}
	return strings.TrimLeft(strings.Join(labels, ","), ",")
}
