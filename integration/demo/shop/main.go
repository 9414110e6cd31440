// Shop loads the demo's shop into a MySQL server, and keeps changing it until it is stopped:
//
//	shop -url mysql://root:secret@db:3306/shop -reader tailrace:secret
//
// It waits for the server, creates what is missing, and may be run again on the same data.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"

	"tailrace/integration/demo/internal/store"
)

type options struct {
	url, reader string
	rate        int
}

func main() {
	var o options
	flag.StringVar(&o.url, "url", os.Getenv("SHOP_URL"), "mysql://user:password@host:port/database, for a user who may create it (or SHOP_URL)")
	flag.StringVar(&o.reader, "reader", os.Getenv("SHOP_READER"), "user:password to create after loading, with the grants that Tailrace needs (or SHOP_READER)")
	flag.IntVar(&o.rate, "rate", 20, "changes a second, up to 1000; 0 exits after loading")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func (o options) run(ctx context.Context) error {
	address, err := url.Parse(o.url)
	if err != nil || address.Hostname() == "" || !regexp.MustCompile(`^/\w+$`).MatchString(address.Path) {
		return errors.New("-url must look like mysql://root:password@host:3306/shop")
	}
	if o.rate < 0 || o.rate > 1000 {
		return errors.New("-rate must be from 0 to 1000")
	}
	database := address.Path[1:]
	server, err := open(address, "")
	if err != nil {
		return err
	}
	defer server.Close()
	db, err := open(address, database)
	if err != nil {
		return err
	}
	defer db.Close()
	err = untilAnswered(ctx, func() error {
		_, err := server.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS `"+database+"` CHARACTER SET utf8mb4")
		return err
	})
	if err != nil {
		return err
	}
	if err := store.Load(ctx, db); err != nil {
		return err
	}
	if err := o.createReader(ctx, server, database); err != nil || o.rate == 0 {
		return err
	}
	log.Printf("the shop is loaded, and changes %d times a second", o.rate)
	return untilAnswered(ctx, func() error { return store.Trade(ctx, db, o.rate) })
}

func open(address *url.URL, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "3306"))
	config.User, config.DBName = address.User.Username(), database
	config.Passwd, _ = address.User.Password()
	// CREATE USER cannot be prepared, so the driver must quote its arguments.
	config.MultiStatements, config.InterpolateParams = true, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// untilAnswered repeats work for as long as it fails for want of a server.
func untilAnswered(ctx context.Context, work func() error) error {
	const shuttingDown = 1053
	for {
		err := work()
		if refusal, answered := errors.AsType[*mysql.MySQLError](err); err == nil || answered && refusal.Number != shuttingDown {
			return err
		}
		log.Printf("waiting for MySQL: %v", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Second):
		}
	}
}

func (o options) createReader(ctx context.Context, server *sql.DB, database string) error {
	if o.reader == "" {
		return nil
	}
	user, password, _ := strings.Cut(o.reader, ":")
	_, err := server.ExecContext(ctx, "CREATE USER IF NOT EXISTS ?@'%' IDENTIFIED BY ?; GRANT SELECT ON `"+database+"`.* TO ?@'%';"+
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ?@'%'", user, password, user, user)
	if err != nil {
		return fmt.Errorf("create the user %s: %w", user, err)
	}
	return nil
}
