package sourcetest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/progress"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/tables"
	"tailrace/binlog/internal/visibility"
	"tailrace/binlog/internal/wire"
	"tailrace/internal/change"
	"tailrace/internal/schema"
	"tailrace/internal/stored"
	"tailrace/queue"
)

// A Source has one topic, of the table Products, and one sink without jobs. Its stream stands at Head.
type Source struct {
	DB        *Server
	Log       queue.Queue
	Progress  *progress.Tracker
	Sinks     *sinks.Registry
	Sequencer *sequencer.Sequencer
	Tables    *tables.Set
	Waiter    *visibility.Waiter
	Topic     *sequencer.Topic
	Table     *tables.Table
	Sink      *sinks.Sink
	Index     *Index
}

// New makes a Source, which lasts until the test ends.
func New(t *testing.T) *Source {
	t.Helper()
	ctx := t.Context()
	broker, err := queue.Open(queue.Options{Dir: t.TempDir(), MaxDisk: 16 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, broker.Close()) })
	s := &Source{DB: &Server{Definition: Products()}, Log: broker, Progress: new(progress.Tracker), Index: new(Index)}
	spec := change.TopicSpec{Topic: "shop.products", Inputs: []change.Input{{Table: Products().Name, Uses: func(string) bool { return true }}}}

	s.Sinks, err = sinks.Load(ctx, broker, []string{spec.Topic}, s.Progress, zap.NewNop())
	require.NoError(t, err)
	s.Sequencer, err = sequencer.Open(ctx, sequencer.Options{Log: broker, Topics: []change.TopicSpec{spec}, Sinks: s.Sinks, Progress: s.Progress})
	require.NoError(t, err)
	s.Tables, err = tables.Load(ctx, broker, s.Sequencer, s.DB)
	require.NoError(t, err)
	s.Topic, s.Waiter = s.Sequencer.Topic(spec.Topic), &visibility.Waiter{DB: s.DB, Sequencer: s.Sequencer, Progress: s.Progress}
	require.NoError(t, broker.EnsureGroup(ctx, "test", spec.Topic))

	s.Progress.Connected(func(error) {}, Head, true)
	s.Locked(t, func(tx *sequencer.Tx) {
		tx.Connected(wire.Server{ID: Head.Server})
		tx.Cursor.At = Head
		round := s.Tables.BeginRound(tx)
		s.Table, round.Lookups[0].Definition = round.Lookups[0].Table, s.DB.Definition
		_, err := s.Tables.EndRound(ctx, tx, round)
		require.NoError(t, err)
	})

	s.Sink, _, err = s.Sinks.Add("products", spec.Topic, "rule", s.Index, change.Request{})
	require.NoError(t, err)
	require.NoError(t, s.Sink.Amend(ctx, s.Sink.Start(nil), func(state *jobs.State) { state.Finish(0) }))
	return s
}

// Locked calls a function with the append lock held, and appends what it has added.
func (s *Source) Locked(t *testing.T, use func(*sequencer.Tx)) {
	t.Helper()
	tx, err := s.Sequencer.Lock(t.Context())
	require.NoError(t, err)
	defer tx.Unlock()
	use(tx)
	require.NoError(t, tx.Flush(t.Context()))
}

// Records returns all that the topic holds, each as its operation and its key. It can be called once.
func (s *Source) Records(t *testing.T) (records []string) {
	t.Helper()
	var mu sync.Mutex
	consumer, err := s.Log.Subscribe(t.Context(), queue.Subscription{Group: "test", Topic: s.Topic.Name, Listener: func(d queue.Delivery) {
		mu.Lock()
		defer mu.Unlock()
		for _, message := range d.Messages() {
			var record change.Record
			assert.NoError(t, record.Parse(message.Body))
			records = append(records, string(record.Op)+" "+record.RawKey(message.Key))
		}
		d.Done()
	}})
	require.NoError(t, err)
	require.NoError(t, stored.Drain(t.Context(), s.Log, "test", s.Topic.Name))
	require.NoError(t, consumer.Close(t.Context()))
	mu.Lock()
	defer mu.Unlock()
	return records
}

// An Index is a stub of change.Sink that has no backlog and applies nothing. A method that it lacks panics.
type Index struct {
	change.Sink
	// IDs are those of its documents, which are all old and equal to their rows.
	IDs []string
}

func (*Index) Prepare(context.Context, []*schema.Table, []change.Request) (uint64, error) {
	return 0, nil
}

func (*Index) Backlog(context.Context) (int64, error) { return 0, nil }

func (*Index) Expect(context.Context, int64, int) error { return nil }

func (*Index) Drain(context.Context) error { return nil }

func (*Index) MakeSearchable(context.Context) error { return nil }

func (*Index) Publish(context.Context, func(int, int) bool) (int, error) { return 0, nil }

func (x *Index) Count(context.Context) (int, error) { return len(x.IDs), nil }

func (x *Index) Older(_ context.Context, _ uint64, visit func([]string) error) error {
	return visit(slices.Clone(x.IDs))
}

func (x *Index) Compare(_ context.Context, rows []change.Row) (differences []change.Difference, _ error) {
	for _, row := range rows {
		if has := slices.Contains(x.IDs, row.Key); has && row.JSON == nil {
			differences = append(differences, change.Difference{Key: row.Key, ID: row.Key, Kind: change.Extra})
		} else if !has && row.JSON != nil {
			differences = append(differences, change.Difference{Key: row.Key, ID: row.Key, Kind: change.Missing})
		}
	}
	return differences, nil
}
