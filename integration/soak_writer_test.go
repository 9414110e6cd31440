//go:build soak && linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tailrace/integration/harness"
)

// soakRows is too few for a removal ever to be held.
const soakRows = 800

// A soakWriter changes the shop, the counters of t and the tables' definitions, and numbers its commits in beat.
type soakWriter struct {
	s          *soak
	random     *rand.Rand
	lastID     int
	extra      bool // t has its extra column
	statements atomic.Int64
	stop       func()
	turn       sync.RWMutex // each statement holds it for reading

	mu    sync.Mutex
	beats []time.Time // by when each was committed
}

func newSoakWriter(s *soak) *soakWriter {
	harness.CreateCounters(s.t, s.database, "t", soakRows)
	s.database.Exec(s.t, "CREATE TABLE beat (id INT PRIMARY KEY, n INT); INSERT INTO beat VALUES (1, 0)")
	w := &soakWriter{s: s, random: split(s.random), lastID: soakRows, beats: []time.Time{time.Now()}}
	for range 10 * soakProducts {
		w.execute(shopChange(w.random, soakProducts))
	}
	return w
}

func (w *soakWriter) start(pause time.Duration) {
	w.stop = w.s.every(pause, func(int) {
		w.execute(w.next())
		w.execute("UPDATE beat SET n = n + 1")
		w.mu.Lock()
		defer w.mu.Unlock()
		w.beats = append(w.beats, time.Now())
	})
}

// without runs an action while no statement runs.
func (w *soakWriter) without(action func()) {
	w.turn.Lock()
	defer w.turn.Unlock()
	action()
}

func (w *soakWriter) execute(statement string) {
	w.turn.RLock()
	defer w.turn.RUnlock()
	w.statements.Add(1)
	_, err := w.s.database.DB.Exec(statement)
	if err != nil && !strings.Contains(err.Error(), "would lead to a duplicate entry") { // IGNORE does not cover a cascade
		w.s.t.Errorf("%s: %v", statement, err)
	}
}

// committedBy gives the time by which a beat was committed, if it has been.
func (w *soakWriter) committedBy(beat int) (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if beat >= len(w.beats) {
		return time.Time{}, false
	}
	return w.beats[beat], true
}

func (w *soakWriter) next() string {
	switch draw := w.random.IntN(600); {
	case draw == 0:
		statement := w.ddl()
		w.s.note("%s", statement)
		return statement
	case draw < 4: // megabytes, so that the log rolls over and a full disk is felt
		return "UPDATE t SET n = n + 1, note = REPEAT('x', 90)"
	case draw < 250:
		return shopChange(w.random, soakProducts)
	case draw < 350:
		return "BEGIN; " + w.counterChange() + "; " + w.counterChange() + "; " + w.counterChange() + "; COMMIT"
	}
	return w.counterChange()
}

// counterChange only raises n and never uses an id twice, so that Forward can be checked from the writes alone.
func (w *soakWriter) counterChange() string {
	id := w.lastID - w.random.IntN(1+w.random.IntN(soakRows))
	switch w.random.IntN(10) {
	case 0:
		return fmt.Sprintf("DELETE FROM t WHERE id = %d", id)
	case 1, 2, 3:
		w.lastID++
		return fmt.Sprintf("INSERT INTO t (id, n) VALUES (%d, 0); DELETE FROM t WHERE id <= %d", w.lastID, w.lastID-soakRows)
	case 4:
		w.lastID++
		return fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", w.lastID, id)
	}
	return fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id BETWEEN %d AND %d", id, id+w.random.IntN(8))
}

func (w *soakWriter) ddl() string {
	switch w.random.IntN(9) {
	case 0, 1:
		if w.extra = !w.extra; w.extra {
			return fmt.Sprintf("ALTER TABLE t ADD COLUMN extra INT DEFAULT %d AFTER id", w.random.IntN(100))
		}
		return "ALTER TABLE t DROP COLUMN extra"
	case 2:
		return "CREATE TABLE t_new LIKE t; INSERT INTO t_new SELECT * FROM t WHERE id % 7 > 0; RENAME TABLE t TO t_old, t_new TO t; DROP TABLE t_old"
	case 3:
		return "TRUNCATE " + []string{"t", "product_tags", "variants"}[w.random.IntN(3)]
	case 4:
		return fmt.Sprintf("ALTER TABLE products MODIFY title VARCHAR(%d)", 40+w.random.IntN(200))
	case 5:
		return "ALTER TABLE tags ADD COLUMN unused INT FIRST; UPDATE tags SET unused = id; ALTER TABLE tags DROP COLUMN unused"
	case 6:
		return "CREATE INDEX by_note ON t (note); DROP INDEX by_note ON t"
	case 7:
		return "ALTER TABLE brands MODIFY name VARCHAR(40) " + []string{"FIRST", "AFTER note"}[w.random.IntN(2)] +
			"; UPDATE brands SET name = CONCAT('moved ', id); ALTER TABLE brands MODIFY name VARCHAR(40) AFTER maker_id"
	}
	return "CREATE TABLE other (id INT); DROP TABLE other"
}
