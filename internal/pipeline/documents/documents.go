// Package documents looks up single documents for the commands parked and trace, and for the dashboard.
package documents

import (
	"context"
	"errors"
	"slices"
	"time"

	"tailrace/indexer"
	"tailrace/internal/change"
	"tailrace/internal/pipeline/errkind"
	"tailrace/internal/pipeline/stages"
	"tailrace/lagmon"
	"tailrace/lagmon/report"
	"tailrace/queue"
)

// A Queue finds the retained messages of a key.
type Queue interface {
	Query(ctx context.Context, topic string, key []byte, limit int) ([]queue.Match, error)
}

// A Service answers the monitor's questions about single documents.
type Service struct {
	current *stages.Current
	log     Queue
}

// NewService makes a Service.
func NewService(current *stages.Current, log Queue) *Service {
	return &Service{current: current, log: log}
}

// Parked implements lagmon.Controls.
func (s *Service) Parked(ctx context.Context, index string, limit int) ([]lagmon.ParkedDocument, error) {
	running, err := s.current.Get()
	if err != nil {
		return nil, err
	}
	parked, err := running.Indexes.Parked(ctx, index, limit)
	documents := make([]lagmon.ParkedDocument, len(parked))
	for i, each := range parked {
		documents[i] = lagmon.ParkedDocument(each)
	}
	return documents, forMonitor(err)
}

// EachParked visits what Parked would list.
func (s *Service) EachParked(ctx context.Context, index string, limit int, visit func(lagmon.ParkedDocument) error) error {
	running, err := s.current.Get()
	if err != nil {
		return err
	}
	return forMonitor(running.Indexes.EachParked(ctx, index, limit, func(each indexer.Parked) error {
		return visit(lagmon.ParkedDocument(each))
	}))
}

// ParkedReason says why a document is parked, and gives "" if it is not.
func (s *Service) ParkedReason(ctx context.Context, index, id string) (string, error) {
	running, err := s.current.Get()
	if err != nil {
		return "", err
	}
	reason, err := running.Indexes.ParkedReason(ctx, index, id)
	return reason, forMonitor(err)
}

// RetryParked implements lagmon.Controls.
func (s *Service) RetryParked(ctx context.Context, index string, ids []string) (count int, err error) {
	err = s.current.Use(ctx, func(ctx context.Context, running *stages.Running) (err error) {
		count, err = running.Indexes.Retry(ctx, index, ids)
		return forMonitor(err)
	})
	return count, err
}

// Changes implements lagmon.Controls.
func (s *Service) Changes(ctx context.Context, index, id string) (changes []lagmon.Change, err error) {
	running, err := s.current.Get()
	if err != nil {
		return nil, err
	}
	group, topic, sink, err := running.Indexes.Lane(index)
	if err != nil {
		return nil, forMonitor(err)
	}
	rejected, err := running.Indexes.Rejected(ctx, index, string(change.ID([]byte(id))))
	if err != nil {
		return nil, err
	}
	matches, err := s.log.Query(ctx, topic, change.ID([]byte(id)), 0)
	for _, match := range matches {
		var record change.Record
		if err := record.Parse(match.Body); err != nil {
			return nil, err
		}
		if record.For != "" && record.For != sink {
			continue
		}
		found := lagmon.Change{
			Op: string(record.Op), Version: record.Version, StoredAt: match.StoredAt,
			Lane: lagmon.Lane{Group: group, Topic: topic}, Queue: match.Queue, Offset: match.Offset,
			Rejected: slices.Contains(rejected, record.Version),
		}
		if record.At != 0 {
			found.CommittedAt = time.UnixMicro(record.At)
		}
		changes = append(changes, found)
	}
	return changes, err
}

// forMonitor makes the API answer 404 for an unknown index.
func forMonitor(err error) error {
	if errors.Is(err, indexer.ErrUnknownIndex) {
		return errkind.Mark(err, lagmon.ErrNotFound)
	}
	return err
}

// Inspect compares one document with MySQL.
func (s *Service) Inspect(ctx context.Context, index, id string) (string, error) {
	running, err := s.current.Get()
	if err != nil {
		return "", err
	}
	key, err := s.rowKey(ctx, running.Indexes, index, id)
	if err != nil {
		return "", err
	}
	hasRow, difference, err := running.Indexes.Inspect(ctx, index, key)
	return stateOf(hasRow, difference), err
}

// stateOf gives the API's word for a kind of change.Difference.
func stateOf(hasRow bool, difference string) string {
	if difference == "" && !hasRow {
		return report.NoRow
	}
	return map[string]string{"": report.Current, change.Stale: report.Stale, change.Missing: report.Missing, change.Extra: report.Extra}[difference]
}

// rowKey gives the key of a document's row. Where the id is only a hash of it, the queue's records may know.
func (s *Service) rowKey(ctx context.Context, indexes stages.IndexManager, index, id string) (string, error) {
	key, known := change.KeyOf(id)
	if known {
		return key, nil
	}
	_, topic, _, err := indexes.Lane(index)
	if err != nil {
		return "", err
	}
	matches, err := s.log.Query(ctx, topic, []byte(id), 0)
	if err != nil {
		return "", err
	}
	for _, match := range matches {
		var record change.Record
		if record.Parse(match.Body) == nil && record.Key != "" {
			return record.Key, nil
		}
	}
	return "", errkind.Mark(errors.New("this id is the hash of a long key; give the key itself"), lagmon.ErrBadRequest)
}
