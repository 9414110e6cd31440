package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/integration/servers"
	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

var errStruck = errors.New("the process is struck down here")

// A mover is a source on the embedded broker with two topics. Each batch has the next numbers for both, and their count.
type mover struct {
	*machine
	router *queue.Router
	stop   func()
	steps  atomic.Int64 // until it is struck down

	mu   sync.Mutex
	seen map[string][]string // by topic: each number when it first came
}

const moverKeys = 5

func (m *mover) start() {
	t := m.t
	m.router = queue.NewRouter(m.Broker, queue.RouterOptions{Source: true, Reach: func(to queue.Destination) (queue.KafkaOptions, error) {
		return queue.KafkaOptions{Brokers: to.Brokers, Name: to.Name}, nil
	}})
	require.NoError(t, m.router.Recover(t.Context()))
	m.router.Between(func() error {
		if m.steps.Add(-1) < 0 {
			return errStruck
		}
		return nil
	})
	var consumers []queue.Consumer
	for _, topic := range []string{"moves", "stays"} {
		kit := queuetest.NewKit(t, m.router, topic, 2)
		consumers = append(consumers, kit.Listen(queue.Subscription{Listener: func(d queue.Delivery) { m.receive(topic, d) }}))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = m.router.Run(ctx, nil) })
	m.stop = func() {
		cancel()
		running.Wait()
		for _, consumer := range consumers {
			_ = consumer.Close(t.Context())
		}
		_ = m.router.Close()
	}
}

// receive lets a message come again, which a crash allows.
func (m *mover) receive(topic string, d queue.Delivery) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, body := range queuetest.Bodies(d) {
		if !slices.Contains(m.seen[topic], body) {
			m.seen[topic] = append(m.seen[topic], body)
		}
	}
	d.Done()
}

// send goes on from the stored position, as a source does.
func (m *mover) send() (end int, err error) {
	state, err := m.router.State(m.t.Context(), "position")
	first, _ := strconv.Atoi(string(state["position"]))
	var batch queue.Batch
	for _, route := range []*queue.Route{{Topic: "moves"}, {Topic: "stays"}} {
		for end = first; end < first+2*moverKeys; end++ {
			batch.Add(route, fmt.Append(nil, "key", end%moverKeys), fmt.Append(nil, end))
		}
	}
	batch.Put("position", fmt.Append(nil, end))
	return end, errors.Join(err, m.router.Append(m.t.Context(), &batch), m.router.Commit(m.t.Context()))
}

// move sends before, during and after a move. It fails only if the mover is struck down.
func (m *mover) move(to queue.Destination) (end int, err error) {
	for move := (queue.Move{}); !move.Done; time.Sleep(120 * time.Millisecond) {
		if _, err = m.send(); err == nil {
			move, err = m.router.Move(m.t.Context(), "moves", to)
		}
		if m.steps.Load() < 0 {
			return 0, errStruck
		}
		require.NoError(m.t, err)
	}
	return m.send()
}

func TestMoveSurvivesACrashAtEveryStep(t *testing.T) {
	t.Parallel()
	m := &mover{machine: newMachine(t, queue.Options{TransientPool: true}), seen: map[string][]string{}}
	inKafka := queue.Destination{Brokers: servers.Kafka(t).Brokers, Name: servers.UniqueName("test")}
	m.steps.Store(1 << 30)
	m.start()
	defer func() { m.stop() }()
	var end int
	for strikeAt, struck := int64(0), true; struck; strikeAt++ {
		struck = false
		for _, to := range []queue.Destination{inKafka, {}} {
			m.steps.Store(strikeAt)
			_, err := m.move(to)
			if err != nil {
				disk := m.disk.Kill()
				m.stop()
				m.boot(disk)
				m.steps.Store(1 << 30)
				m.start()
				struck = true
			}
			m.steps.Store(1 << 30)
			end, err = m.move(to)
			require.NoError(t, err)
		}
		if !struck {
			require.Greater(t, strikeAt, int64(5), "a move has more steps than that")
			t.Logf("struck at each of %d steps, both ways", strikeAt)
		}
	}
	for _, topic := range []string{"moves", "stays"} {
		kit := queuetest.NewKit(t, m.router, topic, 2)
		kit.AwaitFinished()
		m.mu.Lock()
		queuetest.RequireOrderPerKey(t, m.seen[topic], end, moverKeys)
		m.mu.Unlock()
	}
}

func TestMoveRefusesWhatWouldLoseMessages(t *testing.T) {
	t.Parallel()
	m := &mover{machine: newMachine(t, queue.Options{}), seen: map[string][]string{}}
	m.steps.Store(1 << 30)
	m.start()
	defer m.stop()
	refused := func(options queue.KafkaOptions, words string) {
		_, err := m.router.Move(t.Context(), "moves", queue.Destination{Brokers: options.Brokers, Name: options.Name})
		require.ErrorIs(t, err, queue.ErrInvalid)
		require.ErrorContains(t, err, words)
	}
	taken := newKafkaOptions(t)
	queuetest.NewKit(t, leadKafka(t, taken), "theirs", 1)
	refused(taken, "another pipeline")

	narrow := newKafkaOptions(t)
	_, err := servers.Kafka(t).Admin(t).CreateTopic(t.Context(), 1, 1, nil, narrow.Name+".moves")
	require.NoError(t, err)
	refused(narrow, "has 2 queues, and 1")

	queuetest.NewKit(t, m.router, "moves", 2).Listen(queue.Subscription{Group: "outsider"})
	refused(newKafkaOptions(t), "outsider")
}
