package servers

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// BackUp copies the files of a running engine that was started with KeepsFiles, as a snapshot of its disk would.
// restore kills the engine, puts the copy in the place of its files, and starts it again.
func (s *SearchServer) BackUp(t testing.TB) (restore func()) {
	t.Helper()
	backup := s.box.path("backup")
	s.Do(t, http.MethodPost, "/_flush", "")
	must(t, run(exec.Command("cp", "-pR", s.box.data, backup)))
	return func() {
		t.Helper()
		signal := syscall.SIGKILL
		if s.docker != "" { // the helper has to live to remove its container
			signal = syscall.SIGTERM
		}
		s.restartAfter(t, signal, func() {
			must(t, run(exec.Command("sh", "-c", `rm -r "$1"/* && cp -pR "$0"/. "$1"`, backup, s.box.data)))
		})
	}
}

// bindFiles gives the arguments that make a container of Elasticsearch keep its files on this machine, where this
// process may copy them. Its image runs under any user but root, in the group 0.
func (s *SearchServer) bindFiles() ([]string, error) {
	args := []string{"-bind", s.box.data + ":/usr/share/elasticsearch/data"}
	if os.Geteuid() != 0 {
		args = append(args, "-user", fmt.Sprint(os.Geteuid(), ":0"))
	}
	if err := os.Mkdir(s.box.data, 0o755); err != nil {
		return nil, err
	}
	return args, os.Chmod(s.box.data, 0o777)
}
