package sink

import (
	"context"

	"tailrace/indexer/internal/engine"
)

// IsRouted reports whether a document may be on another shard than its id leads to. Compare then looks at every shard.
func (s *Sink) IsRouted() bool { return s.routed }

// documents gives these documents as they are now, in order, whichever shard has them.
func (s *Sink) documents(ctx context.Context, ids []string) ([]engine.Document, error) {
	if !s.IsRouted() {
		return s.options.Client.Documents(ctx, s.Name, ids)
	}
	var identity string
	if p := s.index.Entry().Find(s.Name); p != nil {
		identity = p.Identity
	}
	return s.options.Client.RoutedDocuments(ctx, s.Name, identity, ids)
}

// isMisrouted reports whether a stored document has another routing value than the wanted one calls for.
func (s *Sink) isMisrouted(stored *engine.Document, wanted []byte) bool {
	routing, rejection := s.Layout.RoutingOf(wanted)
	return s.routed && wanted != nil && rejection == "" && stored.Routing != routing
}
