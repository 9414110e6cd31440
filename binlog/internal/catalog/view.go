package catalog

import (
	"context"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/wire"
)

// createView matches what SHOW CREATE VIEW gives. Its group is all that decides the view's rows.
var createView = regexp.MustCompile(`(?s)^CREATE .*? SQL SECURITY \w+ VIEW (.*?)(?: WITH \w+ CHECK OPTION)?$`)

// viewDefinition leaves the definition empty if the user may not see it. It does not use information_schema.VIEWS,
// whose text lacks the view's list of columns, and has lost the escapes of its strings.
func (l *loader) viewDefinition(ctx context.Context) error {
	err := l.q.Query(ctx, "SHOW CREATE VIEW "+l.table.Name.SQL(), func(row [][]byte) error {
		if match := createView.FindSubmatch(row[1]); match != nil {
			l.table.Definition = "CREATE VIEW " + string(match[1])
		}
		return nil
	})
	if wire.IsDenied(err) || l.mysql57 && wire.ErrorCode(err) == mysql.ER_WRONG_OBJECT { // MySQL 5.7 then denies that it is a view
		return nil
	}
	return err
}
