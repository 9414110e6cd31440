package filter

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"tailrace/queue/internal/record"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var sample = &record.Route{Tag: "insert", Properties: map[string]string{
	"MessageType": "orders.insert", "n": "10", "price": "9.5", "big": "9007199254740993", "name": "O'Neil", "ok": "TRUE", "and": "x", "nan": "NaN",
}}

var truths = map[truth][]string{
	yes: {
		"n = 10", "n = 10.0", "10 = n", "n = '10'", "n <> 9", "n != 9", "n >= 10 AND n <= 10", "price < n", "n > -1e+3",
		"big > 9007199254740992", "n between 10 and 11", "n NOT BETWEEN 11 AND 12", "name = 'O''Neil'", `"and" = 'x'`,
		"name IN ('a', 'O''Neil')", "name NOT IN ('a')", "name CONTAINS 'Nei'", "name STARTSWITH 'O'", "name NOT ENDSWITH 'O'",
		"ok", "ok = true", "TAGS = 'insert'", "gone IS NULL", "n IS NOT NULL", "gone = 1 OR n = 10", "name > 1 OR TRUE",
		"NOT (gone = 1 AND n = 9)", "NOT n = 9", "TRUE OR TRUE AND FALSE", "NOT gone CONTAINS 'x'",
	},
	no: {"n = '10.0'", "n < 10", "gone = 1 AND n = 9", "gone CONTAINS ''", "gone NOT STARTSWITH 'x'", "(TRUE OR TRUE) AND FALSE", "ok = FALSE"},
	unknown: {
		"gone = 1", "gone <> 'x'", "NOT (gone = 1)", "gone = 1 AND n = 10", "gone = 1 OR n = 9", "gone NOT IN ('x')",
		"gone NOT BETWEEN 1 AND 2", "n = NULL", "NULL", "name > 1", "nan <> 1", "name",
	},
}

func TestThreeValuedLogic(t *testing.T) {
	for wanted, conditions := range truths {
		for _, condition := range conditions {
			f, err := Compile("", condition)
			require.NoError(t, err, condition)
			require.Equal(t, wanted, f.condition.eval(sample), condition)
			require.Equal(t, wanted == yes, f.Match(sample))
		}
	}
}

func TestTags(t *testing.T) {
	for tags, wanted := range map[string]bool{"": true, " * ": true, "update||insert": true, "update || delete": false, "Insert": false} {
		f, err := Compile(tags, "")
		require.NoError(t, err)
		require.Equal(t, wanted, f.Match(sample), tags)
		require.Equal(t, wanted, f.MayMatch(record.TagHash(sample.Tag)), tags)
	}
	_, err := Compile("a ||", "")
	require.ErrorIs(t, err, record.ErrInvalid)
}

func TestMistakesAreLocated(t *testing.T) {
	for condition, says := range map[string]string{
		"a =": "the end at byte 4", "a = 'open": `"'" at byte 5`, "a LIKE 'x'": `"LIKE" at byte 3`, "a > 'x'": "a number",
		"a + 1 = 2": `"+" at byte 3`, "a IN (1)": "a string", "(a = 1": "needs )", "5": "a comparison", "a = 1.2.3": "a property or a value",
		"a IS 5": "NULL", "a NOT": "a comparison", "a = -b": "a number", strings.Repeat("NOT ", 65) + "a": "nesting",
	} {
		_, err := Compile("", condition)
		require.ErrorIs(t, err, record.ErrInvalid, condition)
		require.ErrorContains(t, err, says, condition)
	}
}

func drawCondition(t *rapid.T, depth int) string {
	switch form := rapid.IntRange(0, 4).Draw(t, "form"); {
	case depth > 0 && form == 0:
		return "NOT (" + drawCondition(t, depth-1) + ")"
	case depth > 0 && form <= 3:
		return "(" + drawCondition(t, depth-1) + []string{" OR ", " AND "}[form%2] + drawCondition(t, depth-1) + ")"
	}
	return rapid.SampledFrom([]string{
		"MessageType = 'a'", "'b' = MessageType", "MessageType <> 'a'", "MessageType IN ('b', '1')", "MessageType NOT IN ('a', '')",
		"MessageType IS NULL", "MessageType STARTSWITH 'a'", "MessageType = 1", "MessageType = p", "p = '1'", "p > 0", "p IS NULL", "NULL", "TRUE",
	}).Draw(t, "test")
}

func routesOfEveryKind() (routes []*record.Route) {
	for _, messageType := range []string{"none", "", "a", "ab", "b", "1", "1.0"} {
		for _, p := range []string{"none", "1", "a"} {
			route := &record.Route{Properties: map[string]string{TypeProperty: messageType, "p": p}}
			for name, value := range route.Properties {
				if value == "none" {
					delete(route.Properties, name)
				}
			}
			routes = append(routes, route)
		}
	}
	return routes
}

func TestIndexAgreesWithEachFilterAlone(t *testing.T) {
	routes := routesOfEveryKind()
	rapid.Check(t, func(t *rapid.T) {
		var index Index
		var subscriptions []*Subscription
		for range 20 {
			f, err := Compile("", drawCondition(t, 3))
			require.NoError(t, err)
			if subscriptions = append(subscriptions, index.Add(f)); len(subscriptions) > 4 {
				subscriptions[0].Close()
				subscriptions = subscriptions[1:]
			}
			for _, s := range subscriptions {
				for _, route := range routes {
					require.Equal(t, s.Filter.Match(route), s.Match(route), "%s of %v", s, route.Properties)
				}
			}
		}
	})
}

func FuzzCompile(f *testing.F) {
	for _, conditions := range truths {
		for _, condition := range conditions {
			f.Add(strings.ReplaceAll(condition, "name", TypeProperty))
		}
	}
	routes := append(routesOfEveryKind(), sample)
	f.Fuzz(func(t *testing.T, condition string) {
		compiled, err := Compile("", condition)
		if err != nil {
			require.ErrorIs(t, err, record.ErrInvalid)
			return
		}
		indexed := new(Index).Add(compiled)
		for _, route := range routes {
			require.Equal(t, compiled.Match(route), indexed.Match(route))
		}
	})
}

// crowd makes 5,000 subscriptions over 500 types, one in fifty of which no lookup can discard, and messages for them.
func crowd(t testing.TB) (*Index, []*Filter, []*record.Route) {
	random, index := rand.New(rand.NewPCG(1, 2)), new(Index)
	name := func() string { return fmt.Sprintf("table%d.update", random.IntN(500)) }
	var filters []*Filter
	var routes []*record.Route
	for i := range 5000 {
		condition := []string{
			"MessageType = '%[1]s' AND total > %[3]d", "MessageType IN ('%[1]s', '%[2]s') AND NOT (total = %[3]d)",
			"(MessageType = '%[1]s' AND total < %[3]d) OR MessageType = '%[2]s'",
		}[i%3]
		if i%50 == 0 {
			condition = "MessageType <> '%[1]s' AND total = %[3]d"
		}
		f, err := Compile("", fmt.Sprintf(condition, name(), name(), random.IntN(100)))
		require.NoError(t, err)
		index.Add(f)
		if filters = append(filters, f); i < 200 {
			routes = append(routes, &record.Route{Properties: map[string]string{TypeProperty: name(), "total": fmt.Sprint(random.IntN(100))}})
		}
	}
	return index, filters, routes
}

func TestIndexOfThousandsGivesTheSameMatches(t *testing.T) {
	index, filters, routes := crowd(t)
	for _, route := range routes {
		all, indexed := map[*Filter]bool{}, map[*Filter]bool{}
		for _, f := range filters {
			if f.Match(route) {
				all[f] = true
			}
		}
		index.each(route, func(s *Subscription) { indexed[s.Filter] = true })
		require.NotEmpty(t, all)
		require.Equal(t, all, indexed)
	}
}

// BenchmarkIndex matches each message afresh, without the index's memory of routes.
func BenchmarkIndex(b *testing.B) {
	index, filters, routes := crowd(b)
	var all, indexed time.Duration
	for b.Loop() {
		start := time.Now()
		for _, route := range routes {
			for _, f := range filters {
				f.Match(route)
			}
		}
		between := time.Now()
		for _, route := range routes {
			index.each(route, func(*Subscription) {})
		}
		all, indexed = all+between.Sub(start), indexed+time.Since(between)
	}
	b.ReportMetric(float64(indexed.Nanoseconds())/float64(b.N*len(routes)), "indexed-ns/message")
	b.ReportMetric(float64(all)/float64(indexed), "times-faster")
}
