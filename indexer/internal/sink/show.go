package sink

import (
	"context"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/internal/change"
)

// Show is Inspect with the values of both documents.
func (s *Sink) Show(ctx context.Context, key string) (change.Comparison, error) {
	seen, err := s.inspect(ctx, key)
	if err != nil {
		return change.Comparison{}, err
	}
	c := change.Comparison{HasRow: seen.hasRow(), Kind: seen.difference.Kind, Rejection: seen.wanted.Rejection}
	pairing := drift.Pairing{
		Wanted: s.newSealer().AppendDocument(nil, seen.wanted.Document), Stored: seen.stored,
		Unordered: seen.wanted.Unordered, Differences: seen.difference.Fields, Internal: document.OwnField,
	}
	if c.Kind == change.Missing || c.Kind == change.Extra {
		pairing.Differences = []change.Field{{}}
	}
	c.Fields, c.Differing, c.Omitted = pairing.Pairs()
	return c, nil
}
