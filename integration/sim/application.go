package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/integration/sim/fakemysql"
)

// An application changes the tables, and tells the judge what each index should then hold.
type application struct {
	scenario scenario
	mysql    *fakemysql.Server
	judge    *judge
	events   *timeline
	random   *rand.Rand

	tables   []string // those that some index depends on, parents first
	stamp    int
	hasExtra map[string]bool // the tables that have the column that DDL adds and drops
	keyCount int             // names the secondary indexes that DDL adds
}

// permanentID is a row that is updated, but that only DDL removes.
const permanentID = 99

// parentColumn names the foreign key of each table that has one.
var parentColumn = map[string]string{"products": "brand_id", "reviews": "product_id"}

func (a *application) setUp() {
	const common = "id INT PRIMARY KEY, stamp INT NOT NULL, stock INT NOT NULL DEFAULT 1, title VARCHAR(20)"
	for _, create := range []string{
		"CREATE TABLE notes (" + common + ")",
		"CREATE TABLE brands (" + common + ")",
		"CREATE TABLE products (" + common + ", brand_id INT, FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE " + a.scenario.OnDeleteBrand + " ON UPDATE CASCADE)",
		"CREATE TABLE reviews (" + common + ", product_id INT, FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	} {
		a.events.fail(a.mysql.Commit(0, create))
	}
	for _, table := range []string{"notes", "brands", "products", "reviews"} {
		if slices.ContainsFunc(a.scenario.Indexes, func(index string) bool { return slices.Contains(rules[index].tables, table) }) {
			a.tables = append(a.tables, table)
		}
	}
	a.hasExtra = map[string]bool{}
	for _, table := range a.tables {
		for id := 1; id <= a.scenario.Keys; id++ {
			a.execute(0, a.insert(table, id))
		}
		a.execute(0, fmt.Sprintf("INSERT INTO %s (id, stamp) VALUES (%d, 1)", table, permanentID))
	}
	a.record(false)
}

// work commits in bursts and pauses, so that changes both share a batch and travel alone.
func (a *application) work(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end) && !a.events.failed(); {
		time.Sleep(between(a.random, 1, pick(a.random, time.Millisecond, 10*time.Millisecond, 100*time.Millisecond, 400*time.Millisecond)))
		if a.scenario.HasDDL && a.random.IntN(12) == 0 {
			a.changeSchema()
			continue
		}
		statements := make([]string, pick(a.random, 1, 1, 1, 2, 3))
		for i := range statements {
			statements[i] = a.change(pick(a.random, a.tables...))
		}
		var visibleAfter time.Duration
		if a.random.IntN(100) < a.scenario.LatePercent {
			visibleAfter = between(a.random, time.Millisecond, pick(a.random, 20*time.Millisecond, 400*time.Millisecond))
		}
		a.commit("transaction", visibleAfter, statements...)
	}
}

func (a *application) nextStamp() int {
	a.stamp++
	return a.stamp
}

func (a *application) anyID() int { return 1 + a.random.IntN(a.scenario.Keys) }

// missingID returns an id that the table has no row for, if it has such an id.
func (a *application) missingID(table string) int {
	_, rows, _ := a.mysql.Latest("SELECT id FROM " + table) // a fake that fails is reported by record
	id := a.anyID()
	for range a.scenario.Keys {
		if !slices.ContainsFunc(rows, func(row []any) bool { return row[0] == int64(id) }) {
			break
		}
		id = id%(a.scenario.Keys+1) + 1
	}
	return id
}

func (a *application) insert(table string, id int) string {
	columns, values := "id, stamp, stock, title", fmt.Sprintf("%d, %d, %d, %s", id, a.nextStamp(), a.random.IntN(3), pick(a.random, "'a'", "'b'", "NULL"))
	if parent := parentColumn[table]; parent != "" {
		columns, values = columns+", "+parent, fmt.Sprint(values, ", ", a.anyID())
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, columns, values)
}

// change returns one statement. Deleting a parent or changing its key cascades.
func (a *application) change(table string) string {
	update := func(assignment, where string) string {
		return fmt.Sprintf("UPDATE %s SET stamp = %d, %s WHERE %s", table, a.nextStamp(), assignment, where)
	}
	one, stock := fmt.Sprint("id = ", a.anyID()), fmt.Sprint("stock = ", a.random.IntN(3))
	switch kind := a.random.IntN(12); {
	case kind < 4:
		return a.insert(table, a.missingID(table))
	case kind < 6:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", table, one)
	case kind == 6:
		return update(fmt.Sprint("id = ", a.missingID(table)), one)
	case kind == 7:
		return update(stock, fmt.Sprint("id >= ", a.anyID()))
	case kind == 8 && parentColumn[table] != "":
		return update(fmt.Sprint(parentColumn[table], " = ", a.anyID()), one)
	}
	return update(stock, one)
}

func (a *application) changeSchema() {
	table := pick(a.random, a.tables...)
	switch kind := a.random.IntN(6); {
	case kind == 0:
		a.keyCount++
		a.commit("add an index", 0, fmt.Sprintf("ALTER TABLE %s ADD INDEX key_%d (stock)", table, a.keyCount))
	case kind == 1 && (table == "notes" || table == "reviews"): // MySQL does not truncate a parent
		a.commit("truncate", 0, "TRUNCATE "+table)
	case kind == 2 && table == "notes": // as an online schema change does, but one row gets lost
		a.commit("swap", 0, "CREATE TABLE notes_new LIKE notes")
		a.commit("swap", 0, fmt.Sprint("INSERT INTO notes_new SELECT * FROM notes WHERE id <> ", a.anyID()))
		a.commit("swap", 0, "RENAME TABLE notes TO notes_old, notes_new TO notes")
		a.commit("swap", 0, "DROP TABLE notes_old")
	case a.hasExtra[table]:
		a.hasExtra[table] = false
		a.commit("drop a column", 0, "ALTER TABLE "+table+" DROP COLUMN extra")
	default:
		a.hasExtra[table] = true
		a.commit("add a column", 0, fmt.Sprintf("ALTER TABLE %s ADD COLUMN extra INT DEFAULT %d %s", table, a.nextStamp(), pick(a.random, "", "FIRST", "AFTER id")))
	}
}

func (a *application) commit(kind string, visibleAfter time.Duration, statements ...string) {
	if !a.execute(visibleAfter, statements...) {
		return
	}
	a.events.note(kind, "%s (visible after %v)", strings.Join(statements, "; "), max(0, time.Until(a.mysql.AllVisibleAt())))
	a.record(len(statements) > 1)
}

// execute reports whether MySQL took the transaction. Random statements often break a key, which changes nothing.
func (a *application) execute(visibleAfter time.Duration, statements ...string) bool {
	err := a.mysql.Commit(visibleAfter, statements...)
	refusal, _ := errors.AsType[*mysql.MyError](err)
	if refusal == nil || (refusal.Code != mysql.ER_DUP_ENTRY && refusal.Code != mysql.ER_NO_REFERENCED_ROW_2) {
		a.events.fail(err)
	}
	return err == nil
}

func (a *application) record(manyStatements bool) {
	visibleAt := time.Now()
	if later := a.mysql.AllVisibleAt(); later.After(visibleAt) {
		visibleAt = later
	}
	db := &selector{query: a.mysql.Latest}
	for _, index := range a.scenario.Indexes {
		a.judge.committed(index, db.documents(index), visibleAt, manyStatements)
	}
	a.events.fail(db.err)
}
