package statement

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// describe spells a statement as testdata/statements.txt does, leaving out the name of the session's database.
func describe(s Statement, database string) string {
	when := func(holds bool, text string) string {
		if holds {
			return text
		}
		return ""
	}
	text := s.Kind.String() + when(s.XID != "", " "+s.XID) + when(s.OpensTransaction, " opens") +
		when(s.IfNotExists, " ifnotexists") + when(s.Indirect, " indirect") +
		when(s.Databases != nil, " database:"+strings.Join(s.Databases, ","))
	for _, t := range s.Tables {
		text += " " + strings.TrimPrefix(t.Name.String(), database+".") + when(t.Rows, "!") + when(t.SameLayout, "=") +
			when(t.Replaced != nil, "+"+strings.Join(t.Replaced, "+")) + when(t.Modified != nil, "~"+strings.Join(t.Modified, "~"))
	}
	return text
}

type example struct {
	sql, want string
	session   Session
}

func examples(t testing.TB) []example {
	text, err := os.ReadFile("testdata/statements.txt")
	require.NoError(t, err)
	var all []example
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		e := example{session: Session{Database: "d"}}
		line, e.session.ANSIQuotes = strings.CutPrefix(line, "[ansi] ")
		line, e.session.NoBackslashEscapes = strings.CutPrefix(line, "[raw] ")
		if rest, found := strings.CutPrefix(line, "[nodb] "); found {
			line, e.session.Database = rest, ""
		}
		e.sql, e.want, _ = strings.Cut(strings.ReplaceAll(line, `\n`, "\n"), " => ")
		all = append(all, e)
	}
	require.NotEmpty(t, all)
	return all
}

func TestExamples(t *testing.T) {
	for _, e := range examples(t) {
		assert.Equal(t, e.want, describe(Classify([]byte(e.sql), e.session), "d"), e.sql)
	}
}

func TestSecondByteOfACharacterHidesNoClause(t *testing.T) {
	// In Shift JIS, 0x95 0x5C is one character, so each comment ends at its second quote.
	got := Classify([]byte("ALTER TABLE t COMMENT '\x95\\', RENAME u, COMMENT '\x95\\''"), Session{Database: "d"})
	assert.Contains(t, describe(got, "d"), " t! ")
	assert.Contains(t, describe(got, "d"), " u!")
}

func TestBinaryValuesLeaveTheTargetCertain(t *testing.T) {
	for _, sql := range []string{"INSERT INTO t VALUES ('\xff\\0')", "UPDATE t SET a = '\xff\\0'"} {
		assert.Equal(t, "DML t!", describe(Classify([]byte(sql), Session{Database: "d"}), "d"))
	}
}

func TestBeginAndCommitDoNotAllocate(t *testing.T) {
	for _, sql := range [][]byte{[]byte("BEGIN"), []byte("COMMIT")} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { Classify(sql, Session{Database: "d"}) }), "%s", sql)
	}
}

func TestDeepNestingIsUnknown(t *testing.T) {
	sql := "UPDATE " + strings.Repeat("(", 10*maxNesting) + "t"
	assert.Equal(t, "Unknown UPDATE! t!", describe(Classify([]byte(sql), Session{Database: "d"}), "d"))
}

func FuzzClassify(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.sql, e.session.ANSIQuotes, e.session.NoBackslashEscapes)
	}
	f.Fuzz(func(t *testing.T, sql string, ansi, raw bool) {
		session := Session{Database: "d", ANSIQuotes: ansi, NoBackslashEscapes: raw}
		got := Classify([]byte(sql), session)
		if got.Kind == DDL {
			require.NotZero(t, len(got.Tables)+len(got.Databases))
		}
		seen := map[[2]string]bool{}
		for _, touch := range got.Tables {
			key := [2]string{touch.Name.Database, touch.Name.Table}
			require.False(t, seen[key], "listed twice")
			seen[key] = true
			require.NotEmpty(t, touch.Name.Table)
			require.False(t, touch.SameLayout && (touch.Rows || touch.Replaced != nil || touch.Modified != nil))
			require.True(t, got.Kind == DDL || touch.Rows && (got.Kind == DML || got.Kind == Unknown))
		}
		if got.Kind != Unknown && !strings.Contains(sql, "/*M!") { // where it is unsure, the words of comments count too
			require.Equal(t, got, Classify([]byte("/* DROP TABLE x */\n"+sql), session), "a comment changed the result")
		}
	})
}
