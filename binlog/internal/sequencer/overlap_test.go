package sequencer

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/queue"
)

// A slowLog ends each append when the test says how.
type slowLog struct {
	queue.Queue
	begun    []int // the number of records in each append
	outcomes chan error
}

func (l *slowLog) Append(_ context.Context, batch *queue.Batch) error {
	l.begun = append(l.begun, batch.Len())
	return <-l.outcomes
}

func (l *slowLog) end(outcome error) {
	l.outcomes <- outcome
	synctest.Wait()
}

func newOverlapping() (*Sequencer, *slowLog) {
	log := &slowLog{outcomes: make(chan error)}
	s := &Sequencer{log: log, progress: new(progress.Tracker), overlap: true, lock: make(pace.Slots, 1)}
	s.tx.sequencer = s
	s.progress.Connected(func(error) {}, wire.Position{Server: "s"}, true)
	return s, log
}

// submit handles one event, which ends one byte further on in the binlog.
func submit(t *testing.T, s *Sequencer, rowBytes int) {
	go func() {
		tx, err := s.LockForStream(t.Context())
		if err == nil {
			defer tx.Unlock()
			tx.add(new(Topic), &queue.Route{Topic: "t"}, []byte("key"), &change.Record{Op: change.Insert, Row: make([]byte, rowBytes)})
			tx.Cursor.At = wire.Position{Server: "s", File: "binlog.000001", Offset: tx.Cursor.At.Offset + 1}
			err = tx.Submit(t.Context())
		}
		if err != nil {
			t.Error(err)
		}
	}()
	synctest.Wait()
}

func TestChangesDuringAnAppendShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := newOverlapping()
		for range 4 {
			submit(t, s, 10)
		}
		require.Equal(t, []int{1}, log.begun, "a lone change leaves at once")
		require.Zero(t, s.progress.Position().Offset)

		log.end(nil)
		require.Equal(t, []int{1, 3}, log.begun, "the rest leaves without a further event")
		require.EqualValues(t, 1, s.progress.Position().Offset, "only what is appended counts as read")
		log.end(nil)
		require.EqualValues(t, 4, s.progress.Position().Offset)
		s.AwaitSubmitted()
	})
}

func TestAFullBatchStopsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := newOverlapping()
		for range 3 {
			submit(t, s, fullOverlappedBytes)
		}
		for range 3 {
			log.end(nil)
		}
		require.Equal(t, []int{1, 1, 1}, log.begun)
	})
}

func TestAFailedAppendIsRepeatedBeforeAnythingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, log := newOverlapping()
		for range 3 {
			submit(t, s, 10)
		}
		log.end(errors.New("refused"))
		require.Zero(t, s.progress.Position().Offset)

		var empty bool
		go func() {
			if tx, err := s.Lock(t.Context()); err == nil {
				empty = tx.Empty()
				tx.Unlock()
			}
		}()
		log.end(nil)
		log.end(nil)
		require.Equal(t, []int{1, 1, 2}, log.begun)
		require.True(t, empty, "another holder of the lock finds all appended")
		require.EqualValues(t, 3, s.progress.Position().Offset)
	})
}
