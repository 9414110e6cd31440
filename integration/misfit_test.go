package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/lagmon/report"
)

// awaitStalled waits until the index is stalled, and the status gives these words as the reason.
func (m *migration) awaitStalled(index, words string) {
	m.t.Helper()
	m.Eventually(index+" is stalled with "+words, func() bool {
		var status report.Status
		if json.Unmarshal([]byte(m.Status().Text), &status) != nil {
			return false
		}
		x := status.Indexes[index]
		return x.State == report.Stalled && len(x.Jobs) > 0 && strings.Contains(x.Jobs[0].Problem, words)
	})
}

func (m *migration) user() string { return fmt.Sprintf("'%s'@'%%'", m.Database.User) }

func TestANewRuleThatDoesNotFitStallsOnlyItsIndex(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.Database.Exec(t, "CREATE TABLE visits (id INT NOT NULL); INSERT INTO visits VALUES (1)")
	healthy, foreign := m.AddIndex("{table: brands}"), m.AddIndex("{table: brands, columns: [id]}")
	m.Search.Do(t, http.MethodPut, "/"+foreign+"/_doc/theirs?refresh=true", `{"author": "another program"}`)
	reasons := map[string]string{
		m.AddIndex("{table: later}"):                         `there is no table "later"`,
		m.AddIndex("{table: products, columns: [id, size]}"): `has no column "size"`,
		m.AddIndex("{table: visits}"):                        "has no primary key",
		m.AddIndex("{table: products, where: size > 1}"):     "size",
		foreign: "adopt: true",
	}
	m.Start()
	for index, words := range reasons {
		m.awaitStalled(index, words)
	}
	m.Database.Exec(t, "UPDATE brands SET label = 'Vidde'")
	m.awaitDocuments(healthy, "Vidde")
	waited := m.Command("wait", "--timeout", "1s")
	assert.Equal(t, 1, waited.Code)
	harness.Mentions(t, waited.Output(), "has no primary key", "To fix it")
	harness.Mentions(t, m.Command("resync", foreign).Output(), "adopt: true")
	assert.NotZero(t, m.Standalone("check").Code)

	m.Search.Do(t, http.MethodDelete, "/"+foreign, "")
	m.Database.Exec(t, `CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1);
		ALTER TABLE products ADD size INT DEFAULT 2; ALTER TABLE visits ADD PRIMARY KEY (id)`)
	m.RequireEqual()
}

func TestAChangedRuleThatDoesNotFitKeepsItsDocumentsAndCatchesUp(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	healthy, changed := m.AddIndex("{table: products}"), m.addUncompared("{table: products}")
	m.Start()
	m.Wait()
	before := map[string]string{changed: m.documents(changed)}
	restart := func(rule, statement, text string) {
		m.Stop()
		m.Database.Exec(t, statement)
		m.setRule(changed, rule)
		m.Start()
		m.awaitDocuments(healthy, text)
	}

	restart("{table: products, exclude: [margin]}", "UPDATE products SET title = 'cap' WHERE id = 3", "cap")
	m.awaitStalled(changed, `has no column "margin"`)
	m.requireUnchanged(before)

	restart("{table: products}", "UPDATE products SET title = 'beret' WHERE id = 3", "beret") // the change is undone
	m.Wait()
	require.Equal(t, m.documents(healthy), m.documents(changed))

	restart("{table: products, exclude: [margin]}", "DELETE FROM products WHERE id = 1; UPDATE products SET title = 'fez' WHERE id = 3", "fez")
	m.awaitStalled(changed, `has no column "margin"`)
	want := m.documents(healthy)
	m.Database.Exec(t, "ALTER TABLE products ADD margin INT DEFAULT 7")
	m.RequireEqual()
	assert.Equal(t, want, m.documents(changed))
	m.requireWrites(changed, "the old rule was used", func(source string) bool { return !strings.Contains(source, "margin") })
}

func TestAnErrorInTheTextOfOneRuleIsRefused(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.AddIndex("{table: brands}")
	m.AddIndex("{table: products, where: stock > RAND()}")
	assert.Equal(t, 2, m.Refused("tailrace.yaml:", "RAND").Code)
}

func TestAnIndexThatTheEngineRefusesStallsAlone(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	healthy := m.AddIndex("{table: brands}")
	mapped, closed := m.addUncompared("{table: brands, mapping: {label: {type: txt}}}"), m.addUncompared("{table: brands}")
	m.Search.Do(t, http.MethodPut, "/"+closed, "")
	m.Search.Do(t, http.MethodPost, "/"+closed+"/_close", "")
	m.Start()
	m.awaitStalled(mapped, "txt")
	m.awaitStalled(closed, "closed")
	m.Database.Exec(t, "UPDATE brands SET label = 'Vidde'")
	m.awaitDocuments(healthy, "Vidde")
	m.Search.Do(t, http.MethodPost, "/"+closed+"/_open", "")
	m.awaitDocuments(closed, "Vidde")
}

// With a grant on some of its columns, the user sees a table and may not read its definition.
func TestATableThatCannotBeDescribedStallsOnlyItsIndex(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	healthy, hidden := m.AddIndex("{table: brands}"), m.AddIndex("{table: products}")
	hide := func() {
		m.Database.Exec(t, fmt.Sprintf("GRANT SELECT ON brands TO %[1]s; GRANT SELECT (id) ON products TO %[1]s; REVOKE SELECT ON `%s`.* FROM %[1]s", m.user(), m.Database.Name))
	}
	show := "GRANT SELECT ON products TO " + m.user()
	hide()
	m.Start()
	m.awaitStalled(hidden, "GRANT SELECT")
	m.awaitDocuments(healthy, "Fjell")
	m.Database.Exec(t, show)
	m.RequireEqual()

	before := map[string]string{hidden: m.documents(hidden)}
	m.Database.Exec(t, fmt.Sprintf("REVOKE SELECT ON products FROM %[1]s; GRANT SELECT (id) ON products TO %[1]s", m.user()))
	m.Database.Exec(t, "ALTER TABLE products ADD size INT; ALTER TABLE brands ADD country INT; UPDATE brands SET label = 'Vidde'; UPDATE products SET stock = 4")
	m.awaitDocuments(healthy, "Vidde")
	m.awaitStalled(hidden, "GRANT SELECT")
	m.requireUnchanged(before)
	m.Stop()
	m.Database.Exec(t, "UPDATE brands SET label = 'Skog'")
	m.Start()
	m.awaitDocuments(healthy, "Skog")
	m.Database.Exec(t, show)
	m.RequireEqual()
}

func TestATableThatLosesItsKeyStallsOnlyItsIndex(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	healthy, keyless := m.AddIndex("{table: brands}"), m.AddIndex("{table: products}")
	m.Start()
	m.Wait()
	m.Database.Exec(t, "ALTER TABLE products DROP PRIMARY KEY; UPDATE products SET stock = 4; UPDATE brands SET label = 'Vidde'")
	m.awaitDocuments(healthy, "Vidde")
	m.awaitStalled(keyless, "key")
	m.Database.Exec(t, "ALTER TABLE products ADD PRIMARY KEY (id)")
	m.RequireEqual()
}
