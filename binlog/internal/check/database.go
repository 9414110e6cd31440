package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/plan"
	"tailrace/binlog/internal/upstream"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// RequireDatabase fails with an *upstream.ProblemError if a database does not exist, or if the user has no grant in it.
func RequireDatabase(ctx context.Context, conn upstream.Conn, raw *wire.Conn, name string) error {
	folded := plan.Fold(conn.Server(), schema.Name{Database: name}).Database
	if found, err := catalog.Databases(ctx, raw, folded); err != nil || len(found) > 0 {
		return err
	}
	visible, err := catalog.Databases(ctx, raw, "*")
	if err != nil {
		return err
	}
	hint := config.Nearest(name, slices.DeleteFunc(visible, func(other string) bool { return schema.HasName(schema.SystemDatabases, other) }))
	if hint != "" { // in brackets, because the message goes on
		hint = " (" + strings.TrimPrefix(hint, "; ") + ")"
	}

	// MariaDB and MySQL 5.7 admit that a database does not exist only to a user who would be allowed to read it.
	err = raw.Exec(ctx, "SHOW TABLES FROM "+schema.Quote(name)+" LIKE ''")
	switch wire.ErrorCode(err) {
	case 0:
		return err
	case mysql.ER_DBACCESS_DENIED_ERROR:
		problem := conn.MissingGrant(ctx, "SELECT ON "+schema.Quote(name)+".*")
		problem.Cause = fmt.Sprintf("the database %q does not exist%s, or %s", name, hint, problem.Cause)
		problem.Fix = "correct the database's name, or if it is right, run: " + problem.Fix
		return problem
	}
	return &upstream.ProblemError{Cause: fmt.Sprintf("the database %q does not exist%s", name, hint), Fix: "correct the database's name, or create it"}
}

// checkDatabases gives the names that are worth testing further, which are those whose database is there.
func (c *checker) checkDatabases(ctx context.Context, names []schema.Name) (left []schema.Name, err error) {
	missing := map[string]bool{}
	for _, name := range names {
		if _, tested := missing[name.Database]; !tested && !name.SpansDatabases() {
			err := RequireDatabase(ctx, c.conn, c.raw, name.Database)
			problem, isProblem := errors.AsType[*upstream.ProblemError](err)
			if isProblem {
				c.addProblem(problem)
			} else if err != nil {
				return nil, err
			}
			missing[name.Database] = isProblem
		}
		if !missing[name.Database] {
			left = append(left, name)
		}
	}
	return left, nil
}
