//go:build linux

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/integration/servers"
)

// Each row says which phase wrote it, so that the sink can tell a phase's documents from replays.
const (
	loaded = iota
	backlog
	paced // and up, one for each latency run
)

const (
	productsTable = `CREATE TABLE products (id BIGINT PRIMARY KEY, phase INT NOT NULL, sent_us BIGINT NOT NULL, brand_id INT, sku VARCHAR(32),
		title VARCHAR(200), description TEXT, price DECIMAL(10,2), stock INT, status ENUM('draft','live','gone'), created_at DATETIME(3), attrs JSON)`
	productsMapping = `{"settings":{"number_of_replicas":0,"refresh_interval":"1s"},"mappings":{"properties":{
		"id":{"type":"long"},"phase":{"type":"integer"},"sent_us":{"type":"long"},"brand_id":{"type":"integer"},"sku":{"type":"keyword"},
		"title":{"type":"text"},"description":{"type":"text"},"price":{"type":"double"},"stock":{"type":"integer"},
		"status":{"type":"keyword"},"created_at":{"type":"date"},"attrs":{"type":"object","enabled":false}}}}`
	asSQL  = `(%d,%d,%d,%d,'%s','%s','%s',%.2f,%d,'live','%s','%s')`
	asJSON = `{"id":%d,"phase":%d,"sent_us":%d,"brand_id":%d,"sku":"%s","title":"%s","description":"%s","price":%.2f,"stock":%d,"status":"live","created_at":"%s","attrs":%s}`
	// usualWords in a description make a document of about 500 bytes, and wideWords one of ten times that.
	usualWords, wideWords = 25, 550
)

var vocabulary = func() (words []string) {
	syllables := strings.Fields("ka lo mi ten bar su vel on dri pa zu ré for ni gal te")
	for i := range 4096 {
		words = append(words, syllables[i%16]+syllables[i/16%16]+syllables[i/256])
	}
	return words
}()

// A shop is a scratch database with a table of products.
type shop struct {
	*servers.Database
	rows, words   int
	nextID, phase int
	backlogStart  mysql.Position
}

func (b *bench) newShop(rows, words int) *shop {
	s := &shop{Database: must(b.source.CreateDatabase(servers.UniqueName("bench"))), rows: rows, words: words, nextID: 2 * rows, phase: paced}
	log.Printf("loading %d rows", rows)
	root := s.connect()
	defer root.Close()
	for _, statement := range []string{productsTable, "GRANT RELOAD, SHOW DATABASES ON *.* TO " + s.User /* for Debezium */, "SET sql_log_bin = 0"} {
		must(root.Execute(statement))
	}
	for id := 1; id <= rows; id += 1000 {
		must(root.Execute(s.insert(id, 1000, loaded, 0)))
	}
	check(must(client.Connect(s.Server.Addr, s.User, s.Password, "")).Close()) // fills the server's password cache, which Canal needs
	return s
}

// row is the same for the same id.
func (s *shop) row(format string, id, phase int, sent int64) string {
	random := rand.New(rand.NewPCG(uint64(id), 1))
	text := func(count int) string {
		words := make([]string, count)
		for i := range words {
			words[i] = vocabulary[random.IntN(1+random.IntN(len(vocabulary)))]
		}
		return strings.Join(words, " ")
	}
	created := time.UnixMilli(1_700_000_000_000 + int64(id)*1237).UTC().Format("2006-01-02T15:04:05.000")
	return fmt.Sprintf(format, id, phase, sent, random.IntN(500), fmt.Sprintf("SKU-%09d", id), text(5), text(s.words), random.Float64()*500,
		random.IntN(100), created, fmt.Sprintf(`{"size":%d,"color":"%s"}`, random.IntN(50), text(1)))
}

func (s *shop) insert(first, count, phase int, sent int64) string {
	values := make([]string, count)
	for i := range values {
		values[i] = s.row(asSQL, first+i, phase, sent)
	}
	return "INSERT INTO products VALUES " + strings.Join(values, ",")
}

func (s *shop) connect() *client.Conn { return must(client.Connect(s.Server.Addr, "root", "", s.Name)) }

func (s *shop) head() mysql.Position {
	conn := s.connect()
	defer conn.Close()
	status := must(conn.Execute("SHOW BINARY LOG STATUS"))
	return mysql.Position{Name: strings.Clone(must(status.GetString(0, 0))), Pos: uint32(must(status.GetUint(0, 1)))}
}

// writeBacklog commits ten rows at a time, half of them updates and half inserts. No key changes twice, so nothing can be collapsed.
func (s *shop) writeBacklog() {
	log.Printf("writing a backlog of %d changes", s.rows)
	must(s.DB.Exec("FLUSH BINARY LOGS"))
	s.backlogStart = s.head()
	s.writeInParallel(s.rows/20, func(conn *client.Conn, n int) {
		id := s.rows/2 + 1 + 10*n
		must(conn.Execute(fmt.Sprintf("UPDATE products SET phase = %d, stock = stock + 1 WHERE id BETWEEN %d AND %d", backlog, id, id+9)))
		must(conn.Execute(s.insert(id+s.rows/2, 10, backlog, 0)))
	})
}

// writeInParallel calls write for each n below count, on several connections whose commits do not wait for the disk.
func (s *shop) writeInParallel(count int, write func(conn *client.Conn, n int)) {
	const writers = 8
	defer setGlobal(s.Server, "sync_binlog", 0)()
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			conn := s.connect()
			defer conn.Close()
			for n := w; n < count; n += writers {
				write(conn, n)
			}
		})
	}
	writing.Wait()
}

// writePaced commits single rows, 200 a second, each stamped with the time.
func (s *shop) writePaced(count int) {
	conn := s.connect()
	defer conn.Close()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for range count {
		<-tick.C
		s.nextID++
		must(conn.Execute(s.insert(s.nextID, 1, s.phase, time.Now().UnixMicro())))
	}
}

func drop(database *servers.Database) {
	must(database.DB.Exec("DROP DATABASE " + database.Name + "; DROP USER " + database.User))
	check(database.DB.Close())
}
