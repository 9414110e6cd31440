package value

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"tailrace/internal/schema"
)

// Charsets holds what a server has told of its character sets. Published tables differ from the servers' in many
// places, so the server is asked. The zero value is ready, and it is safe for concurrent use.
type Charsets struct {
	learned    sync.Map // by name, *charset
	collations atomic.Pointer[map[uint64]string]
}

var charsetName = regexp.MustCompile(`^[a-z0-9_]+$`)

// Learn makes sure that every charset of t can be transcoded. It asks the server only for what is new.
func (c *Charsets) Learn(ctx context.Context, q Querier, t *schema.Table) error {
	if c.collations.Load() == nil {
		if err := c.learnCollations(ctx, q); err != nil {
			return fmt.Errorf("list the server's collations: %w", err)
		}
	}
	for i := range t.Columns {
		name := t.Columns[i].Charset
		if c.find(name) != nil {
			continue
		}
		learned, err := learnCharset(ctx, q, name)
		if err != nil {
			return fmt.Errorf("learn charset %q of %s: %w", name, t.Name, err)
		}
		c.learned.Store(name, learned)
	}
	return nil
}

func (c *Charsets) find(name string) *charset {
	if known := unicodeCharsets[name]; known != nil || c == nil {
		return known
	}
	stored, _ := c.learned.Load(name)
	learned, _ := stored.(*charset)
	return learned
}

// ofCollation names a collation's charset, if known.
func (c *Charsets) ofCollation(id uint64) string {
	if c == nil || c.collations.Load() == nil {
		return ""
	}
	return (*c.collations.Load())[id]
}

func (c *Charsets) learnCollations(ctx context.Context, q Querier) error {
	// MariaDB's newer collations serve several charsets, and have their numbers in another table.
	const sql = `SELECT ID, CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID IS NOT NULL
		/*M!101001 UNION SELECT ID, CHARACTER_SET_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY */`
	byID := map[uint64]string{}
	err := q.Query(ctx, sql, func(values [][]byte) error {
		id, err := strconv.ParseUint(string(values[0]), 10, 64)
		byID[id] = string(values[1])
		return err
	})
	if err == nil {
		c.collations.Store(&byID)
	}
	return err
}

func learnCharset(ctx context.Context, q Querier, name string) (*charset, error) {
	maxBytes := 0
	err := q.Query(ctx, "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = "+TextLiteral(name),
		func(values [][]byte) (err error) {
			maxBytes, err = strconv.Atoi(string(values[0]))
			return err
		})
	if err != nil {
		return nil, err
	}
	if maxBytes < 1 || maxBytes > 4 || !charsetName.MatchString(name) {
		return nil, errors.New("the server has no such charset")
	}
	table := newCodeTable(maxBytes)
	for _, candidates := range codeSpace(maxBytes) {
		err := q.Query(ctx, conversionQuery(name, candidates), func(values [][]byte) error {
			r, _ := utf8.DecodeRune(values[1])
			table.add(values[0], r, string(values[2]) == "1")
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	learned := &charset{name: name, encoding: encodingTable, table: table, keepsASCII: true}
	for b, m := range table.singles[:utf8.RuneSelf] {
		learned.keepsASCII = learned.keepsASCII && m&^reversible == mapped|mapping(b)
	}
	return learned, nil
}

type byteRange struct{ first, last int }

// codeSpace lists the byte sequences that may be characters, as a range for each position.
func codeSpace(maxBytes int) [][]byteRange {
	space := [][]byteRange{{{0, 0xff}}}
	if maxBytes > 1 {
		space = append(space, []byteRange{{0x80, 0xff}, {0x40, 0xff}})
	}
	switch maxBytes {
	case 3:
		space = append(space, []byteRange{{tripleLead, tripleLead}, {0xa1, 0xfe}, {0xa1, 0xfe}})
	case 4:
		space = append(space, []byteRange{{0x81, 0x84}, {'0', '9'}, {0x81, 0xfe}, {'0', '9'}})
	}
	return space
}

// conversionQuery selects each candidate that is one character, its UTF-8, and whether that converts back to it.
func conversionQuery(name string, candidates []byteRange) string {
	var tables, parts []string
	for i, r := range candidates {
		var numbers []string
		for n := r.first; n <= r.last; n++ {
			numbers = append(numbers, "SELECT "+strconv.Itoa(n)+" n")
		}
		tables = append(tables, fmt.Sprintf("(%s) b%d", strings.Join(numbers, " UNION ALL "), i))
		parts = append(parts, fmt.Sprintf("b%d.n", i))
	}
	code := "CHAR(" + strings.Join(parts, ", ") + ")"
	character := fmt.Sprintf("CONVERT(%s USING %s)", code, name)
	unicode := fmt.Sprintf("CONVERT(%s USING utf8mb4)", character)
	return fmt.Sprintf("SELECT %[1]s, %[3]s, HEX(CONVERT(%[3]s USING %[4]s)) = HEX(%[1]s) FROM %[5]s WHERE CHAR_LENGTH(%[2]s) = 1 AND HEX(%[2]s) = HEX(%[1]s)",
		code, character, unicode, name, strings.Join(tables, ", "))
}
