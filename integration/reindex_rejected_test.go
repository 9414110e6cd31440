package integration

import (
	"fmt"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

const (
	namesQuery      = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM t"
	namesAsIntegers = "{table: t, mapping: {name: {type: integer}}}"
)

// indexedNames gives an index that has been copied. name is the expression for the text of row i.
func indexedNames(t *testing.T, rows int, name, rule string) *ruledIndex {
	t.Helper()
	x := newRuledIndex(t, servers.MySQL(t),
		"CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO t SELECT i, "+name+" FROM "+harness.Sequence(rows), rule, namesQuery)
	x.follow()
	return x
}

func TestANewIndexThatRejectsItsDocumentsDoesNotGetTheAlias(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rows, rejected int
		name           string
	}{{5, 5, "CONCAT('secret', i)"}, {1100, 1090, "IF(i > 10, CONCAT('secret', i), i)"}} {
		t.Run(fmt.Sprint(c.rejected, " of ", c.rows), func(t *testing.T) {
			t.Parallel()
			x := indexedNames(t, c.rows, c.name, "{table: t}")
			live := x.RealIndex(x.name)
			requireCause := func(text string) {
				t.Helper()
				harness.Mentions(t, text, "rejects "+humanize.Comma(int64(c.rejected))+" documents", "tailrace parked list", "correct the mapping")
				for _, wrong := range []string{"binlog", "secret", "--rollback"} { // a changed rule cannot be rolled back
					assert.NotContains(t, text, wrong)
				}
				require.Equal(t, live, x.RealIndex(x.name))
			}
			x.setRule(namesAsIntegers, namesQuery)
			for range 2 { // the second start finds the stored hold
				x.Stop()
				x.Start()
				waited := x.Command("wait")
				assert.Equal(t, 1, waited.Code)
				requireCause(waited.Output())
			}
			harness.Mentions(t, x.Command("status").Stdout, "The new index", "in the new index)")
			parked := x.Parked()
			require.Len(t, parked, c.rejected)
			harness.Mentions(t, parked[0].Reason, "in the new index", "integer")
			again := x.Command("reindex", x.name)
			assert.Equal(t, 1, again.Code)
			requireCause(again.Stdout)

			x.Stop()
			x.setRule("{table: t, mapping: {name: {type: keyword}}}", namesQuery)
			x.follow()
			assert.NotEqual(t, live, x.RealIndex(x.name))
			assert.Empty(t, x.Parked())
		})
	}
}

func TestAReindexThatRejectsEveryDocumentIsCancelledOrAccepted(t *testing.T) {
	t.Parallel()
	x := indexedNames(t, 5, "i", namesAsIntegers)
	live := x.RealIndex(x.name)
	x.Database.Exec(t, "UPDATE t SET name = 'bad'")
	x.Do("wait")

	verified := x.Command("verify", x.name).Stdout
	harness.Mentions(t, verified, "5 stale", "tailrace parked list")
	assert.NotContains(t, verified, "--repair")

	held := x.Command("reindex", x.name)
	assert.Equal(t, 1, held.Code)
	harness.Mentions(t, held.Stdout, "rejects 5 documents", "--rollback", "--allow-deletes")
	assert.Len(t, x.Parked(), 5, "a document that both indexes reject is listed once")
	x.Do("reindex", x.name, "--rollback")
	x.Do("wait")
	assert.Equal(t, live, x.RealIndex(x.name))

	assert.Equal(t, 1, x.Command("reindex", x.name).Code)
	x.Do("reindex", x.name, "--allow-deletes")
	assert.NotEqual(t, live, x.RealIndex(x.name))
}

func TestARollbackToAnIndexThatRejectsEveryDocumentIsGivenUp(t *testing.T) {
	t.Parallel()
	x := indexedNames(t, 5, "i", namesAsIntegers)
	x.Stop()
	x.setRule("{table: t}", namesQuery)
	x.follow()
	x.follow("UPDATE t SET name = 'bad'")
	live := x.RealIndex(x.name)
	harness.Mentions(t, x.Command("reindex", x.name, "--rollback").Stderr, "given up", "the previous index", "rejects 5 documents", "[name]", "integer")
	assert.Equal(t, live, x.RealIndex(x.name))
}

func TestAReindexAfterDDLThatRejectsEveryDocumentNeedsConsent(t *testing.T) {
	t.Parallel()
	x := newRuledIndex(t, servers.MySQL(t), "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), n INT); INSERT INTO t VALUES (1, '1', 1)",
		namesAsIntegers, "SELECT id, JSON_OBJECT('id', id, 'name', name, 'n', n) FROM t")
	x.follow()
	live := x.RealIndex(x.name)
	x.Database.Exec(t, "UPDATE t SET name = 'bad'; ALTER TABLE t MODIFY n VARCHAR(9)")
	harness.Mentions(t, x.Command("wait").Output(), "rejects 1 document")
	assert.Equal(t, live, x.RealIndex(x.name))
	x.Do("reindex", x.name, "--allow-deletes")
	assert.NotEqual(t, live, x.RealIndex(x.name))
}
