// Package stored reads and writes the versioned JSON values that the stages keep in the queue's state.
package stored

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tailrace/queue"
)

const format = 1

// An Evolved value has a later format for what an earlier Tailrace would misread. It is stored in the first format
// whenever that will do, so that a downgrade stays possible.
type Evolved interface {
	// StoredFormat gives the format that this value needs. NewestFormat must work on the zero value.
	StoredFormat() int
	NewestFormat() int
}

type envelope[T any] struct {
	Format int `json:"v"`
	Value  T   `json:"value"`
}

// Encode gives the stored form of a value made of plain data.
func Encode[T any](value T) []byte {
	outer := envelope[T]{format, value}
	if evolved, ok := any(value).(Evolved); ok {
		outer.Format = evolved.StoredFormat()
	}
	encoded, err := json.Marshal(outer)
	if err != nil {
		panic(fmt.Sprintf("%T is not plain data: %v", value, err))
	}
	return encoded
}

// Decode reads a stored value, and refuses one of a newer format.
func Decode[T any](key string, encoded []byte) (value T, err error) {
	var outer envelope[json.RawMessage]
	newest := format
	if evolved, ok := any(value).(Evolved); ok {
		newest = evolved.NewestFormat()
	}
	if err = json.Unmarshal(encoded, &outer); err == nil {
		if outer.Format > newest {
			return value, fmt.Errorf("the state %q has format %d and this Tailrace reads up to %d: run the newer Tailrace that wrote it",
				key, outer.Format, newest)
		}
		err = json.Unmarshal(outer.Value, &value)
	}
	if err != nil {
		return value, fmt.Errorf("reading the state %q: %w", key, err)
	}
	return value, nil
}

// Load reads every value under a prefix, by the rest of its key.
func Load[T any](ctx context.Context, log queue.Queue, prefix string) (map[string]T, error) {
	entries, err := log.State(ctx, prefix)
	if err != nil {
		return nil, err
	}
	values := make(map[string]T, len(entries))
	for key, encoded := range entries {
		if values[strings.TrimPrefix(key, prefix)], err = Decode[T](key, encoded); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Put stores one value. It does not wait for room in the log.
func Put[T any](ctx context.Context, log queue.Queue, key string, value T) error {
	return PutEncoded(ctx, log, key, Encode(value))
}

// PutEncoded is Put for a value that had to be encoded under a lock.
func PutEncoded(ctx context.Context, log queue.Queue, key string, encoded []byte) error {
	var batch queue.Batch
	batch.Put(key, encoded)
	return log.Append(ctx, &batch)
}

// Delete removes values. It does not wait for room in the log.
func Delete(ctx context.Context, log queue.Queue, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	var batch queue.Batch
	for _, key := range keys {
		batch.Delete(key)
	}
	return log.Append(ctx, &batch)
}
