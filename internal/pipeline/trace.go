package pipeline

import (
	"context"
	"errors"

	"tailrace/internal/change"
	"tailrace/lagmon/report"
)

// inspect compares one document with MySQL.
func (p *pipeline) inspect(ctx context.Context, index, id string) (string, error) {
	stages, err := (*watched)(p).stages()
	if err != nil {
		return "", err
	}
	key, err := p.keyBehind(ctx, stages, index, id)
	if err != nil {
		return "", err
	}
	hasRow, difference, err := stages.keeper.Inspect(ctx, index, key)
	if difference == "" && !hasRow {
		return report.NoRow, err
	}
	return map[string]string{"": report.Current, change.Stale: report.Stale, change.Missing: report.Missing, change.Extra: report.Extra}[difference], err
}

// keyBehind gives the key of a document's row. Where the id is only a hash of it, the queue's records may know.
func (p *pipeline) keyBehind(ctx context.Context, stages *started, index, id string) (string, error) {
	key, known := change.KeyOf(id)
	if known {
		return key, nil
	}
	_, topic, _, err := stages.keeper.Lane(index)
	if err != nil {
		return "", err
	}
	matches, err := p.log.Query(ctx, topic, []byte(id), 0)
	if err != nil {
		return "", err
	}
	for _, match := range matches {
		var record change.Record
		if record.Parse(match.Body) == nil && record.Key != "" {
			return record.Key, nil
		}
	}
	return "", errors.New("this id is the hash of a long key; trace the key itself")
}
