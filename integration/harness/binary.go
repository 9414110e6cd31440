// Package harness runs the built tailrace binary as a user would, against real servers.
package harness

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The variables that change how the tests run.
const (
	// EnvBinary is the path of a tailrace binary to test in place of a new build.
	EnvBinary = "TAILRACE_TEST_BINARY"
	// EnvRace, when set, builds the binary with the race detector.
	EnvRace = "TAILRACE_TEST_RACE"
	// EnvLarge, when set, gives the tests of size their full size.
	EnvLarge = "TAILRACE_TEST_LARGE"
	// EnvSeed repeats the random choices of an earlier run.
	EnvSeed = "TAILRACE_TEST_SEED"
	// EnvSteady, when set, takes each test's seed from its name, so that a failure points at the change under test.
	EnvSteady = "TAILRACE_TEST_STEADY"
)

// Patience is how long a test waits for something that must happen. It is no measure of speed.
var Patience = Size(5*time.Minute, 30*time.Minute)

var buildDir string

// Main is the TestMain of a package that uses the harness. It removes the binary afterwards.
func Main(m *testing.M) {
	// These tests mostly wait, so more of them than cores may run at once. A -parallel flag still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.NumCPU())))
	// The proxies and the oracle make much garbage and keep little. This does not affect the binary under test.
	debug.SetGCPercent(400)
	var err error
	if buildDir, err = os.MkdirTemp("", "tailrace-binary-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if given := os.Getenv(EnvBinary); given != "" {
		return filepath.Abs(given)
	}
	if buildDir == "" {
		return "", fmt.Errorf("call harness.Main from TestMain, or set %s", EnvBinary)
	}
	binary := filepath.Join(buildDir, "tailrace")
	// -w leaves out the debugger's tables, which are slow to link. Stack traces do not need them.
	output, err := exec.Command("go", "build", "-race="+strconv.FormatBool(Racing()), "-ldflags=-w", "-o", binary, "tailrace/cmd/tailrace").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build tailrace: %w\n%s", err, output)
	}
	return binary, nil
})

// Binary returns the path of tailrace, which is built once for all tests of this process.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	Must(t, err)
	return binary
}

// Racing reports whether the binary has the race detector, which multiplies its memory.
func Racing() bool { return os.Getenv(EnvRace) != "" }

// Size chooses between a test's everyday size and its full one.
func Size[T any](small, large T) T {
	if os.Getenv(EnvLarge) != "" {
		return large
	}
	return small
}

// Random returns a generator, and logs the seed that repeats it.
func Random(t testing.TB) *rand.Rand {
	t.Helper()
	seed := rand.Uint64()
	if os.Getenv(EnvSteady) != "" {
		seed = uint64(crc32.ChecksumIEEE([]byte(t.Name())))
	}
	if given := os.Getenv(EnvSeed); given != "" {
		var err error
		seed, err = strconv.ParseUint(given, 10, 64)
		Must(t, err)
	}
	t.Logf("%s=%d", EnvSeed, seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Mentions fails the test unless text holds each of the words, in any case. A word may list
// alternatives, as in "alias|index".
func Mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	lower := strings.ToLower(text)
	for _, word := range words {
		found := false
		for alternative := range strings.SplitSeq(strings.ToLower(word), "|") {
			found = found || strings.Contains(lower, alternative)
		}
		if !found {
			t.Errorf("%q is not in:\n%s", word, lastLines(text, 15))
		}
	}
}

func lastLines(text string, count int) string {
	const widest = 500
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-count):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), widest)]
	}
	return strings.Join(lines, "\n")
}
