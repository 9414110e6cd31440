package lifecycle

import (
	"context"
	"fmt"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/internal/schema"
)

// RequireDatabase refuses a request for one database unless the index can be limited to it. It accepts "" for all.
func (x *Index) RequireDatabase(ctx context.Context, database string) error {
	for _, p := range x.Entry().Active() {
		layout, err := document.NewLayout(p.Rule)
		switch {
		case database == "" || err != nil:
			return err
		case !layout.Table().SpansDatabases():
			return fmt.Errorf("%w: the index %s is made from %s, which is no pattern of databases; leave out the database", ErrRefused, x.name, layout.Table())
		case !layout.IsolatesTenants():
			return fmt.Errorf("%w: the rule of %s has an id, so a document does not tell its database; leave out the database", ErrRefused, x.name)
		case strings.Contains(database, "*") || !layout.Table().MatchesDatabase(database):
			return fmt.Errorf("%w: %q is not one of the databases of %s; name one that %s matches", ErrRefused, database, x.name, layout.Table().Database)
		}
	}
	roots, err := x.deps.db.Expand(ctx, schema.Name{Database: database, Table: x.layout.Table().Table})
	if err == nil && len(roots) == 0 {
		err = fmt.Errorf("%w: there is no table %s in the database %q that the user may SELECT; correct the name", ErrRefused, x.layout.Table().Table, database)
	}
	return err
}
