package tables

import (
	"errors"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// A Binding is a table map event, and how the rows that follow it fit the table's definition.
type Binding struct {
	TableMap []byte
	Name     schema.Name
	boundTo  *schema.Table
	Layout   *value.Layout
}

// Bind makes Layout right for a definition, or says why the rows do not fit it.
func (b *Binding) Bind(definition *schema.Table, mariaDB bool, charsets *value.Charsets) error {
	if definition == nil {
		return errors.New("the table is not known to exist")
	}
	if b.boundTo == definition {
		return nil
	}
	b.boundTo = nil
	tableMap, err := value.ParseTableMap(b.TableMap, mariaDB)
	if err != nil {
		return err
	}
	b.Layout, err = value.Bind(tableMap, definition, charsets)
	if err == nil {
		b.boundTo = definition
	}
	return err
}
