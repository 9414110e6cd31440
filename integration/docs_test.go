package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tailrace/integration/harness"
)

// A codeBlock is a fenced example in a page of the manual.
type codeBlock struct{ language, text string }

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// documented gives the examples under one heading of a page, so that a test does what its readers will.
func documented(t *testing.T, page, heading string) (blocks []codeBlock) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	harness.Must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range fenced.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, codeBlock{match[1], match[2]})
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no example under %q", page, heading)
	}
	return blocks
}
