package sink

import (
	"bytes"
	"context"

	"tailrace/indexer/internal/document"
	"tailrace/indexer/internal/drift"
	"tailrace/internal/change"
	"tailrace/internal/config"
	"tailrace/internal/jsontext"
)

// Show is Inspect with the values of both documents.
func (s *Sink) Show(ctx context.Context, key string) (change.Comparison, error) {
	seen, err := s.inspect(ctx, key)
	if err != nil {
		return change.Comparison{}, err
	}
	c := change.Comparison{HasRow: seen.hasRow(), Kind: seen.difference.Kind, Duplicated: seen.stored.Duplicated, Rejection: seen.wanted.Rejection}
	pairing := drift.Pairing{
		Wanted: s.newSealer().AppendDocument(nil, seen.wanted.Document), Stored: seen.stored.Source,
		Unordered: seen.wanted.Unordered, Differences: seen.difference.Fields, Internal: document.OwnField,
	}
	if s.IsRouted() && seen.wanted.Document != nil {
		var routing string
		routing, c.Rejection = s.Layout.RoutingOf(seen.wanted.Document)
		pairing.Wanted, pairing.Stored = withRouting(pairing.Wanted, routing), withRouting(pairing.Stored, seen.stored.Routing)
	}
	// These verdicts are reached without a look at the fields, so every unequal one is marked.
	if c.Kind == change.Missing || c.Kind == change.Extra || s.isMisrouted(&seen.stored, seen.wanted.Document) {
		pairing.Differences = []change.Field{{}}
	}
	c.Fields, c.Differing, c.Omitted = pairing.Pairs()
	return c, nil
}

// withRouting gives a document with its routing value as a field, if it has one.
func withRouting(source []byte, routing string) []byte {
	members, isObject := bytes.CutPrefix(bytes.TrimSpace(source), []byte("{"))
	if !isObject || routing == "" {
		return source
	}
	shown := jsontext.AppendString([]byte(`{"`+config.RoutingMapping+`":`), []byte(routing))
	if string(bytes.TrimSpace(members)) != "}" {
		shown = append(shown, ',')
	}
	return append(shown, members...)
}
