package documents

import (
	"context"
	"errors"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/lagmon/report"
)

// Compare implements lagmon.Documents.
func (s *Service) Compare(ctx context.Context, index, id string) (report.Comparison, error) {
	reply := report.Comparison{Index: index, ID: id}
	err := s.withKey(ctx, index, id, func(ctx context.Context, indexes stages.IndexManager, key string) error {
		shown, err := indexes.Show(ctx, index, key)
		if err != nil {
			return err
		}
		reply.Document, reply.Duplicated, reply.Rejection = stateOf(shown.HasRow, shown.Kind), shown.Duplicated, shown.Rejection
		reply.Fields, reply.Differing, reply.Omitted = shown.Fields, shown.Differing, shown.Omitted
		reply.Parked, err = indexes.ParkedReason(ctx, index, string(change.ID([]byte(key))))
		return err
	})
	return reply, err
}

// Repair implements lagmon.Documents.
func (s *Service) Repair(ctx context.Context, index, id string) error {
	return s.withKey(ctx, index, id, func(ctx context.Context, indexes stages.IndexManager, key string) error {
		return indexes.Repair(ctx, index, key)
	})
}

// withKey calls use with the key of a document's row, and classifies its error for the API.
func (s *Service) withKey(ctx context.Context, index, id string, use func(ctx context.Context, indexes stages.IndexManager, key string) error) error {
	err := s.current.Use(ctx, func(ctx context.Context, running *stages.Running) error {
		key, err := s.rowKey(ctx, running.Indexes, index, id)
		if err != nil {
			return err
		}
		return use(ctx, running.Indexes, key)
	})
	if errors.Is(err, indexer.ErrRefused) {
		return errkind.Mark(err, lagmon.ErrRefused)
	}
	return forMonitor(err)
}
