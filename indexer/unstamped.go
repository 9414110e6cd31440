package indexer

import (
	"context"
	"fmt"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
)

// An index that an earlier release wrote has no stamp until its own pipeline is upgraded. Any other pipeline that meets
// it can only go by its documents.

// seemsAnothers reports whether most of a sample of the index's documents have no row in this source.
func (e *Engine) seemsAnothers(ctx context.Context, name string, bound *document.Bound) (bool, error) {
	const stretches = 8
	var keys []string
	after := int64(-1)
	for range stretches {
		stretch, err := e.client.Walk(ctx, name, after, foreignSample/stretches, stretches)
		if err != nil {
			return false, err
		}
		for _, each := range stretch.Documents {
			if key, known := change.KeyOf(each.ID); known {
				keys = append(keys, key)
			}
		}
		if stretch.Next <= after || len(stretch.Documents) == 0 {
			break
		}
		after = stretch.Next
	}
	rowless := 0
	err := bound.Build(ctx, keys, nil, func(_ []string, built []document.Built) error {
		for _, each := range built {
			if each.Document == nil && each.Rejection == "" {
				rowless++
			}
		}
		return nil
	})
	return 2*rowless > len(keys), err
}

func seemsOwnedElsewhere(name string) string {
	return fmt.Sprintf("an earlier release of Tailrace wrote the index %q without recording its source, and most of its documents have no row in this one, "+
		"so nothing is written to it. %s", name, takeOverFix(name))
}
