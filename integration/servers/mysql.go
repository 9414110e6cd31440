package servers

import (
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

// MySQLServer is a running MySQL or MariaDB.
type MySQLServer struct {
	Addr    string  // host:port
	Socket  string  // empty unless this process started the server
	Flavor  Flavor  // FlavorMySQL or FlavorMariaDB
	Version string  // as VERSION() gives it
	Root    *sql.DB // root's connections, with no default database

	launch *mysqlLaunch // nil unless this process started the server
	shared bool         // set on the server that MySQL returns
}

// ConnectMySQL uses a server that is already running, as root without a password.
func ConnectMySQL(addr string) (*MySQLServer, error) {
	server := &MySQLServer{Addr: addr}
	server.Root = server.Open("")
	if err := server.identify(); err != nil {
		return nil, fmt.Errorf("MySQL at %s: %w", addr, err)
	}
	return server, nil
}

func (s *MySQLServer) identify() error {
	err := s.Root.QueryRow("SELECT VERSION()").Scan(&s.Version)
	s.Flavor = FlavorMySQL
	if strings.Contains(s.Version, "MariaDB") {
		s.Flavor = FlavorMariaDB
	}
	return err
}

// IsMariaDB reports whether the server is MariaDB.
func (s *MySQLServer) IsMariaDB() bool { return s.Flavor == FlavorMariaDB }

// IsMySQL57 reports whether the server is MySQL 5.7.
func (s *MySQLServer) IsMySQL57() bool { return !s.IsMariaDB() && !s.AtLeast(8, 0) }

// IsMySQL8 reports whether the server is MySQL 8.0 or later.
func (s *MySQLServer) IsMySQL8() bool { return !s.IsMariaDB() && s.AtLeast(8, 0) }

var olderWords = strings.NewReplacer("START REPLICA", "START SLAVE", "STOP REPLICA", "STOP SLAVE", "RESET REPLICA", "RESET SLAVE",
	"CHANGE REPLICATION SOURCE", "CHANGE MASTER", ", GET_SOURCE_PUBLIC_KEY=1", "", "SOURCE_", "MASTER_", "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS",
	"rpl_semi_sync_source_", "rpl_semi_sync_master_")

// Spell rewrites statements about replication for MySQL 5.7, which has older words for them. Exec does so by itself.
func (s *MySQLServer) Spell(statement string) string {
	if s.IsMySQL57() {
		return olderWords.Replace(statement)
	}
	return statement
}

// AtLeast reports whether the server's version is major.minor or later.
func (s *MySQLServer) AtLeast(major, minor int) bool {
	var ownMajor, ownMinor int
	_, _ = fmt.Sscanf(s.Version, "%d.%d", &ownMajor, &ownMinor)
	return ownMajor > major || ownMajor == major && ownMinor >= minor
}

// Open returns root's connections to a database. They speak utf8mb4 and take several statements at once.
func (s *MySQLServer) Open(database string) *sql.DB {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "tcp", s.Addr, database
	config.MultiStatements = true
	config.Timeout = 30 * time.Second
	config.MaxAllowedPacket = 1 << 30
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		panic(err) // only a contradiction in the settings above can cause it
	}
	return sql.OpenDB(connector)
}

// Exec runs a statement as root, and fails the test if the server refuses it.
func (s *MySQLServer) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	s.execute(t, s.Root, s.Spell(statement), args)
}

// Database is a scratch database, and a user with the three grants that Tailrace needs for it.
type Database struct {
	Server   *MySQLServer
	Name     string
	User     string
	Password string
	DB       *sql.DB // root's connections, with this database as their default
}

// NewDatabase creates a utf8mb4 database and its user, and drops both when the test ends.
func (s *MySQLServer) NewDatabase(t testing.TB) *Database {
	t.Helper()
	database, err := s.CreateDatabase(UniqueName("t"))
	must(t, err)
	t.Cleanup(func() {
		_ = database.DB.Close()
		// The test may have stopped its server, or left a lock behind.
		_, _ = s.Root.Exec(fmt.Sprintf("SET lock_wait_timeout = 10; DROP USER '%s'@'%%'; DROP DATABASE IF EXISTS `%s`; SET lock_wait_timeout = DEFAULT",
			database.User, database.Name))
	})
	return database
}

// CreateDatabase creates a utf8mb4 database, and a user of the same name who may read it and the binlog.
func (s *MySQLServer) CreateDatabase(name string) (*Database, error) {
	database := &Database{Server: s, Name: name, User: name, Password: "pw-" + name}
	_, err := s.Root.Exec(fmt.Sprintf("CREATE DATABASE `%[1]s` CHARACTER SET utf8mb4;"+
		"CREATE USER '%[1]s'@'%%' IDENTIFIED BY '%[2]s';"+
		"GRANT SELECT ON `%[1]s`.* TO '%[1]s'@'%%';"+
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '%[1]s'@'%%'", name, database.Password))
	if err != nil {
		return nil, fmt.Errorf("create database %s: %w", name, err)
	}
	database.DB = s.Open(name)
	return database, nil
}

// URL is the source URL for the database's user.
func (d *Database) URL() string { return d.URLAt(d.Server.Addr) }

// URLAt is URL with another address, such as a proxy's.
func (d *Database) URLAt(addr string) string {
	return (&url.URL{Scheme: "mysql", User: url.UserPassword(d.User, d.Password), Host: addr, Path: "/" + d.Name}).String()
}

// Exec runs a statement as root in this database, and fails the test if the server refuses it.
func (d *Database) Exec(t testing.TB, statement string, args ...any) {
	t.Helper()
	d.Server.execute(t, d.DB, statement, args)
}

// DisturbsOtherPipelines reports whether a statement can make every pipeline of its server compare or copy its indexes,
// whichever database it follows. A write that is logged as a statement can, and so can a prepared XA transaction.
func DisturbsOtherPipelines(statement string) bool {
	return strings.Contains(statement, "binlog_format") || strings.Contains(statement, "XA PREPARE")
}

func (s *MySQLServer) execute(t testing.TB, db *sql.DB, statement string, args []any) {
	t.Helper()
	if s.shared && DisturbsOtherPipelines(statement) {
		t.Fatalf("this statement would disturb the other tests on the shared server; use PrivateMySQL: %.300s", statement)
	}
	if _, err := db.Exec(statement, args...); err != nil {
		t.Fatalf("%.300s: %v", statement, err)
	}
}
