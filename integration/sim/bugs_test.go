package sim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A bug replaces one piece of the product's source. `make sim-bugs` plants each in turn, to show that the simulator
// would notice if that piece were lost.
type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{
		"no delete fence", "indexer/internal/write/fence.go",
		"return it.op == change.Delete }) {", "return false }) {",
	},
	{
		"no wait for visibility", "binlog/internal/visibility/visibility.go",
		"return visible()", "return visible != nil, nil",
	},
	{
		"version conflicts are ignored", "indexer/internal/write/judge.go",
		"it.outdated = it.conflict != it.version", "it.outdated = false",
	},
	{
		"a page overwrites what the stream has written", "binlog/internal/sequencer/merge.go",
		"case written == writtenToAll:", "case false:",
	},
	{
		"a copy leaves documents that have no row", "binlog/internal/copier/sweep.go",
		"slices.Chunk(ids, page.MaxRows)", "slices.Chunk(ids[:0], page.MaxRows)",
	},
	{
		"lag leaves out the refresh", "indexer/internal/sink/refresh.go",
		"!due || err != nil {\n\t\t\treturn false, err", "!due || err != nil {\n\t\t\treturn true, err",
	},
	{
		"a cascade is searched for before earlier writes are searchable", "binlog/internal/backfill/cascade.go",
		"return index.MakeRecordsSearchable(ctx)", "return func(any) error { return nil }(index)",
	},
	{
		"a child map lacks the rows of its table", "binlog/internal/childmap/map.go",
		"m.append(added, m.parent, m.child)", "",
	},
}

// plant returns the file's absolute path, and its text with the bug in it.
func (b bug) plant(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), b.right), "%s has changed: move the bug %q along with it", b.file, b.name)
	return path, strings.Replace(string(source), b.right, b.wrong, 1)
}

func TestEachBugStillHasItsPlace(t *testing.T) {
	for _, b := range bugs {
		b.plant(t)
	}
}
