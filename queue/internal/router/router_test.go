package router

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/queue/internal/record"
)

var (
	errCrash = errors.New("the process crashes here")
	toRemote = Destination{Brokers: []string{"remote:9092"}}
)

// A rig is a source with the topics "moves" and "stays", each read by a group of its own name.
type rig struct {
	t               *testing.T
	primary, remote *fakeBackend
	router          *Router
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, primary: newFakeBackend(""), remote: newFakeBackend("remote")}
	for _, topic := range []string{"moves", "stays"} {
		require.NoError(t, r.primary.EnsureGroup(t.Context(), topic, topic))
	}
	r.start()
	t.Cleanup(func() { r.router.Close() })
	return r
}

func (r *rig) start() {
	r.router = New(r.primary, Options{
		Source:  true,
		Name:    func(Destination) (string, error) { return "name", nil },
		Connect: func(context.Context, Destination) (Cluster, error) { return r.remote, nil },
	})
	require.NoError(r.t, r.router.Recover(r.t.Context()))
}

// send appends the number after the stored position to both topics, and stores it as the position.
func (r *rig) send() error {
	var batch record.Batch
	next := []byte(strconv.Itoa(r.position() + 1))
	for _, topic := range []string{"moves", "stays"} {
		batch.Add(&record.Route{Topic: topic}, 0, nil, next)
	}
	batch.Change(record.KindPut, "position", next)
	return r.router.Append(r.t.Context(), &batch)
}

func (r *rig) position() int {
	state, err := r.router.State(r.t.Context(), "position")
	require.NoError(r.t, err)
	position, _ := strconv.Atoi(string(state["position"])) // zero at first
	return position
}

func (r *rig) consume(topic string) []string {
	backend, _ := r.router.Table().ReadsFrom(topic)
	if backend == r.remote {
		return r.remote.consume(topic)
	}
	return r.primary.consume(topic)
}

// move sends before, during and after a move, and returns what the moving topic's group has consumed.
func (r *rig) move(to Destination) (consumed []string, err error) {
	for move := (Move{}); !move.Done && err == nil; {
		if err = r.send(); err == nil {
			move, err = r.router.Move(r.t.Context(), "moves", to)
		}
		if err == nil {
			err = r.send()
		}
		if err == nil {
			consumed = append(consumed, r.consume("moves")...)
			err = r.router.maintain(r.t.Context(), nil)
		}
	}
	return consumed, err
}

func TestACrashAtAnyStepLosesAndRepeatsNothing(t *testing.T) {
	for crashAt, crashed := 0, true; crashed; crashAt++ {
		r, steps := newRig(t), 0
		r.router.AfterEachStep(func() error {
			if steps++; steps > crashAt {
				return errCrash
			}
			return nil
		})
		crashed = false
		var consumed []string
		for _, to := range []Destination{toRemote, {}} {
			some, err := r.move(to)
			consumed = append(consumed, some...)
			if err != nil {
				require.ErrorContains(t, err, errCrash.Error())
				crashed = true
				r.router.Close()
				r.start()
				some, err = r.move(to)
				require.NoError(t, err)
				consumed = append(consumed, some...)
			}
		}
		var want []string
		for n := range r.position() {
			want = append(want, strconv.Itoa(n+1))
		}
		require.Equal(t, want, consumed, "after a crash at step %d", crashAt)
		require.Equal(t, want, r.consume("stays"))
		progress, err := r.router.Offsets(t.Context(), "moves", "moves")
		require.NoError(t, err)
		require.EqualValues(t, len(want), progress[0].Finished, "offsets go on across moves")
		require.True(t, crashed || crashAt > 10, "two moves have more steps than %d", crashAt)
	}
}

func TestAPartThatWouldBeRefusedStoresNothing(t *testing.T) {
	r := newRig(t)
	_, err := r.move(toRemote)
	require.NoError(t, err)
	before := r.position()
	r.remote.refusal = record.ErrTooLarge
	assert.ErrorIs(t, r.send(), record.ErrTooLarge)
	assert.Equal(t, before, r.position())
	assert.NoError(t, r.router.Err())
}

func TestMoveRefusesAClusterOfAnotherPipeline(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.remote.EnsureGroup(t.Context(), "theirs", "theirs"))
	_, err := r.router.Move(t.Context(), "moves", toRemote)
	assert.ErrorContains(t, err, "belongs to another pipeline")
	assert.False(t, r.router.Table().IsRemote("moves"))
}

type idleConsumer struct{}

func (idleConsumer) Commit(context.Context) error { return nil }
func (idleConsumer) Close(context.Context) error  { return nil }

func TestAConsumerFollowsOnlyOnceTheOldBrokerIsFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, started := newRig(t), make(chan Backend, 2)
		_, err := r.router.Subscribe(t.Context(), Subscription{Group: "moves", Topic: "moves",
			Start: func(_ context.Context, backend Backend, _ func(error)) (Consumer, error) {
				started <- backend
				return idleConsumer{}, nil
			}})
		require.NoError(t, err)
		assert.Same(t, r.primary, <-started)
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		running.Go(func() { assert.NoError(t, r.router.Run(ctx, nil)) })

		require.NoError(t, r.send())
		move, err := r.router.Move(ctx, "moves", toRemote)
		require.NoError(t, err)
		assert.Equal(t, Move{Topic: "moves", Remaining: 1}, move)
		time.Sleep(time.Minute)
		assert.Empty(t, started)

		r.consume("moves")
		time.Sleep(time.Second)
		require.Len(t, started, 1)
		assert.Same(t, r.remote, <-started)
	})
}

func TestInheritWaitsUntilEveryTopicHasMoved(t *testing.T) {
	r := newRig(t)
	_, err := r.move(toRemote)
	require.NoError(t, err)
	inherited, err := Inherit(t.Context(), r.primary, r.remote)
	require.NoError(t, err)
	assert.False(t, inherited)

	require.NoError(t, r.router.DeleteGroup(t.Context(), "stays"))
	inherited, err = Inherit(t.Context(), r.primary, r.remote)
	require.NoError(t, err)
	assert.True(t, inherited)
	assert.Equal(t, map[string][]byte{"position": r.primary.state["position"]}, r.remote.state)
}

func TestAFailedRouterMovesNothing(t *testing.T) {
	r := newRig(t)
	_ = r.router.fault.Set(errCrash)
	_, err := r.router.Move(t.Context(), "moves", toRemote)
	require.ErrorIs(t, err, errCrash)
	assert.Empty(t, r.remote.finished, "no group is made at the destination")
	assert.False(t, r.router.Table().IsRemote("moves"))
}
