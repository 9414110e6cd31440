package integration

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestReleasedGoAPIIsKept has apidiff compare each public package with its API in release 51aad2c.
func TestReleasedGoAPIIsKept(t *testing.T) {
	t.Parallel()
	const dir = releaseDir + "api/"
	compared := 0
	err := fs.WalkDir(os.DirFS(dir), ".", func(file string, _ fs.DirEntry, err error) error {
		importPath, isExport := strings.CutSuffix(file, ".export")
		if err != nil || !isExport {
			return err
		}
		var stderr strings.Builder
		apidiff := exec.CommandContext(t.Context(), "go", "tool", "apidiff", "-incompatible", dir+file, importPath)
		apidiff.Stderr = &stderr
		// The exit status is 0 even when it finds changes.
		changes, err := apidiff.Output()
		require.NoError(t, err, "apidiff: %s", &stderr)
		assert.Empty(t, string(changes), "these changes to %s break programs that import it", importPath)
		compared++
		return nil
	})
	require.NoError(t, err)
	require.NotZero(t, compared)
}
