package verify

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/backfill"
	"tailrace/binlog/internal/jobs"
	"tailrace/binlog/internal/sequencer"
	"tailrace/binlog/internal/sinks"
	"tailrace/binlog/internal/sourcetest"
	"tailrace/internal/change"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

func newVerifier(s *sourcetest.Source) *Verifier {
	reader := backfill.New(backfill.Options{DB: s.DB, Log: s.Log, Sequencer: s.Sequencer, Tables: s.Tables, Progress: s.Progress, Gate: new(pace.Gate)})
	return New(s.DB, s.Sequencer, s.Waiter, reader)
}

func TestMissingAndExtraDocumentsAreReported(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs, s.Index.IDs = []string{"1", "2"}, []string{"2", "8", "9"}
	report, err := newVerifier(s).Verify(t.Context(), s.Sink, change.Verification{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, []int{report.Missing, report.Extra, report.Remaining})
}

// scrollFails is an index whose first search for extra documents fails after it has listed them.
type scrollFails struct {
	*sourcetest.Index
	failed   bool
	compared int
}

func (x *scrollFails) Compare(ctx context.Context, rows []change.Row) ([]change.Difference, error) {
	x.compared += len(rows)
	return x.Index.Compare(ctx, rows)
}

func (x *scrollFails) Older(ctx context.Context, version uint64, visit func([]string) error) error {
	if err := x.Index.Older(ctx, version, visit); err != nil || x.failed {
		return err
	}
	x.failed = true
	return sequencer.ErrInvalidated
}

func TestAnInterruptedComparisonGoesOnWhereItStopped(t *testing.T) {
	s := sourcetest.New(t)
	s.DB.IDs, s.Index.IDs = []string{"1", "2"}, []string{"1", "2", "9"}
	index := &scrollFails{Index: s.Index}
	s.Sink.Index = index
	v, run := newVerifier(s), &jobs.Run{Job: *jobs.Comparison("a test")}

	require.ErrorIs(t, v.Repair(t.Context(), s.Sink, run), sequencer.ErrInvalidated)
	require.NoError(t, v.Repair(t.Context(), s.Sink, run))
	assert.Equal(t, 2, index.compared)
	assert.Equal(t, []string{"delete 9"}, s.Records(t))
}

// setsTenantAside is an index that has a tenant set aside as soon as a comparison reaches it.
type setsTenantAside struct {
	*sourcetest.Index
	sink   *sinks.Sink
	tenant schema.Name
}

func (x *setsTenantAside) Compare(ctx context.Context, rows []change.Row) ([]change.Difference, error) {
	if err := x.sink.SetWaiting(ctx, []change.WaitingTenant{{Root: x.tenant, Reason: "it lacks a column"}}, nil); err != nil {
		return nil, err
	}
	return x.Index.Compare(ctx, rows)
}

func TestATenantThatIsSetAsideDuringAComparisonIsNoDifference(t *testing.T) {
	keys := []string{"orders_1:9", "orders_2:9"}
	for name, request := range map[string]change.Verification{"verify": {}, "spot check": {Sample: &change.Sample{Keys: keys}}} {
		t.Run(name, func(t *testing.T) {
			s := sourcetest.New(t)
			s.Topic.Spec.Inputs[0].Table.Table, s.Index.IDs = "orders_*", keys
			s.Sink.Index = &setsTenantAside{s.Index, s.Sink, schema.Name{Database: s.Table.Name.Database, Table: "orders_1"}}
			report, err := newVerifier(s).Verify(t.Context(), s.Sink, request)
			require.NoError(t, err)
			var proven []string
			for _, d := range report.Examples {
				if !d.InFlight {
					proven = append(proven, d.Key)
				}
			}
			assert.Equal(t, []string{"orders_2:9"}, proven)
		})
	}
}
