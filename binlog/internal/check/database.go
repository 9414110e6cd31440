package check

import (
	"context"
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

// An unseenDatabase is one that is not in the user's list of databases.
type unseenDatabase struct {
	name string
	// denied is set if the server does not tell this user whether it exists.
	denied bool
	// hint suggests a similar name, in brackets, or is empty.
	hint string
}

// findUnseen returns nil if the user sees the database.
func findUnseen(ctx context.Context, raw *wire.Conn, name string) (*unseenDatabase, error) {
	if found, err := catalog.Databases(ctx, raw, plan.Fold(raw.Server, schema.Name{Database: name}).Database); err != nil || len(found) > 0 {
		return nil, err
	}
	refusal := raw.Exec(ctx, "SHOW TABLES FROM "+schema.Quote(name)+" LIKE ''")
	// MariaDB and MySQL 5.7 do not refuse that statement to a user who has the replication grants.
	denied := wire.ErrorCode(refusal) == mysql.ER_DBACCESS_DENIED_ERROR || refusal == nil
	if wire.ErrorCode(refusal) == 0 && !denied {
		return nil, refusal
	}
	unseen := &unseenDatabase{name: name, denied: denied}
	others, err := catalog.Databases(ctx, raw, "*")
	others = slices.DeleteFunc(others, func(other string) bool { return schema.HasName(schema.SystemDatabases, other) })
	if hint := config.Nearest(name, others); hint != "" {
		unseen.hint = " (" + strings.TrimPrefix(hint, "; ") + ")"
	}
	return unseen, err
}

func (u *unseenDatabase) problem(ctx context.Context, conn upstream.Conn) *upstream.ProblemError {
	missing := fmt.Sprintf("the database %q does not exist%s", u.name, u.hint)
	if !u.denied {
		return &upstream.ProblemError{Cause: missing, Fix: "correct the database's name, or create it"}
	}
	grant := conn.MissingGrant(ctx, "SELECT ON "+schema.Quote(u.name)+".*")
	return &upstream.ProblemError{Cause: missing + ", or " + grant.Cause, Fix: "correct the database's name, or if it is right, run: " + grant.Fix}
}

// RequireDatabase fails with an *upstream.ProblemError if a database does not exist, or if the user has no grant in it.
func RequireDatabase(ctx context.Context, conn upstream.Conn, raw *wire.Conn, name string) error {
	unseen, err := findUnseen(ctx, raw, name)
	if err != nil || unseen == nil {
		return err
	}
	return unseen.problem(ctx, conn)
}

// checkDatabases returns the tables and patterns that are worth testing further.
func (c *checker) checkDatabases(ctx context.Context, names []schema.Name) (left []schema.Name, err error) {
	tested := map[string]*unseenDatabase{}
	for _, name := range names {
		unseen, known := tested[name.Database]
		if !known && !name.SpansDatabases() {
			if unseen, err = findUnseen(ctx, c.raw, name.Database); err != nil {
				return nil, err
			}
			tested[name.Database] = unseen
		}
		// If nothing suggests a mistyped name, the test of a single table advises a narrower grant.
		if unseen == nil || unseen.denied && unseen.hint == "" && !name.IsPattern() {
			left = append(left, name)
		} else {
			c.addProblem(unseen.problem(ctx, c.conn))
		}
	}
	return left, nil
}
