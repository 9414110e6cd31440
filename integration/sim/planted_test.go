//go:build bugs

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlantedBugsAreCaught(t *testing.T) {
	failure := regexp.MustCompile(`make sim SEED=(\d+)\s+((Equal|Forward|Honest) is broken.*|a comparison reports.*)`)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			simulator := buildWith(t, b)
			output, _ := exec.Command(simulator, "-test.run=^TestSimulation$", "-test.failfast", "-seeds=1000").CombinedOutput()
			found := failure.FindStringSubmatch(string(output))
			require.NotNil(t, found, "no seed has caught it:\n%s", output)
			t.Logf("seed %s: %s", found[1], found[2])

			seed, err := strconv.ParseUint(found[1], 10, 64)
			require.NoError(t, err)
			require.NoError(t, simulate(t, seed).Failure, "the seed fails without the bug too")

			output, err = exec.Command(simulator, "-test.run=^TestSimulation$", "-seed="+found[1]).CombinedOutput()
			require.Error(t, err, "the seed does not replay the failure")
			replayed := regexp.MustCompile(`failed in run \d+`).Find(output)
			require.NotNil(t, replayed, "%s", output)
			t.Logf("the replay %s", replayed)
		})
	}
}

// buildWith compiles this package's tests with a bug in the product. An overlay leaves the checkout as it is.
func buildWith(t *testing.T, b bug) (binary string) {
	dir := t.TempDir()
	planted, overlay, binary := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "sim.test")
	path, text := b.plant(t)
	require.NoError(t, os.WriteFile(planted, []byte(text), 0o600))
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: planted}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	output, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay", overlay, "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
