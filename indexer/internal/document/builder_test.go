package document

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// A fakeDatabase answers each query by a function.
type fakeDatabase struct {
	schema.Database
	run schema.Runner
}

func (f fakeDatabase) Snapshot(_ context.Context, _ bool, read func(schema.Runner) error) error {
	return read(f.run)
}

func numberedKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, strconv.Itoa(i))
	}
	return keys
}

// buildAll builds 1,000 documents from a server that fails as refuse says, and gives the keys of those that are rejected.
func buildAll(t *testing.T, refuse func(keys []string) error) (rejected []string, err error) {
	t.Helper()
	layout, err := NewLayout(config.Index{Name: "i", Shape: config.Shape{Database: "d", Table: "t"}})
	require.NoError(t, err)
	db := fakeDatabase{run: func(query schema.Query, row func(*schema.Result) error) error {
		err := refuse(query.Keys)
		for i := 0; err == nil && i < len(query.Keys); i++ {
			err = row(&schema.Result{Keys: [][]byte{[]byte(query.Keys[i])}})
		}
		return err
	}}
	bound, err := layout.BindTo(t.Context(), db, []*schema.Table{{Name: layout.Table()}})
	require.NoError(t, err)
	var done []string
	err = bound.Build(t.Context(), numberedKeys(1000), Forms{}, func(keys []string, built []Built) error {
		for i, key := range keys {
			if built[i].Rejection != "" {
				rejected = append(rejected, key)
			}
		}
		done = append(done, keys...)
		return nil
	})
	if err == nil {
		assert.Equal(t, numberedKeys(1000), done)
	}
	return rejected, err
}

func TestOnlyADocumentThatFailsTwiceAloneIsRejected(t *testing.T) {
	failedAlone := false
	rejected, err := buildAll(t, func(keys []string) error {
		if slices.Contains(keys, "7") && !failedAlone {
			failedAlone = len(keys) == 1
		} else if !slices.Contains(keys, "500") {
			return nil
		}
		return schema.ErrBadRow
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"500"}, rejected)
}

func TestABatchThatIsTooMuchForTheServerShrinks(t *testing.T) {
	refusals := 0
	rejected, err := buildAll(t, func(keys []string) error {
		if len(keys) <= 20 {
			return nil
		}
		refusals++
		return schema.ErrTooMuch
	})
	require.NoError(t, err)
	assert.Empty(t, rejected)
	assert.Less(t, refusals, 6, "the size does not grow back to one that has failed")

	rejected, err = buildAll(t, func([]string) error { return schema.ErrTooMuch })
	require.ErrorIs(t, err, schema.ErrTooMuch)
	assert.Empty(t, rejected, "an overloaded server parks nothing")
}

func TestASlowDocumentIsRejectedOnlyWhileOthersCanBeBuilt(t *testing.T) {
	queries := 0
	rejected, err := buildAll(t, func(keys []string) error {
		queries++
		if slices.Contains(keys, "0") || slices.Contains(keys, "500") {
			return schema.ErrTooMuch
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "500"}, rejected)
	assert.Less(t, queries, 70, "the batches grow again after each")

	overloaded := false
	rejected, err = buildAll(t, func(keys []string) error {
		overloaded = overloaded || keys[0] != "0"
		if overloaded || len(keys) > 300 {
			return schema.ErrTooMuch
		}
		return nil
	})
	require.ErrorIs(t, err, schema.ErrTooMuch)
	assert.Empty(t, rejected)
}

func TestOneKeyWithManyRowsDoesNotStarveTheOthers(t *testing.T) {
	read := 0
	w := &batch{run: func(query schema.Query, take func(*schema.Result) error) error {
		left := query.Limit
		for _, key := range query.Keys {
			rows := map[bool]int{true: 1_000_000, false: 5}[key == "3" || key == "600"]
			for ; rows > 0 && left > 0; rows, left, read = rows-1, left-1, read+1 {
				if err := take(&schema.Result{Keys: [][]byte{[]byte(key)}}); err != nil {
					return err
				}
			}
		}
		return nil
	}}
	found, err := w.readFirst(schema.Query{}, numberedKeys(1000), 3, func(*schema.Result) (*row, error) { return new(row), nil })
	require.NoError(t, err)
	for _, key := range numberedKeys(1000) {
		assert.Len(t, found[key], 3, key)
	}
	assert.Less(t, read, 60_000)
}
