// Package finding is what `tailrace check` learns about each part of a pipeline.
package finding

import (
	"fmt"
	"slices"
	"strings"
)

// A Level says how much a finding matters.
type Level string

// The levels. A Warning leaves the pipeline right, and a Problem does not.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// A Finding is the outcome of one test.
type Finding struct {
	Subject string `json:"subject"`
	Level   Level  `json:"level"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

// A List collects the findings about one subject.
type List struct {
	Subject  string
	Findings []Finding
}

// Add notes a finding, once.
func (l *List) Add(level Level, fix, format string, args ...any) {
	if found := (Finding{l.Subject, level, fmt.Sprintf(format, args...), fix}); !slices.Contains(l.Findings, found) {
		l.Findings = append(l.Findings, found)
	}
}

// Pass notes that something is as it should be.
func (l *List) Pass(format string, args ...any) { l.Add(OK, "", format, args...) }

// AddMessage notes a message that may end with its own fix, as this program's errors do.
func (l *List) AddMessage(level Level, message, otherFix string) {
	text, fix, hasFix := strings.Cut(message, ". To fix it: ")
	if !hasFix {
		fix = otherFix
	}
	l.Add(level, fix, "%s", text)
}

// Count gives how many findings have a level.
func Count(findings []Finding, level Level) (count int) {
	for _, found := range findings {
		if found.Level == level {
			count++
		}
	}
	return count
}
