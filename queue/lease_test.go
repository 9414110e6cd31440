package queue_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

const sleeperVariable = "QUEUE_TEST_SLEEPER"

// runSleeper is the process that is frozen. It takes one delivery, and when its input ends says what it then finds.
func runSleeper(address, mode string) {
	client, _ := queue.Dial(address, "", nil)
	first := make(chan queue.Delivery, 1)
	consumer, err := client.Subscribe(context.Background(), queue.Subscription{
		Group: "t-group", Topic: "t", Name: "a", Mode: mode, Lease: 2 * time.Second, Listener: func(d queue.Delivery) { first <- d },
	})
	if err != nil {
		panic(err)
	}
	d := <-first
	fmt.Println("holding")
	_, _ = io.ReadAll(os.Stdin)
	held := d.Held()
	d.Done()
	fmt.Println(held, consumer.Commit(context.Background()))
}

func TestFrozenProcessLosesItsMessagesAndKnows(t *testing.T) {
	for _, mode := range []string{"push", "pop"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, queue.Options{})
			kit := queuetest.NewKit(t, m.Broker, "t", 1)
			kit.Send("k", "contested")
			server := httptest.NewServer(m)
			t.Cleanup(server.Close)

			sleeper := exec.CommandContext(t.Context(), os.Args[0])
			sleeper.Env = append(os.Environ(), sleeperVariable+"="+server.URL+" "+mode)
			input, _ := sleeper.StdinPipe()
			output, _ := sleeper.StdoutPipe()
			require.NoError(t, sleeper.Start())
			lines := bufio.NewScanner(output)
			require.True(t, lines.Scan())
			require.NoError(t, sleeper.Process.Signal(syscall.SIGSTOP))

			require.Equal(t, []string{"contested"}, queuetest.Bodies(kit.Listen(queue.Subscription{Name: "b", Mode: mode}).Next()))
			m.cutOff.Store(true) // it has to know by its own clock
			require.NoError(t, input.Close())
			require.NoError(t, sleeper.Process.Signal(syscall.SIGCONT))
			require.True(t, lines.Scan())
			require.True(t, strings.HasPrefix(lines.Text(), "false "+queue.ErrLeaseLost.Error()), lines.Text())
			require.NoError(t, sleeper.Wait())
			require.Zero(t, kit.Total().Finished)
		})
	}
}

func TestLeaseIsRenewedForAsLongAsTheConsumerLives(t *testing.T) {
	t.Parallel()
	kit := queuetest.NewKit(t, dial(t, newMachine(t, queue.Options{})), "t", 1)
	in := kit.Listen(queue.Subscription{Mode: "pop", Lease: 3 * time.Second})
	kit.Send("k", "slow")
	held := in.Next()
	time.Sleep(4 * time.Second)
	require.True(t, held.Held())
	require.Empty(t, in.Deliveries)
}

func TestRestartedBrokerHonoursLeasesAndRevivesWhatWasNotAcknowledged(t *testing.T) {
	for _, mode := range []string{"push", "pop"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, queue.Options{})
			kit := queuetest.NewKit(t, dial(t, m), "t", 1)
			kit.Send("a", "unacknowledged", "b", "acknowledged")
			in := kit.Listen(queue.Subscription{Name: "a", Mode: mode, Lease: time.Minute})
			held := in.Next()
			held.Finish(1)
			require.NoError(t, in.Commit(t.Context()))

			m.cutOff.Store(true)
			m.kill()
			other := queuetest.NewKit(t, m.kill(), "t", 1).Listen(queue.Subscription{Name: "b", Mode: mode})
			other.Quiet()
			require.True(t, held.Held())
			require.NoError(t, other.Stop())

			m.cutOff.Store(false) // the consumer joins again, which ends its old lease early
			require.Equal(t, []string{"unacknowledged"}, in.Bodies(1))
			require.False(t, held.Held())
			kit.AwaitFinished()
		})
	}
}

func TestLostRepliesLoseNothingAndKeepOrder(t *testing.T) {
	m := newMachine(t, queue.Options{})
	var requests atomic.Int32
	kit := queuetest.NewKit(t, dial(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/members/") && r.Method == http.MethodPost && requests.Add(1)%5 == 1 {
			m.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		m.ServeHTTP(w, r)
	})), "t", 2)
	in := kit.Listen(queue.Subscription{})
	var bodies []string
	for n := 0; n < 600; n += 50 {
		kit.SendNumbers(n, n+50, 9)
		bodies = append(bodies, in.Bodies(50)...)
		require.NoError(t, in.Commit(t.Context()))
	}
	queuetest.RequireOrderPerKey(t, bodies, 600, 9)
	kit.AwaitFinished()
}
