package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
	"tailrace/internal/cause"
)

// errNoName starts the error of ChooseName that only an operator can end.
var errNoName = errors.New("no index can be created")

// ChooseName gives the first of the names for a new physical index that is not known to fall under a data-stream template,
// or outside the user's privileges. refusedBy is the template that has ruled out an earlier name, or "".
func ChooseName(ctx context.Context, client *engine.Client, name string, candidates []string, refusedBy string) (string, error) {
	templates, err := client.IndexTemplates(ctx)
	if err != nil && !engine.IsWithheld(err) {
		return "", err
	}
	ungranted := ""
	for _, candidate := range candidates {
		if template := templates.For(candidate); template.MakesDataStreams() {
			refusedBy = cmp.Or(refusedBy, template.Name)
			continue
		}
		pattern := catalog.NamePattern(name, candidate)
		if pattern == catalog.NamePattern(name, "") { // every role has it
			return candidate, nil
		}
		if missing, _ := client.MissingPrivileges(ctx, []string{pattern}, neededPrivileges); len(missing) == 0 {
			return candidate, nil
		}
		ungranted = cmp.Or(ungranted, pattern)
	}
	fix := fmt.Sprintf("narrow that template's index_patterns, or add an index template for %s with a higher priority and without data_stream", catalog.NamePattern(name, ""))
	if ungranted != "" {
		fix = fmt.Sprintf("add %s to the names in the user's role, so that Tailrace can use such a name; or %s", ungranted, fix)
	}
	return "", cause.From(cause.Engine, fmt.Errorf("%w for %s, because the index template %q keeps its names for data streams. To fix it: %s", errNoName, name, refusedBy, fix))
}
