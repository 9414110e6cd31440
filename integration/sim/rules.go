package sim

import (
	"encoding/json"
	"fmt"

	"tailrace/integration/sim/promises"
)

// A rule is one index that a scenario may have.
type rule struct {
	yaml string
	// tables are those whose changes can reach the index, also by a cascade.
	tables []string
	// rows returns the documents that the index should hold.
	rows func(db *selector) []row
	// embeddedParent is the column that refers to an embedded row, if there is one.
	embeddedParent string
}

var rules = map[string]rule{
	"notes": {"{table: notes}", []string{"notes"}, selectAll("SELECT * FROM notes"), ""},
	"in_stock": {
		"{table: notes, where: stock > 0, columns: [id, stamp, stock]}", []string{"notes"},
		selectAll("SELECT id, stamp, stock FROM notes WHERE stock > 0"), "",
	},
	"products": {"{table: products}", []string{"brands", "products"}, selectAll("SELECT * FROM products"), ""},
	"reviews":  {"{table: reviews}", []string{"brands", "products", "reviews"}, selectAll("SELECT * FROM reviews"), ""},
	"catalog": {
		"{table: products, embed: {brand: {table: brands}, reviews: {table: reviews, many: true}}}",
		[]string{"brands", "products", "reviews"}, selectCatalog, "brand_id",
	},
}

func selectAll(sql string) func(*selector) []row {
	return func(db *selector) []row { return db.rows(sql) }
}

func selectCatalog(db *selector) []row {
	products, brands, reviews := db.rows("SELECT * FROM products"), db.rows("SELECT * FROM brands"), db.rows("SELECT * FROM reviews ORDER BY id")
	for _, product := range products {
		product["brand"] = nil
		for _, brand := range brands {
			if brand["id"] == product["brand_id"] {
				product["brand"] = brand
			}
		}
		own := []row{}
		for _, review := range reviews {
			if review["product_id"] == product["id"] {
				own = append(own, review)
			}
		}
		product["reviews"] = own
	}
	return products
}

type row = map[string]any

// A selector runs SELECTs, and keeps the first error.
type selector struct {
	query func(sql string) (columns []string, rows [][]any, err error)
	err   error
}

func (s *selector) rows(sql string) []row {
	columns, values, err := s.query(sql)
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("%s: %w", sql, err)
	}
	rows := make([]row, len(values))
	for i := range values {
		rows[i] = row{}
		for at, column := range columns {
			rows[i][column] = values[i][at]
		}
	}
	return rows
}

func (s *selector) documents(index string) promises.Documents {
	documents := promises.Documents{}
	for _, each := range rules[index].rows(s) {
		text, _ := json.Marshal(each) // it holds only numbers, strings and nil
		documents[fmt.Sprint(each["id"])] = string(text)
	}
	return documents
}
