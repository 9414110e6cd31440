package childmap

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// text encodes each value as it is.
type text struct{ plan.Encoder }

func (text) AppendKey(dst []byte, _ int, raw []byte) ([]byte, error) { return append(dst, raw...), nil }

func post(id, author int) plan.Image {
	row := plan.Image{Cells: make([]value.Cell, 2), Encoder: text{}}
	plan.Fill(row.Cells, []int{0, 1}, [][]byte{[]byte(strconv.Itoa(id)), []byte(strconv.Itoa(author))})
	return row
}

// postsByAuthor returns a map that is loading, whose rows are known by their id.
func postsByAuthor(t *testing.T, store *Store) (m *Map, author func(int) string) {
	t.Cleanup(store.Close)
	table := &schema.Table{
		Columns:     []schema.Column{{Name: "id"}, {Name: "author"}},
		Indexes:     []schema.Index{{Columns: []string{"id"}, Unique: true}},
		ForeignKeys: []schema.ForeignKey{{Columns: []string{"author"}, OnDelete: schema.Cascade}},
	}
	upper := &plan.ForeignKeysOf(table)[0]
	m = store.New(table, upper, nil, &plan.Plan{Key: []int{0}}, func() {})
	m.Begin()
	return m, func(id int) string { return fmt.Sprint(upper.Prefix, ":", id) }
}

func childrenOf(t *testing.T, m *Map, parent string) []string {
	children, known := m.Children(parent, new(1000))
	require.True(t, known)
	return children
}

func TestAMapThatOutgrowsItsBufferFollowsChanges(t *testing.T) {
	store := &Store{Dir: t.TempDir()}
	m, author := postsByAuthor(t, store)
	for id := range 100_000 {
		m.Note(plan.Image{}, post(id, id/2), true)
	}
	_, known := m.Children(author(0), new(1000))
	assert.False(t, known, "it is still loading")
	m.Finish()
	assert.Less(t, len(store.buffer), bufferBytes+100)
	names, err := os.ReadDir(store.Dir)
	require.NoError(t, err)
	assert.Empty(t, names)

	m.Note(post(0, 0), post(0, 1), true)
	m.Note(post(4, 2), plan.Image{}, false)
	m.Move(author(3), author(-3), new(1000))
	m.Clear(author(4))
	m.Note(plan.Image{}, post(9, 4), true)
	for id, want := range map[int][]string{0: {"1"}, 1: {"0", "2", "3"}, 2: {"4", "5"}, 3: nil, -3: {"6", "7"}, 4: {"9"}, 49_999: {"99998", "99999"}} {
		assert.ElementsMatch(t, want, childrenOf(t, m, author(id)), id)
	}
	_, known = m.Children(author(1), new(2))
	assert.False(t, known, "the budget has run out")

	m.Forget()
	m.Begin()
	m.Finish()
	assert.Empty(t, childrenOf(t, m, author(1)))
}

func TestAMapWithoutRoomIsAbandoned(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	m, author := postsByAuthor(t, &Store{Dir: missing})
	for id := range 100_000 {
		m.Note(plan.Image{}, post(id, id), true)
	}
	m.Finish()
	_, known := m.Children(author(1), new(1000))
	assert.False(t, known)
	assert.False(t, m.Unloaded())
	assert.ErrorIs(t, m.TakeProblem(), os.ErrNotExist)
}

func TestNotingARowDoesNotAllocate(t *testing.T) {
	m, _ := postsByAuthor(t, new(Store))
	before, after := post(1, 1), post(1, 2)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { m.Note(before, after, true) }))
}
