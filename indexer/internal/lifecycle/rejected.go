package lifecycle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/sink"
	"tailrace/internal/change"
)

// countParkedInNext renews the count that the status shows for the index that is being built, if there is one.
func (x *Index) countParkedInNext(ctx context.Context) (err error) {
	if next := x.Next(); next != nil {
		_, err = next.Parked.Count(ctx)
	}
	return err
}

// ExplainRejections says why the alias of name has not moved to next, which lacks held documents and has parked that
// many. It is empty if the parked ones are not the cause. It holds no row data.
func ExplainRejections(name string, next *catalog.PhysicalIndex, held, parked int) string {
	overflowed := parked > catalog.MaxParked // the list is full, so any number may have been rejected
	// Only rejections hold a removal that is too small to be held for its size.
	if held == 0 || parked == 0 || change.IsMassRemoval(held, held) && 2*parked < held && !overflowed {
		return ""
	}
	cancel := ""
	if !next.First.Stale { // decideRollback refuses to keep an outdated index
		cancel = fmt.Sprintf(" To cancel the reindex, run `tailrace reindex %s --rollback`.", name)
	}
	return fmt.Sprintf("The new index of %s rejects %s, so searches still use the old one. See why with `tailrace parked list %[1]s`, "+
		"then correct the mapping or the rule and run `tailrace reload`, or correct the rows and run `tailrace reindex %[1]s`.%[3]s "+
		"Only if search may lose those documents, run `tailrace reindex %[1]s --allow-deletes`.", name, countOfParked(parked), cancel)
}

func countOfParked(parked int) string {
	if parked > catalog.MaxParked {
		return "over " + humanize.Comma(catalog.MaxParked) + " documents"
	}
	return humanize.Comma(int64(parked)) + " " + english.PluralWord(parked, "document", "")
}

// explainFailedRollback quotes one rejection, because the list of them goes with the rollback. So it may hold row data.
func explainFailedRollback(ctx context.Context, previous *sink.Sink, parked int) (string, error) {
	var first string
	err := previous.Parked.Each(ctx, func(_ string, each catalog.Parked) error {
		first = cmp.Or(first, each.Reason)
		return nil
	})
	return fmt.Sprintf("the previous index %s rejects %s under the current rule, such as this one: %s. "+
		"To fix it: correct the rows, or put the earlier rule back and run `tailrace reload`", previous.Name, countOfParked(parked), first), err
}
