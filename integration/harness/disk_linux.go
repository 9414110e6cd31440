package harness

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// SmallDisk gives the path of an empty file system of that size, which lasts as long as the test.
// It is mounted in a user namespace, and so needs no root.
func SmallDisk(t testing.TB, bytes int) string {
	t.Helper()
	dir := t.TempDir()
	holder := Launch(t, t.TempDir(), nil, "unshare", "--user", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size="$1" tmpfs "$0" && echo mounted && exec sleep infinity`, dir, fmt.Sprint(bytes))
	for ; !strings.Contains(holder.Log(), "mounted\n"); time.Sleep(10 * time.Millisecond) {
		if !holder.Running() {
			t.Fatalf("mount a small file system: %s", holder.Log())
		}
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), dir)
}
