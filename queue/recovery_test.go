package queue_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"tailrace/queue"
	"tailrace/queue/internal/queuetest"
)

// closedDirectory leaves 30,000 unconsumed messages in several segments.
func closedDirectory(t *testing.T) queue.Options {
	options := queue.Options{Dir: t.TempDir(), MaxDisk: 8 * mebibyte, TransientPool: true}
	broker := openReal(t, options)
	kit := queuetest.NewKit(t, broker, "t", 4)
	for n := 0; n < 30_000; n += 1000 {
		kit.SendNumbers(n, n+1000, 100)
	}
	queuetest.Eventually(t, "all is dispatched", func() bool { return kit.Total().Dispatched == 30_000 })
	require.NoError(t, broker.Close())
	require.Greater(t, len(files(t, options, "*.log")), 2)
	return options
}

func files(t *testing.T, options queue.Options, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(options.Dir, pattern))
	require.NoError(t, err)
	return paths
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, change(data), 0o600))
}

func flipAt(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at] ^= 1
		return data
	}
}

func halve(data []byte) []byte { return data[:len(data)/2] }

func TestIndexesAreRebuiltFromTheLog(t *testing.T) {
	options := closedDirectory(t)
	indexes := files(t, options, "*.index")
	before, err := os.ReadFile(indexes[0])
	require.NoError(t, err)
	require.NoError(t, os.Remove(indexes[0]))
	edit(t, indexes[1], flipAt(5000))
	edit(t, indexes[2], halve)

	broker := openReal(t, options)
	after, err := os.ReadFile(indexes[0])
	require.NoError(t, err)
	require.True(t, bytes.Equal(before, after))
	matches, err := broker.Query("t", []byte("key7"), 1000)
	require.NoError(t, err)
	require.Len(t, matches, 300)
	queuetest.RequireOrderPerKey(t, queuetest.NewKit(t, broker, "t", 4).Listen(queue.Subscription{}).Bodies(30_000), 30_000, 100)
}

func TestDamageIsRefusedAtOpen(t *testing.T) {
	remove := func([]byte) []byte { return nil }
	for name, c := range map[string]struct {
		pattern string
		index   int
		change  func([]byte) []byte
		wanted  error
	}{
		"first segment emptied":  {"*.log", 0, remove, queue.ErrDamaged},
		"middle segment emptied": {"*.log", 1, remove, queue.ErrDamaged},
		"last segment emptied":   {"*.log", -1, remove, queue.ErrDamaged},
		"last segment cut":       {"*.log", -1, halve, queue.ErrDamaged},
		"snapshot changed":       {"snapshot", 0, flipAt(20), queue.ErrDamaged},
		"snapshot emptied":       {"snapshot", 0, remove, queue.ErrDamaged},
		"offsets changed":        {"offsets", 0, flipAt(10), queue.ErrDamaged},
		"offsets emptied":        {"offsets", 0, remove, queue.ErrDamaged},
		"newer snapshot":         {"snapshot", 0, func(data []byte) []byte { return append([]byte("TRS\x02"), data[4:]...) }, queue.ErrNewerFormat},
		"newer offsets":          {"offsets", 0, func(data []byte) []byte { return append([]byte("TRO\x02"), data[4:]...) }, queue.ErrNewerFormat},
	} {
		t.Run(name, func(t *testing.T) {
			options := closedDirectory(t)
			paths := files(t, options, c.pattern)
			edit(t, paths[(c.index+len(paths))%len(paths)], c.change)
			for range 2 { // the first refusal neither hides the damage nor keeps the lock
				_, err := queue.Open(options)
				require.ErrorIs(t, err, c.wanted)
			}
		})
	}
}

func TestDamageInTheMiddleOfAReplayIsNotATail(t *testing.T) {
	for _, withMark := range []bool{true, false} {
		options := closedDirectory(t)
		require.NoError(t, os.Remove(filepath.Join(options.Dir, "snapshot")))
		broker := openReal(t, options) // without a snapshot all is replayed
		queuetest.NewKit(t, broker, "t", 4).Send("k", "knows how far the log was flushed")
		require.NoError(t, broker.Close())
		require.NoError(t, os.Remove(filepath.Join(options.Dir, "snapshot")))
		segments := files(t, options, "*.log")
		damaged := segments[len(segments)-1] // only the mark speaks for the last batch
		if !withMark {
			require.NoError(t, os.Remove(filepath.Join(options.Dir, "flushed")))
			damaged = segments[1]
		}
		edit(t, damaged, flipAt(70))
		_, err := queue.Open(options)
		require.ErrorIs(t, err, queue.ErrDamaged)
		require.Equal(t, segments, files(t, options, "*.log"))
	}
}

func TestDamageMetByAReadStopsTheBroker(t *testing.T) {
	options := closedDirectory(t)
	edit(t, files(t, options, "*.log")[1], flipAt(5000))
	broker := openReal(t, options)
	kit := queuetest.NewKit(t, broker, "t", 4)
	in := kit.Listen(queue.Subscription{Listener: func(d queue.Delivery) { d.Done() }})
	queuetest.Await(t, broker.Failed())
	require.ErrorIs(t, broker.Err(), queue.ErrDamaged)
	require.ErrorIs(t, queuetest.Await(t, in.Errors), queue.ErrDamaged)
	require.ErrorIs(t, broker.Append(t.Context(), numberedBatch(0, 1)), queue.ErrDamaged)
}

func TestFileCutUnderItsMappingIsDamageNotACrash(t *testing.T) {
	options := closedDirectory(t)
	broker := openReal(t, options)
	require.NoError(t, os.Truncate(files(t, options, "*.log")[0], 0))
	queuetest.NewKit(t, broker, "t", 4).Listen(queue.Subscription{})
	queuetest.Await(t, broker.Failed())
	require.ErrorIs(t, broker.Err(), queue.ErrDamaged)
}

func TestFailedSyncIsFatal(t *testing.T) {
	m := newMachine(t, queue.Options{SyncFlush: true})
	queuetest.NewKit(t, m.Broker, "t", 1)
	queuetest.Eventually(t, "the topic is flushed", func() bool { return m.Log().Flushed == m.Log().Wrote })
	flushed := m.Log().Flushed
	m.disk.FailSyncs(syscall.EIO)
	require.ErrorIs(t, m.Append(t.Context(), numberedBatch(0, 1)), syscall.EIO)
	m.disk.FailSyncs(nil)
	queuetest.Await(t, m.Failed())
	require.ErrorIs(t, m.Append(t.Context(), numberedBatch(0, 1)), syscall.EIO)
	require.LessOrEqual(t, m.Log().Dispatched, flushed, "nothing unsynced was shown")
	require.ErrorIs(t, m.Close(), syscall.EIO)
}

func TestSecondOpenIsRefused(t *testing.T) {
	options := queue.Options{Dir: filepath.Join(t.TempDir(), "new", "queue"), MaxDisk: mebibyte}
	first := openReal(t, options)
	_, err := queue.Open(options)
	require.ErrorIs(t, err, queue.ErrLocked)
	require.ErrorContains(t, err, "data_dir")
	require.NoError(t, first.Close())
	require.ErrorIs(t, first.EnsureTopic(t.Context(), "t", 0), queue.ErrClosed)
	openReal(t, options)
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, options := range []queue.Options{{}, {Dir: t.TempDir(), MaxDisk: 1000}, {Dir: t.TempDir(), Queues: -1}, {Dir: t.TempDir(), Retention: -1}} {
		_, err := queue.Open(options)
		require.ErrorIs(t, err, queue.ErrInvalid)
	}
	broker := openReal(t, queue.Options{})
	for _, name := range []string{"", "a\x00b", "\xff", strings.Repeat("x", 2000)} {
		require.ErrorIs(t, broker.EnsureTopic(t.Context(), name, 1), queue.ErrInvalid)
	}
	require.ErrorIs(t, broker.EnsureTopic(t.Context(), "t", 1025), queue.ErrInvalid)
	require.ErrorIs(t, broker.EnsureGroup(t.Context(), "g", "t"), queue.ErrNotFound)
	require.ErrorIs(t, broker.Pause("refresh"), queue.ErrInvalid)
}
