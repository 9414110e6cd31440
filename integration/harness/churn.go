package harness

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"tailrace/integration/servers"
)

// Sequence is a derived table with the column i, which runs from 1 to count.
func Sequence(count int) string {
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4" +
		" UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, tables := "1 + d1.d", digit+" d1"
	for place := 10; place < count; place *= 10 {
		sum += fmt.Sprintf(" + %[1]d * d%[1]d.d", place)
		tables += fmt.Sprintf(", %s d%d", digit, place)
	}
	return fmt.Sprintf("(SELECT %[1]s AS i FROM %[2]s WHERE %[1]s <= %[3]d) AS numbers", sum, tables, count)
}

// CreateCounters creates a table for Churn, with the ids 1 to rows.
func CreateCounters(t testing.TB, database *servers.Database, table string, rows int) {
	t.Helper()
	database.Exec(t, "CREATE TABLE "+table+" (id BIGINT PRIMARY KEY, n BIGINT NOT NULL, note VARCHAR(99))")
	database.Exec(t, "INSERT INTO "+table+" SELECT i, 0, CONCAT('row ', i) FROM "+Sequence(rows)+" ORDER BY i")
}

// Churn inserts, updates, deletes and changes keys in a table of CreateCounters, until stop is called.
// A row's n only rises and no id is used twice, so the promise Forward can be checked from the writes alone.
// A table takes one Churn in its life.
func Churn(t testing.TB, database *servers.Database, table string, random *rand.Rand) (stop func()) {
	t.Helper()
	c := &churn{table: table, random: rand.New(rand.NewPCG(random.Uint64(), 0))}
	Must(t, database.DB.QueryRow("SELECT MAX(id) FROM "+table).Scan(&c.lastID))
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			statement := c.next()
			if c.random.IntN(5) == 0 {
				statement = "BEGIN; " + statement + "; " + c.next() + "; " + c.next() + "; COMMIT"
			}
			if _, err := database.DB.Exec(statement); err != nil {
				t.Errorf("%s: %v", statement, err)
				return
			}
			select {
			case <-stopping:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	t.Cleanup(stop)
	return stop
}

type churn struct {
	table  string
	random *rand.Rand
	lastID int64
	recent int64
}

func (c *churn) next() string {
	// Faults of order show only where one key changes twice in quick succession.
	if c.random.IntN(2) == 0 {
		c.recent = 1 + c.random.Int64N(c.lastID)
	}
	switch c.random.IntN(10) {
	case 0, 1:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", c.table, c.recent)
	case 2, 3:
		c.lastID++
		c.recent = c.lastID
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, 0, 'new')", c.table, c.lastID)
	case 4:
		c.lastID++
		return fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", c.table, c.lastID, c.recent)
	}
	return fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id BETWEEN %d AND %d", c.table, c.recent, c.recent+c.random.Int64N(8))
}
