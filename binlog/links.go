package binlog

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// A link is a foreign key whose action changes child rows without a trace in the binlog. Each child carries a token
// for its parent, so that a mirror can tell afterwards which rows a cascade has hit.
type link struct {
	key     schema.ForeignKey
	prefix  string // of its tokens
	columns []int
	// Where the collation ignores case or trailing spaces, tokens do too.
	foldCase, trimSpaces []bool
}

// inexactMark ends the extra token of a child whose value is outside ASCII, and so may equal any parent in its collation.
const inexactMark = "~"

func linksOf(table *schema.Table) (links []link) {
	if table == nil {
		return nil
	}
	for _, key := range table.ForeignKeys {
		if key.OnDelete == "" && key.OnUpdate == "" {
			continue
		}
		// An online schema change renames the constraint, so its name stays out of this.
		identity := fmt.Sprintf("%q", []any{table.Name, key.Columns, key.Parent, key.ParentColumns, key.OnDelete, key.OnUpdate})
		l := link{key: key, prefix: fmt.Sprintf("%.3x", sha256.Sum256([]byte(identity))), columns: positions(table, key.Columns)}
		if slices.Contains(l.columns, -1) {
			continue
		}
		for _, column := range l.columns {
			collation := table.Columns[column].Collation
			text := table.Columns[column].Kind == schema.Text
			l.foldCase = append(l.foldCase, text && strings.HasSuffix(collation, "_ci"))
			l.trimSpaces = append(l.trimSpaces, text && !strings.Contains(collation, "_0900_") && !strings.Contains(collation, "_nopad_"))
		}
		links = append(links, l)
	}
	return links
}

func linkPrefixes(table *schema.Table) (prefixes []string) {
	for _, l := range linksOf(table) {
		prefixes = append(prefixes, l.prefix)
	}
	slices.Sort(prefixes)
	return prefixes
}

func cascadingParents(table *schema.Table) (parents []schema.Name) {
	if table != nil {
		for _, key := range table.ForeignKeys {
			if key.OnDelete != "" || key.OnUpdate != "" {
				parents = append(parents, key.Parent)
			}
		}
	}
	return parents
}

// token names the parent that these columns of a row, the child's or the parent's own, refer to. It is nil for none.
func (l *link) token(dst []byte, columns []int, row, earlier image) (token []byte, exact bool, err error) {
	dst, exact = append(dst, l.prefix...), true
	for i := range columns {
		from := len(dst) + 1
		var whole bool
		if dst, whole, err = appendParts(append(dst, ':'), columns[i:i+1], true, row, earlier); !whole {
			return nil, true, err
		}
		if l.trimSpaces[i] {
			dst = dst[:from+len(bytes.TrimRight(dst[from:], " "))]
		}
		for at := from; l.foldCase[i] && at < len(dst); at++ {
			switch c := dst[at]; {
			case c == '%':
				at += 2
			case 'A' <= c && c <= 'Z':
				dst[at] += 'a' - 'A'
			case c < ' ' || c > '~':
				exact = false
			}
		}
	}
	return dst, exact, nil
}

// appendTokens adds a row's tokens to the members of a JSON array.
func appendTokens(dst []byte, links []link, row image) ([]byte, error) {
	if len(links) == 0 {
		return dst, nil
	}
	add := func(token []byte) {
		if len(dst) > 0 {
			dst = append(dst, ',')
		}
		dst = jsontext.AppendString(dst, token)
	}
	scratch := make([]byte, 0, 64)
	for i := range links {
		token, exact, err := links[i].token(scratch, links[i].columns, row, image{})
		if err != nil {
			return dst, err
		}
		if token != nil {
			add(token)
		}
		if !exact {
			add([]byte(links[i].prefix + inexactMark))
		}
	}
	return dst, nil
}

func tokenPrefix(token string) string {
	prefix, _, _ := strings.Cut(token, ":")
	return prefix
}
