package sim

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	firstSeed   = flag.Uint64("first", 1, "the first seed")
	seedCount   = flag.Uint64("seeds", 1000, "how many seeds to run")
	scriptSeeds = flag.Uint64("script-seeds", 3, "how many seeds to play each script of TestIsolated under")
	oneSeed     = flag.Uint64("seed", 0, "replay this seed alone, and print its timeline")
	trace       = flag.Bool("requests", false, "put every request in the timeline")
	failures    = flag.Int("failures", 1, "how many failures end a worker")
	stride      = flag.Uint64("worker-stride", 0, "set by the test itself, for the processes that it starts")
)

const (
	// replays is how often a seed is run to see it fail. A seed does not decide which of two ready cases a select takes.
	replays = 20
	// hangsAfter is real time. The fake clock stops for good if a goroutine waits for a mutex whose holder sleeps.
	hangsAfter = 2 * time.Minute
)

func simulate(t *testing.T, seed uint64) Result {
	return inBubble(t, func() Result { return Run(seed, *trace) })
}

// inBubble runs a simulation on the fake clock.
func inBubble(t *testing.T, run func() Result) (result Result) {
	watchdog := time.AfterFunc(hangsAfter, func() {
		debug.SetTraceback("all")
		panic("the run hangs; look for a goroutine that waits for a sync.Mutex, or one that spins")
	})
	defer watchdog.Stop()
	synctest.Test(t, func(*testing.T) { result = run() })
	return result
}

func TestSimulation(t *testing.T) {
	switch {
	case *oneSeed != 0:
		replay(t, *oneSeed)
	case *stride != 0:
		work(t)
	default:
		superviseWorkers(t)
	}
}

// useOneThread keeps goroutines that wake at the same instant in the same order from run to run.
func useOneThread() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800)
}

func replay(t *testing.T, seed uint64) {
	useOneThread()
	result, runs := simulate(t, seed), 1
	for ; result.Failure == nil && runs < replays; runs++ {
		result = simulate(t, seed)
	}
	fmt.Print(result.Timeline())
	require.NoError(t, result.Failure, "seed %d failed in run %d", seed, runs)
	t.Logf("seed %d has passed %d times; that is the timeline of its last run", seed, runs)
}

// A message is a line from a worker. It sends one before each run, so that a panic can be traced to its seed.
type message struct {
	Seed    uint64
	Failure string         `json:",omitempty"`
	Counts  map[string]int `json:",omitempty"` // of all its runs, in the last message
}

func work(t *testing.T) {
	useOneThread()
	out, counts, failed := json.NewEncoder(os.Stdout), map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount && failed < *failures; seed += *stride {
		require.NoError(t, out.Encode(message{Seed: seed}))
		result := simulate(t, seed)
		for kind, count := range result.Counts {
			counts[kind] += count
		}
		if result.Failure != nil {
			failed++
			require.NoError(t, out.Encode(message{Seed: seed, Failure: result.Failure.Error()}))
		}
	}
	require.NoError(t, out.Encode(message{Counts: counts}))
}

// superviseWorkers shares the seeds among one process for each core.
func superviseWorkers(t *testing.T) {
	workers := min(uint64(runtime.GOMAXPROCS(0)), *seedCount)
	perWorker := make([]map[string]int, workers)
	var running sync.WaitGroup
	for i := range workers {
		running.Go(func() { perWorker[i] = superviseWorker(t, *firstSeed+i, *seedCount-i, workers) })
	}
	running.Wait()
	counts := map[string]int{}
	for _, each := range perWorker {
		for kind, count := range each {
			counts[kind] += count
		}
	}
	var summary strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&summary, "\n%9d %s", counts[kind], kind)
	}
	t.Logf("%d seeds have run, with these events:%s", counts["scenario"], &summary)
	if t.Failed() || *seedCount < 1000 {
		return
	}
	needed := append(slices.Collect(maps.Keys(faultKinds)), "swap", "truncate", "drop a column", "reply dropped", "write", "lag checked")
	for _, kind := range needed {
		assert.Positive(t, counts[kind], "no run had this: %s", kind)
	}
	assert.GreaterOrEqual(t, counts["wait checked"], int(*seedCount), "every run ends with a check of Equal")
}

func superviseWorker(t *testing.T, first, count, stride uint64) (counts map[string]int) {
	number := func(n uint64) string { return strconv.FormatUint(n, 10) }
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSimulation$",
		"-first="+number(first), "-seeds="+number(count), "-worker-stride="+number(stride), fmt.Sprint("-failures=", *failures))
	var other bytes.Buffer
	worker.Stderr = &other
	out, err := worker.StdoutPipe()
	if !assert.NoError(t, cmp.Or(err, worker.Start())) {
		return nil
	}
	var last message
	var text string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var m message
		if json.Unmarshal(lines.Bytes(), &m) != nil {
			text += lines.Text() + "\n"
			continue
		}
		last = m
		if m.Failure != "" {
			t.Errorf("make sim SEED=%d\n%s", m.Seed, m.Failure)
		}
	}
	if err := worker.Wait(); err != nil {
		t.Errorf("make sim SEED=%d\nthe worker has crashed (%v):\n%s%s", last.Seed, err, text, &other)
	}
	return last.Counts
}
