package document

import (
	"slices"
	"strings"
	"testing"
)

func TestIdentifiersLeaveOutLiterals(t *testing.T) {
	for sql, want := range map[string][]string{
		"a>1e3 AND `b ``c`<>0x1F":              {"a", "AND", "b `c"},
		`t.größe = 'it''s \' now() -- ; #' `:   {"t", "größe"},
		`x'ff' = _latin1'y' OR 2fast = "q""r"`: {"OR", "2fast"},
		"doc->>'$.a' = 1.5e-3 - -1":            {"doc"},
		"user = t.table + `now`":               {"user", "t", "table", "now"},
		"UNIX_TIMESTAMP(at)":                   {"UNIX_TIMESTAMP", "at"},
	} {
		if got, err := identifiers(sql); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has the names %q, want %q: %v", sql, got, want, err)
		}
	}
}

func TestSQLThatCannotBeKeptTrueIsRefused(t *testing.T) {
	for want, all := range map[string][]string{
		"not closed":      {"a = 'x", `a = 'x\'`, "`a", `"`},
		"no comment":      {"a; DO 1", "a # b", "a /* b */", "a -- b", "a --\x01b", "/*! a */"},
		"parentheses":     {"a) OR (b", "(a", " "},
		"variable":        {"a = @b", "@@time_zone"},
		"other rows":      {"a IN (TABLE t)", "SUM(a) OVER ()", "MATCH (a) AGAINST ('b')"},
		"changes while":   {"a < now ()", "a < CURRENT_DATE", "RAND() < 1", "a < UNIX_TIMESTAMP( )"},
		"stored function": {"shop.f(a)", "`shop` . `f` (a)"},
		"longer than":     {strings.Repeat("a", maxExpressionBytes+1)},
	} {
		for _, sql := range all {
			if _, err := lex(sql); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q gives %v, want %q", sql, err, want)
			}
		}
	}
}

func respell(tokens []token) string {
	var sql strings.Builder
	for _, t := range tokens {
		if t.spaced {
			sql.WriteByte(' ')
		}
		sql.WriteString(t.text)
	}
	return sql.String()
}

// FuzzLex requires that nothing but white space is lost, and that accepted SQL stays inside the parentheses put around it.
func FuzzLex(f *testing.F) {
	for _, seed := range []string{"a.b <=> 'c\\'' AND (`d``` -\t-.5)", "_utf8'é' \"\"\"\"", "a --", "\xff\v1e+5"} {
		f.Add(seed)
	}
	squeeze := strings.NewReplacer(" ", "", "\t", "", "\n", "", "\v", "", "\f", "", "\r", "")
	f.Fuzz(func(t *testing.T, sql string) {
		tokens, err := lex(sql)
		if err != nil || len(sql) > maxExpressionBytes-2 {
			return
		}
		if squeeze.Replace(respell(tokens)) != squeeze.Replace(sql) {
			t.Errorf("it is spelled %q", respell(tokens))
		}
		if wrapped, err := lex("(" + respell(tokens) + ")"); err != nil || !slices.Equal(wrapped[1:len(wrapped)-1], tokens) {
			t.Errorf("in parentheses it is %+v, and alone %+v: %v", wrapped, tokens, err)
		}
	})
}
