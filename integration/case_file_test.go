package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// A faultCase is one file of testdata/cases. docs/testing.md describes the format.
type faultCase struct {
	name    string
	rules   []string // one for each index; expectations are about the first
	only    string   // flavours with commas between them, each perhaps with its least version
	alone   bool     // needs a process of its own
	server  string   // "server" or "gtid" if it needs a MySQL of its own too
	writes  int      // the most that its changes may cost when live; -1 for any number
	refused []string // words of the message with which Tailrace must refuse to start

	setup, changes []step

	ids    []string // nil unless the file lists them
	docs   map[string]string
	finds  map[string]int // by query
	parked []string
}

// A step is a directive with its argument, or SQL.
type step struct {
	directive string // empty for SQL
	text      string
}

func loadCases(t *testing.T, server *servers.MySQLServer) []*faultCase {
	t.Helper()
	paths, err := filepath.Glob("testdata/cases/*/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	var cases []*faultCase
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		c, err := parseCase(string(text))
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		c.name = filepath.Base(filepath.Dir(path)) + "." + strings.TrimSuffix(filepath.Base(path), ".sql")
		if c.appliesTo(server) {
			cases = append(cases, c)
		}
	}
	return cases
}

func (c *faultCase) appliesTo(server *servers.MySQLServer) bool {
	for choice := range strings.SplitSeq(c.only, ", ") {
		var flavor string
		var major, minor int
		_, _ = fmt.Sscanf(choice, "%s %d.%d", &flavor, &major, &minor)
		if flavor == string(server.Flavor) && server.AtLeast(major, minor) {
			return true
		}
	}
	return c.only == ""
}

func parseCase(text string) (*faultCase, error) {
	c := &faultCase{writes: -1, docs: map[string]string{}, finds: map[string]int{}}
	steps, statement := &c.setup, ""
	for number, line := range strings.Split(text, "\n") {
		rest, isDirective := strings.CutPrefix(line, "-- @")
		directive, argument, _ := strings.Cut(rest, " ")
		switch {
		case isDirective && directive == "run":
			steps = &c.changes
		case isDirective && (actions[directive] != nil || directive == "repeat-when-large") && steps == &c.changes:
			*steps = append(*steps, step{directive, argument})
		case isDirective:
			if err := c.declare(directive, argument); err != nil {
				return nil, fmt.Errorf("line %d: %w", number+1, err)
			}
		case strings.HasPrefix(line, "--"):
		case strings.HasSuffix(line, ";"):
			*steps, statement = append(*steps, step{text: statement + strings.TrimSuffix(line, ";")}), ""
		case line != "":
			statement += line + "\n"
		}
	}
	if c.rules == nil {
		c.rules = []string{"{table: t}"}
	}
	if statement != "" || steps != &c.changes {
		return nil, fmt.Errorf("a case needs a line %q, and a semicolon after its last statement", "-- @run")
	}
	return c, c.expandRepeats()
}

func (c *faultCase) declare(directive, argument string) (err error) {
	first, rest, _ := strings.Cut(argument, " ")
	switch directive {
	case "index":
		c.rules = append(c.rules, argument)
	case "only":
		if c.only = argument; first != string(servers.FlavorMySQL) && first != string(servers.FlavorMariaDB) {
			err = fmt.Errorf("@only takes mysql or mariadb, not %q", first)
		}
	case "alone":
		c.alone, c.server = true, argument
	case "writes":
		c.writes, err = strconv.Atoi(argument)
	case "refused":
		c.alone, c.refused = true, strings.Fields(argument)
	case "ids":
		c.ids = append([]string{}, strings.Fields(argument)...)
	case "doc":
		c.docs[first] = rest
	case "finds":
		c.finds[rest], err = strconv.Atoi(first)
	case "parked":
		c.parked = strings.Fields(argument)
	default:
		err = fmt.Errorf("@%s is no directive, or cannot stand before @run", directive)
	}
	return err
}

func (c *faultCase) expandRepeats() error {
	var expanded []step
	times := 1
	for _, s := range c.changes {
		if s.directive == "repeat-when-large" {
			large, err := strconv.Atoi(s.text)
			if err != nil {
				return err
			}
			times = harness.Size(1, large)
			continue
		}
		for ; times > 0; times-- {
			expanded = append(expanded, s)
		}
		times = 1
	}
	c.changes = expanded
	return nil
}

var sequencePattern = regexp.MustCompile(`\{1\.\.\d+\}`)

// sql fills in the placeholders {db} and {1..N}.
func (s step) sql(database string) string {
	return sequencePattern.ReplaceAllStringFunc(strings.ReplaceAll(s.text, "{db}", database), func(placeholder string) string {
		count, _ := strconv.Atoi(placeholder[len("{1..") : len(placeholder)-1])
		return harness.Sequence(count)
	})
}
