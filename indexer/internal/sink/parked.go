package sink

import (
	"context"
	"slices"

	"tailrace/indexer/internal/catalog"
	"tailrace/indexer/internal/engine"
)

// This file adds the parked documents to the answers that a search of the index gives.

// parkedPerVisit is the most ids or keys of parked documents that one visit gets.
const parkedPerVisit = 2000

func visitInChunks(all []string, visit func([]string) error) error {
	for some := range slices.Chunk(all, parkedPerVisit) {
		if err := visit(some); err != nil {
			return err
		}
	}
	return nil
}

// visitOlderParked visits the ids that were parked below a version.
func (s *Sink) visitOlderParked(ctx context.Context, version uint64, visit func(ids []string) error) error {
	var ids []string
	err := s.Parked.Each(ctx, func(id string, parked catalog.Parked) error {
		if parked.Version < version {
			ids = append(ids, id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return visitInChunks(ids, visit)
}

// olderUnparked gives the ids of the documents that are below a version and are not parked.
func (s *Sink) olderUnparked(ctx context.Context, documents []engine.Document, version uint64) ([]string, error) {
	var ids []string
	for _, each := range documents {
		if each.Version < version {
			ids = append(ids, each.ID)
		}
	}
	parked, err := s.Parked.Find(ctx, ids...)
	return slices.DeleteFunc(ids, func(id string) bool { _, isParked := parked[id]; return isParked }), err
}

// visitParkedHolding visits the keys of the parked documents that may refer to any of these parents.
func (s *Sink) visitParkedHolding(ctx context.Context, parents []string, visit func(keys []string) error) error {
	keys, err := s.Parked.Holding(ctx, parents)
	if err != nil {
		return err
	}
	return visitInChunks(keys, visit)
}

// visitParkedParents visits each reference with this prefix that a parked document holds.
func (s *Sink) visitParkedParents(ctx context.Context, prefix string, visit func(parents []string) error) error {
	parents, err := s.Parked.Parents(ctx, prefix)
	if err != nil {
		return err
	}
	return visitInChunks(parents, visit)
}
