//go:build soak && linux

package integration

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"tailrace/integration/harness"
)

// The tables of the local faults never grow, and each fault puts back what it changed.
const (
	soakOrders  = 200
	soakLines   = 100_500 // of the one basket that is over the limit of an embed
	soakShelves = 100
	soakReports = 200
	soakEvents  = 2000 // in the partition that stays
	// soakCopyRate makes a copy of the events take seconds, without keeping the machine busy.
	soakCopyRate = 1000
)

// localIndexes names the indexes that the local faults hit.
type localIndexes struct{ orders, shelves, reports, events *ruledIndex }

func (s *soak) createLocalTables() {
	s.database.Exec(s.t, `
		CREATE TABLE orders (id INT PRIMARY KEY, basket INT, n INT DEFAULT 1, amount VARCHAR(9) DEFAULT '1', stamp INT DEFAULT 0, KEY (basket));
		CREATE TABLE basket_lines (id INT PRIMARY KEY, basket INT, quantity INT DEFAULT 0, KEY (basket));
		CREATE TABLE shelves (id INT PRIMARY KEY, rack_id INT, stamp INT DEFAULT 0, KEY (rack_id));
		CREATE TABLE racks (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE reports (id INT PRIMARY KEY);
		CREATE TABLE figures (id INT PRIMARY KEY, effort INT DEFAULT 0, stamp INT DEFAULT 0);
		CREATE TABLE events (id INT PRIMARY KEY, kind_id INT, KEY (kind_id))
			PARTITION BY RANGE (id) (PARTITION kept VALUES LESS THAN (100000), PARTITION recent VALUES LESS THAN MAXVALUE);
		CREATE TABLE kinds (id INT PRIMARY KEY, code INT);
		INSERT INTO orders (id, basket) SELECT i, i FROM `+harness.Sequence(soakOrders)+`;
		INSERT INTO basket_lines (id, basket) SELECT i, 0 FROM `+harness.Sequence(soakLines)+` ORDER BY i;
		INSERT INTO basket_lines (id, basket) SELECT -id, id FROM orders;
		INSERT INTO racks VALUES (1, 'left'), (2, 'right');
		INSERT INTO shelves (id, rack_id) SELECT i, 1 + i % 2 FROM `+harness.Sequence(soakShelves)+`;
		INSERT INTO reports SELECT i FROM `+harness.Sequence(soakReports)+`;
		INSERT INTO figures (id) SELECT id FROM reports;
		INSERT INTO events SELECT i, IF(i % 500 = 0, 2, IF(i % 500 = 1, 1, NULL)) FROM `+harness.Sequence(soakEvents)+`;
		INSERT INTO events VALUES (100000, NULL);
		INSERT INTO kinds VALUES (1, 1), (2, 2);
		ANALYZE TABLE orders, basket_lines, figures, events`)
}

func (s *soak) addLocalIndexes(p *harness.Pipeline) localIndexes {
	failing := failsOnOneRow(s.database.Server)
	return localIndexes{
		orders: s.addRuledIndex(p,
			fmt.Sprintf(`{table: orders, columns: [id, amount, stamp], fields: {f: %q}, mapping: {amount: {type: integer}},
				embed: {lines: {table: basket_lines, join: basket_lines.basket = orders.basket, many: true, value: quantity}}}`, failing),
			"SELECT id, JSON_OBJECT('id', id, 'amount', amount, 'stamp', stamp, 'f', "+failing+", 'lines', "+
				sqlArray("l.quantity", "l.id", "basket_lines l WHERE l.basket = o.basket")+") FROM orders o"),
		shelves: s.addRuledIndex(p,
			"{table: shelves, columns: [id, stamp], embed: {rack: {table: racks, join: racks.id = shelves.rack_id, value: name}}}",
			"SELECT id, JSON_OBJECT('id', id, 'stamp', stamp, 'rack', (SELECT name FROM racks r WHERE r.id = s.rack_id)) FROM shelves s"),
		reports: s.addRuledIndex(p,
			`{table: reports, embed: {stamp: {table: figures, join: figures.id = reports.id, value: stamp,
				where: "SHA2(REPEAT('0123456789', effort), 512) IS NOT NULL"}}}`,
			"SELECT id, JSON_OBJECT('id', id, 'stamp', stamp) FROM figures"),
		events: s.addRuledIndex(p,
			"{table: events, columns: [id], embed: {kind: {table: kinds, join: kinds.id = events.kind_id, value: code}}}",
			"SELECT id, JSON_OBJECT('id', id, 'kind', (SELECT code FROM kinds k WHERE k.id = e.kind_id)) FROM events e"),
	}
}

func (x localIndexes) all() []*ruledIndex {
	return []*ruledIndex{x.orders, x.shelves, x.reports, x.events}
}

// A localFault hits some documents of one index, and must delay no others.
type localFault struct {
	name, holds string
	lasts       time.Duration // at least, when it strikes alone
	strike      func(*soak) (heal func())
	// handled must come true while the fault lasts, and mended after it has been healed.
	handled, mended func(*soak, *soakPipeline) bool
}

var localFaults = []localFault{
	{"poison rows for MySQL", "orders", time.Second, poisonOrders("n = 0"), ordersParked(3), ordersParked(0)},
	{"poison rows for the engine", "orders", time.Second, poisonOrders("amount = 'many'"), ordersParked(3), ordersParked(0)},
	{"giant parent", "orders", 4 * time.Second, (*soak).makeGiant, ordersParked(1), ordersParked(0)},
	{"locked table", "racks", 7 * time.Second, (*soak).lockRacks, nil, func(s *soak, p *soakPipeline) bool { return s.stamped(p.shelves) == soakShelves }},
	{"max_execution_time", "figures", 2 * time.Second, (*soak).limitQueryTime, allReportsStamped, allReportsStamped},
	{"recurring DROP PARTITION", "events", 3 * time.Second, (*soak).keepDroppingPartition, eventsWith("id", 100000, 0), eventsWith("id", 100000, 1)},
	{"recurring TRUNCATE", "events", 3 * time.Second, (*soak).keepReloadingKinds, eventsWith("kind", 2, 0), eventsWith("kind", 2, soakEvents/500)},
}

// stampAll gives a statement that changes each row of a table but the probe's. stamped counts the documents that show it.
func (s *soak) stampAll(table string) string {
	s.stamp++
	return fmt.Sprintf("UPDATE %s SET stamp = %d WHERE id > 0", table, s.stamp)
}

func (s *soak) stamped(x *ruledIndex) int {
	return x.Count(x.name, fmt.Sprintf(`{"bool": {"filter": {"term": {"stamp": %d}}, "must_not": {"ids": {"values": ["0"]}}}}`, s.stamp))
}

// ordersParked holds if that many orders are parked, and all the others are up to date.
func ordersParked(count int) func(*soak, *soakPipeline) bool {
	return func(s *soak, p *soakPipeline) bool {
		var parked []harness.Parked
		answered := lagGetJSON("http://"+p.Listen()+"/v1/parked?index="+p.orders.name, &parked)
		return answered && len(parked) == count && s.stamped(p.orders) == soakOrders-count
	}
}

func allReportsStamped(s *soak, p *soakPipeline) bool { return s.stamped(p.reports) == soakReports }

func eventsWith(field string, value, count int) func(*soak, *soakPipeline) bool {
	return func(_ *soak, p *soakPipeline) bool {
		return p.Count(p.events.name, fmt.Sprintf(`{"term": {%q: %d}}`, field, value)) == count
	}
}

// poisonOrders spoils three orders, in a transaction that changes all the others too.
func poisonOrders(assignment string) func(*soak) func() {
	return func(s *soak) func() {
		first := 1 + s.random.IntN(soakOrders-100)
		s.writer.execute(fmt.Sprintf("BEGIN; UPDATE orders SET %s WHERE id IN (%d, %d, %d); %s; COMMIT",
			assignment, first, first+1, first+100, s.stampAll("orders")))
		return func() { s.writer.execute("UPDATE orders SET n = 1, amount = '1'") }
	}
}

// makeGiant gives one order the giant basket, and then keeps changing the lines of that basket.
func (s *soak) makeGiant() (heal func()) {
	s.writer.execute(fmt.Sprintf("BEGIN; UPDATE orders SET basket = 0 WHERE id = %d; %s; COMMIT", 1+s.random.IntN(soakOrders), s.stampAll("orders")))
	stop := s.every(50*time.Millisecond, func(turn int) {
		s.writer.execute(fmt.Sprintf("UPDATE basket_lines SET quantity = quantity + 1 WHERE id = %d", 1+turn))
	})
	return func() {
		stop()
		s.writer.execute("UPDATE orders SET basket = id WHERE id > 0")
	}
}

// lockRacks locks an embedded table while its parents change, and while the application alters and reads them.
func (s *soak) lockRacks() (heal func()) {
	locker := s.database.Server.Open(s.database.Name)
	s.t.Cleanup(func() { _ = locker.Close() })
	_, err := locker.Exec("LOCK TABLES racks WRITE")
	harness.Must(s.t, err)
	stopChanging := s.every(200*time.Millisecond, func(int) { s.writer.execute("UPDATE shelves SET stamp = stamp - 1") })
	stopAltering := s.every(time.Second, s.alterAndReadShelves)
	return func() {
		_ = locker.Close() // frees the lock, unless a restart of MySQL already has
		stopChanging()
		stopAltering()
		s.writer.execute(s.stampAll("shelves"))
	}
}

// alterAndReadShelves times an instant ALTER, and a SELECT that would queue behind it. It changes a default, because a
// table allows only so many instant changes of its columns.
func (s *soak) alterAndReadShelves(turn int) {
	fault, started := s.delays.currentFault(), time.Now()
	var altering sync.WaitGroup
	altering.Go(func() {
		s.writer.execute(fmt.Sprintf("ALTER TABLE shelves ALTER COLUMN stamp SET DEFAULT %d, ALGORITHM = INSTANT", turn))
	})
	time.Sleep(10 * time.Millisecond)
	s.writer.execute("SELECT COUNT(*) FROM shelves")
	altering.Wait()
	s.delays.add(fault, "application", time.Since(started))
}

// limitQueryTime makes the embed of each report take about 10 ms, on a server that ends a query after 200 ms.
func (s *soak) limitQueryTime() (heal func()) {
	limit := "SET max_execution_time = 200"
	if s.database.Server.IsMariaDB() {
		limit = "SET max_statement_time = 0.2"
	}
	before := s.queriesEnded()
	s.startSessionsWith(limit)
	s.writer.execute("BEGIN; UPDATE figures SET effort = 400000; " + s.stampAll("figures") + "; COMMIT")
	return func() {
		s.writer.execute("UPDATE figures SET effort = 0; " + s.stampAll("figures"))
		s.startSessionsWith("")
		s.timeouts += max(0, s.queriesEnded()-before) // a restart of MySQL resets the count
	}
}

// queriesEnded counts the queries that the server has ended for taking too long.
func (s *soak) queriesEnded() (count int) {
	var name string
	harness.Must(s.t, s.database.Server.Root.QueryRow(
		"SHOW GLOBAL STATUS WHERE variable_name IN ('Max_execution_time_exceeded', 'Max_statement_time_exceeded')").Scan(&name, &count))
	return count
}

// startSessionsWith has MySQL run a statement in each session but root's. It ends Tailrace's sessions for queries,
// which would keep their old settings.
func (s *soak) startSessionsWith(statement string) {
	s.writer.execute(fmt.Sprintf("SET GLOBAL init_connect = '%s'", statement))
	var sessions string
	harness.Must(s.t, s.database.Server.Root.QueryRow(`SELECT COALESCE(GROUP_CONCAT(id), '') FROM information_schema.processlist
		WHERE user = ? AND command NOT LIKE 'Binlog Dump%'`, s.database.User).Scan(&sessions))
	for session := range strings.SplitSeq(sessions, ",") {
		_, _ = s.database.Server.Root.Exec("KILL " + session) // it may have ended since
	}
}

// keepDroppingPartition removes event 100000. Only a job that runs to its end can remove the document.
func (s *soak) keepDroppingPartition() (heal func()) {
	stop := s.every(300*time.Millisecond, func(turn int) {
		s.writer.execute(fmt.Sprintf(`ALTER TABLE events DROP PARTITION recent;
			ALTER TABLE events ADD PARTITION (PARTITION recent VALUES LESS THAN MAXVALUE); INSERT INTO events VALUES (%d, 1)`, 100001+turn))
	})
	return func() {
		stop()
		s.writer.execute("INSERT IGNORE INTO events VALUES (100000, NULL)")
	}
}

// keepReloadingKinds removes kind 2, whose events lie all over their table.
func (s *soak) keepReloadingKinds() (heal func()) {
	stop := s.every(300*time.Millisecond, func(int) { s.writer.execute("TRUNCATE kinds; INSERT INTO kinds VALUES (1, 1)") })
	return func() {
		stop()
		s.writer.execute("INSERT IGNORE INTO kinds VALUES (2, 2)")
	}
}

// checkIsolated strikes with each local fault in turn while the probe runs. The immortal must have caught up before.
// The mortal is stopped meanwhile, because on two cores the probe would mostly measure the two competing for the CPU.
func (s *soak) checkIsolated(faults []localFault) {
	if len(faults) == 0 {
		return
	}
	s.mortal.Stop()
	s.writer.start(100 * time.Millisecond)
	stopProbing := s.probe()
	for _, fault := range faults {
		s.note("alone: %s", fault.name)
		s.faults[fault.name]++
		s.delays.setFault(fault.name)
		end := time.Now().Add(fault.lasts)
		heal := fault.strike(s)
		s.await(fault.name+" was handled", fault.handled)
		time.Sleep(time.Until(end))
		s.checkBounded(s.immortal)
		heal()
		s.await(fault.name+" was mended", fault.mended)
	}
	stopProbing()
	s.delays.setFault("")
	s.writer.stop()
	s.mortal.Start()
}

// await gives the immortal a minute to meet a condition, if there is one.
func (s *soak) await(what string, condition func(*soak, *soakPipeline) bool) {
	for deadline := time.Now().Add(time.Minute); condition != nil && !s.t.Failed() && !condition(s, s.immortal); {
		if time.Now().After(deadline) {
			s.delays.breach("a minute passed before %s: %s", what, s.immortal.Command("status").Output())
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}
