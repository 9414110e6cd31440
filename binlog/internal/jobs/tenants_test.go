package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

func ordersOf(database string) schema.Name { return schema.Name{Database: database, Table: "orders"} }

func TestATenantThatStopsWaitingIsCopiedOnce(t *testing.T) {
	waiting := []change.WaitingTenant{{Root: ordersOf("a")}, {Root: ordersOf("b")}}
	s := State{Waiting: waiting, Pending: &Job{Tables: InDatabase("a")}}
	run := s.Start()
	require.True(t, s.SetWaiting(nil, time.Now()))
	s.LeaveOut(run)
	assert.Empty(t, run.Aside)
	assert.Equal(t, []schema.Name{ordersOf("b")}, s.Pending.Tables)

	// A run that has begun without a tenant must not sweep it later, and does not stand in for its copy.
	s = State{Waiting: waiting, Pending: &Job{All: true}}
	run = s.Start()
	s.LeaveOut(run)
	run.Version = 1
	s.SetWaiting(waiting[1:], time.Now())
	s.LeaveOut(run)
	assert.Equal(t, []schema.Name{ordersOf("a"), ordersOf("b")}, run.Aside)
	assert.Equal(t, []schema.Name{ordersOf("a")}, s.Pending.Tables)
}

func TestAGraceOfOneTenantLetsOtherJobsRun(t *testing.T) {
	var s State
	s.Grace.Drop(ordersOf("a"), time.Now())
	s.Grace.Confine(ordersOf("a"), ordersOf("a"))
	s.Schedule(Job{Tables: []schema.Name{ordersOf("a")}})
	assert.False(t, s.Grace.StopsAll())
	assert.Nil(t, s.StartBesideGrace())

	s.Schedule(Job{All: true})
	run := s.StartBesideGrace()
	s.LeaveOut(run)
	selected := run.Selection(&change.TopicSpec{Inputs: []change.Input{{Table: ordersOf("*")}}})
	assert.Equal(t, []string{"b:1", "foreign"}, selected.Keep([]string{"a:1", "b:1", "foreign"}))
	assert.Equal(t, []schema.Name{ordersOf("a")}, s.Pending.Tables)

	s.Grace.Confine(ordersOf("a"), schema.Name{})
	assert.True(t, s.Grace.StopsAll())
}
