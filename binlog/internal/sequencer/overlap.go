package sequencer

import (
	"context"

	"tailrace/queue"
)

// An append to Kafka is a transaction, which takes milliseconds however small it is. So the stream does not wait for it,
// and fills the next batch meanwhile. That batch leaves as soon as the append returns. A lone change still leaves at
// once, and batches grow with the backlog. There are at most two batches, and they are appended one after the other.

// fullOverlappedBytes takes the place of fullBatchBytes when appends overlap with reading.
const fullOverlappedBytes = 3 << 20

// A backgroundAppend is a batch that is being appended without the append lock.
type backgroundAppend struct {
	batch queue.Batch // stays here if the append fails
	done  chan struct{}
}

func (b *backgroundAppend) running() bool {
	select {
	case <-b.done:
		return false
	default:
		return b.done != nil
	}
}

// LockForStream is Lock without the wait for what has been submitted. The holder ends its work with Submit.
func (s *Sequencer) LockForStream(ctx context.Context) (*Tx, error) {
	if err := s.lock.Take(ctx); err != nil {
		return nil, err
	}
	s.tx.queued = false // the holder may fail in the middle of an event, and that must not be appended behind its back
	s.tx.readClock()
	return &s.tx, nil
}

// Submit is Flush, except that it may return before the batch is appended. If that append fails, the next call of
// Submit, Flush or Save tries it again. The caller must call AwaitSubmitted before it ends.
func (tx *Tx) Submit(ctx context.Context) error {
	s, background := tx.sequencer, &tx.background
	if !s.overlap {
		return tx.Flush(ctx)
	}
	if tx.queued = background.running() && !tx.Full(); tx.queued {
		return nil
	}
	if err := tx.finishBackground(ctx); err != nil {
		return err
	}
	if tx.batch.Empty() {
		return tx.Flush(ctx)
	}
	tx.putPosition()
	tx.batch, background.batch = background.batch, tx.batch
	tx.noteSaved()
	done, reached := make(chan struct{}), tx.reached()
	background.done = done
	s.submitted.Go(func() {
		err := s.append(ctx, &background.batch)
		if err == nil {
			s.announce(reached)
		}
		close(done)
		if err == nil {
			s.submitQueued(ctx)
		}
	})
	return nil
}

// submitQueued sends off what the stream has added during an append, since the stream may by now be waiting for MySQL.
func (s *Sequencer) submitQueued(ctx context.Context) {
	if s.lock.Take(ctx) != nil {
		return
	}
	defer s.tx.Unlock()
	if s.tx.queued {
		_ = s.tx.Submit(ctx) // the batch stays, and the stream's next call reports the failure
	}
}

// finishBackground waits for the append that is under way, and repeats it if it has failed.
func (tx *Tx) finishBackground(ctx context.Context) error {
	background := &tx.background
	if background.running() {
		select {
		case <-background.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if background.batch.Empty() {
		return nil
	}
	return tx.sequencer.append(ctx, &background.batch)
}

// AwaitSubmitted returns once no append runs in the background. Only the caller of Submit may call it.
func (s *Sequencer) AwaitSubmitted() { s.submitted.Wait() }
