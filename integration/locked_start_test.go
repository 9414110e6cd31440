package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
)

const productsWithBrand = "{table: products, columns: [id, title], embed: {brand: {table: brands, join: brands.id = products.brand_id, value: label}}}"

// hold runs a statement that takes a lock, in a session of its own, and gives the function that frees it.
func (m *migration) hold(statement string) (release func()) {
	m.t.Helper()
	session := openSession(m.t, m.Database)
	_, err := session.ExecContext(m.t.Context(), statement)
	require.NoError(m.t, err)
	release = func() { _, _ = session.ExecContext(context.Background(), "UNLOCK TABLES; ROLLBACK") }
	m.t.Cleanup(release)
	return release
}

// queueBehindReadOf has a DDL wait for an open transaction that has read a table, until finish is called.
func (m *migration) queueBehindReadOf(table, ddl string) (finish func()) {
	m.t.Helper()
	session, done := openSession(m.t, m.Database), make(chan error, 1)
	release := m.hold("BEGIN; SELECT * FROM " + table)
	go func() {
		_, err := session.ExecContext(m.t.Context(), ddl)
		done <- err
	}()
	require.Eventually(m.t, func() bool { // Tailrace may not have started yet
		const query = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE LIKE 'Waiting for table%'"
		waiting := 0
		return m.Database.DB.QueryRowContext(m.t.Context(), query).Scan(&waiting) == nil && waiting > 0
	}, harness.Patience, 50*time.Millisecond, "the DDL waits")
	return func() {
		release()
		require.NoError(m.t, <-done)
	}
}

func TestARestartOfTheStagesDoesNotWaitForAQueuedAlter(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	embedding, late := m.addUncompared(productsWithBrand), m.addUncompared("{table: later}")
	m.Start()
	m.awaitDocuments(embedding, "Fjell")
	finish := m.queueBehindReadOf("products", "ALTER TABLE products ADD size INT")
	m.Database.Exec(t, "UPDATE brands SET label = 'Vidde'; CREATE TABLE later (id INT PRIMARY KEY, body TEXT); INSERT INTO later VALUES (1, 'here')")
	m.awaitDocuments(late, "here")
	finish()
	m.awaitDocuments(embedding, "Vidde")
}

func TestATableLockedAtTheStartDelaysOnlyItsIndexesAndNeedsNoCopy(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.Database.Exec(t, "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'old')")
	healthy := m.AddIndex("{table: notes, fields: {loud: UPPER(body)}}")
	embedding := m.addUncompared(productsWithBrand)
	compiled := m.addUncompared("{id: [id], sql: 'SELECT p.id, p.title, b.label FROM products p JOIN brands b ON b.id = p.brand_id'}")
	m.Start()
	m.Wait()
	m.Stop()
	written := map[string]int{embedding: len(m.front.Writes(embedding)), compiled: len(m.front.Writes(compiled))}

	release := m.hold("LOCK TABLES brands WRITE")
	m.Start()
	m.Database.Exec(t, "UPDATE products SET title = 'cap' WHERE id = 3; UPDATE notes SET body = 'new'")
	m.awaitDocuments(healthy, "NEW")
	awaitHeadline(t, m.Pipeline, "has locked", m.Database.Name+".brands")
	release()
	m.Wait()
	for index, before := range written {
		assert.Contains(t, m.documents(index), "cap")
		for _, write := range m.front.Writes(index)[before:] {
			assert.NotContains(t, string(write.Source), "boots", "%s was copied again", index)
		}
	}
}

func TestANewOrChangedRuleOfALockedTableStallsAlone(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	healthy, changed := m.AddIndex("{table: brands}"), m.addUncompared("{table: products}")
	m.Start()
	m.Wait()
	m.Stop()
	m.setRule(changed, productsWithBrand)
	added := m.addUncompared(productsWithBrand)

	release := m.hold("LOCK TABLES products WRITE")
	m.Start()
	m.Database.Exec(t, "UPDATE brands SET label = 'Vidde'")
	m.awaitDocuments(healthy, "Vidde")
	m.awaitStalled(changed, m.Database.Name+".products")
	m.awaitStalled(added, m.Database.Name+".products")
	release()
	m.awaitDocuments(changed, "Vidde")
	m.awaitDocuments(added, "Vidde")
}

func TestALockIsNoReasonToExit(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	wrong, locked := m.addUncompared("{table: later}"), m.addUncompared(productsWithBrand)
	release := m.hold("LOCK TABLES brands WRITE")
	m.Start()
	m.awaitStalled(wrong, "there is no table")
	m.awaitStalled(locked, m.Database.Name+".brands")
	release()
	m.awaitDocuments(locked, "Fjell")
}

func TestAViewReplacedBeforeALockedStartIsFollowedAfterTheLock(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	const view = "CREATE OR REPLACE VIEW offers AS SELECT p.id, b.label AS %s FROM products p JOIN brands b ON b.id = p.brand_id"
	m.Database.Exec(t, fmt.Sprintf(view, "brand")+"; GRANT SHOW VIEW ON offers TO "+m.user())
	healthy, offers := m.AddIndex("{table: products}"), m.addUncompared("{table: offers, id: [id]}")
	m.Start()
	m.Wait()
	m.Stop()
	m.Database.Exec(t, fmt.Sprintf(view, "maker"))

	release := m.hold("LOCK TABLES brands WRITE")
	m.Start()
	m.Database.Exec(t, "UPDATE products SET title = 'cap' WHERE id = 3")
	m.awaitDocuments(healthy, "cap")
	release()
	m.awaitDocuments(offers, "maker")
}

// The RENAME locks brands exclusively while it waits for spare, so that not even the definition of brands can be read.
func TestATableWhoseDefinitionIsLockedAtTheFirstStartDelaysOnlyItsIndex(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.Database.Exec(t, "CREATE TABLE spare (id INT PRIMARY KEY)")
	locked, healthy := m.AddIndex("{table: brands}"), m.AddIndex("{table: products}")
	finish := m.queueBehindReadOf("spare", "RENAME TABLE brands TO c, c TO brands, spare TO unused")
	m.Start()
	m.awaitDocuments(healthy, "boots")
	m.awaitStalled(locked, m.Database.Name+".brands")
	finish()
	m.awaitDocuments(locked, "Fjell")
}
