// Package store is the demo's shop: a few related tables, and trade that keeps changing them.
package store

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"time"
)

//go:embed schema.sql
var schema string

const (
	catalogSize = 1000
	brands      = 5
	tags        = 6
)

// Load creates the tables and fills the catalog, as far as that is still to do.
// The connections of db must take several statements at once.
func Load(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return fmt.Errorf("create the shop's tables: %w", err)
	}
	var products int
	if err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM products").Scan(&products); err != nil {
		return err
	}
	return transact(ctx, db, func(s *session) {
		for range catalogSize - products {
			s.addProduct()
		}
	})
}

// Trade makes that many changes a second, until ctx ends or one fails.
func Trade(ctx context.Context, db *sql.DB, rate int) error {
	ticker := time.NewTicker(time.Second / time.Duration(rate))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		change := pick((*session).sell, (*session).sell, (*session).sell, (*session).reprice, (*session).reprice, (*session).retag, (*session).replaceProduct)
		if err := transact(ctx, db, change); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

// A session is a transaction that does nothing more after its first error.
type session struct {
	tx  *sql.Tx
	err error
}

func transact(ctx context.Context, db *sql.DB, work func(*session)) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	s := &session{tx: tx}
	if work(s); s.err != nil {
		_ = tx.Rollback()
		return s.err
	}
	return tx.Commit()
}

// exec returns the id of the row that it inserted, if any.
func (s *session) exec(statement string, args ...any) (id int64) {
	if s.err != nil {
		return 0
	}
	var result sql.Result
	if result, s.err = s.tx.Exec(statement, args...); s.err == nil {
		id, s.err = result.LastInsertId()
	}
	return id
}

func (s *session) anyProduct() (id int64) {
	if s.err == nil {
		s.err = s.tx.QueryRow("SELECT id FROM products ORDER BY RAND() LIMIT 1").Scan(&id)
	}
	return id
}

func (s *session) addProduct() {
	material, item := pick("Wool", "Linen", "Canvas", "Leather", "Fleece", "Denim"), pick("jacket", "boots", "backpack", "gloves", "shirt", "hat")
	title := fmt.Sprintf("%s %s %s", material, pick("hiking", "city", "travel", "camping", "sailing"), item)
	description := fmt.Sprintf("%s, made for %s.", title, pick("long days out", "cold mornings", "wet weather", "everyday wear"))
	id := s.exec("INSERT INTO products (brand_id, title, description, price) VALUES (?, ?, ?, ?)", 1+rand.IntN(brands), title, description, price())
	color := pick("red", "navy", "olive", "black", "sand")
	s.exec("INSERT INTO variants (product_id, size, color, stock) VALUES (?, 'S', ?, 5), (?, 'M', ?, 20), (?, 'L', ?, 10)", id, color, id, color, id, color)
	s.tag(id)
}

func (s *session) tag(product int64) {
	s.exec("INSERT IGNORE INTO product_tags VALUES (?, ?), (?, ?)", product, 1+rand.IntN(tags), product, 1+rand.IntN(tags))
}

func (s *session) sell() {
	s.exec("UPDATE variants SET stock = IF(stock > 0, stock - 1, 20) WHERE product_id = ? AND size = ?", s.anyProduct(), pick("S", "M", "L"))
}

func (s *session) reprice() {
	s.exec("UPDATE products SET price = ? WHERE id = ?", price(), s.anyProduct())
}

func (s *session) retag() {
	product := s.anyProduct()
	s.exec("DELETE FROM product_tags WHERE product_id = ?", product)
	s.tag(product)
}

// replaceProduct removes the old one's variants and tags by cascade.
func (s *session) replaceProduct() {
	s.exec("DELETE FROM products WHERE id = ?", s.anyProduct())
	s.addProduct()
}

func price() string { return fmt.Sprintf("%d.95", 9+rand.IntN(240)) }

func pick[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }
