package queue_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"tailrace/internal/disk/simdisk"
	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

func TestMain(m *testing.M) {
	if address, mode, isSleeper := strings.Cut(os.Getenv(sleeperVariable), " "); isSleeper {
		runSleeper(address, mode)
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait")) // Kafka ends with this process
}

const mebibyte = 1 << 20

func inEveryMode(t *testing.T, run func(*testing.T, queue.Options)) {
	for _, options := range []queue.Options{{}, {TransientPool: true}, {SyncFlush: true}, {SyncFlush: true, TransientPool: true}} {
		t.Run(fmt.Sprintf("pool=%v,sync=%v", options.TransientPool, options.SyncFlush), func(t *testing.T) { run(t, options) })
	}
}

// openReal opens a broker on the real disk until the test ends.
func openReal(t testing.TB, options queue.Options) *queue.Broker {
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	if options.MaxDisk == 0 {
		options.MaxDisk = 16 * mebibyte
	}
	broker, err := queue.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	return broker
}

// A machine runs one broker after another on a simulated disk, and serves the latest over HTTP.
type machine struct {
	*queue.Broker
	t       *testing.T
	options queue.Options
	disk    *simdisk.Disk
	handler atomic.Pointer[http.Handler]
	cutOff  atomic.Bool // from the network
}

func newMachine(t *testing.T, options queue.Options) *machine {
	if options.MaxDisk == 0 {
		options.MaxDisk = 32 * mebibyte
	}
	m := &machine{t: t, options: options}
	m.boot(simdisk.New(1))
	return m
}

// boot starts a broker on a disk. Nothing that the last one does from now on reaches that disk.
func (m *machine) boot(disk *simdisk.Disk) *queue.Broker {
	broker, err := queue.OpenOn(disk, m.options)
	require.NoError(m.t, err)
	m.t.Cleanup(func() {
		_ = broker.Close()
		queuetest.Eventually(m.t, "all is unmapped", func() bool { return disk.Mappings() == 0 })
		disk.Free()
	})
	last, handler := m.Broker, broker.Handler()
	m.Broker, m.disk = broker, disk
	if m.handler.Store(&handler); last != nil {
		_ = last.Close()
	}
	return broker
}

func (m *machine) kill() *queue.Broker { return m.boot(m.disk.Kill()) }

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.cutOff.Load() {
		panic(http.ErrAbortHandler)
	}
	(*m.handler.Load()).ServeHTTP(w, r)
}

// dial serves a handler, and returns a client of it, until the test ends.
func dial(t testing.TB, handler http.Handler) *queue.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := queue.Dial(server.URL, "", nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestConformance(t *testing.T) {
	inEveryMode(t, func(t *testing.T, options queue.Options) {
		queuetest.Run(t, func(t *testing.T) queuetest.Subject {
			m := newMachine(t, options)
			return queuetest.Subject{Queue: m.Broker, Kill: func() queue.Queue { return m.kill() }}
		})
	})
	t.Run("remote", func(t *testing.T) {
		queuetest.Run(t, func(t *testing.T) queuetest.Subject {
			m := newMachine(t, queue.Options{TransientPool: true})
			first := dial(t, m.Handler())
			return queuetest.Subject{Queue: first, Kill: func() queue.Queue { return dial(t, m.kill().Handler()) }}
		})
	})
}
