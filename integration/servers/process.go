package servers

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = time.Minute
)

// reaperScript remembers the last process group that it was told. Its input ends when its parent
// closes it or dies, however that happens; it then ends the group and removes the folder.
// SIGTERM comes first, so that a container's helper can remove the container.
const reaperScript = `while read -r line; do group=$line; done
if [ -n "$group" ] && kill -s TERM -- "-$group"; then
	seconds=0
	while [ $((seconds += 1)) -le 40 ] && kill -s 0 -- "-$group"; do sleep 1; done
	[ $seconds -le 40 ] || kill -s KILL -- "-$group"
fi
rm -rf "$@"`

// A sandbox is a server's scratch folder and its process, neither of which outlives this program.
type sandbox struct {
	dir      string
	data     string // for a native server's files; in memory where there is room
	reaper   *exec.Cmd
	lifeline io.WriteCloser
	server   *exec.Cmd
	exited   chan struct{}
}

// openSandboxes keeps lifelines from the garbage collector, which would close them.
var openSandboxes sync.Map

func newSandbox() (*sandbox, error) {
	dir, err := os.MkdirTemp("", "tailrace-")
	if err != nil {
		return nil, err
	}
	box := &sandbox{dir: dir, data: filepath.Join(dir, "data")}
	if hasRoomInMemory() {
		box.data = filepath.Join(memoryDir, filepath.Base(dir))
	}
	box.reaper = exec.Command("sh", "-c", reaperScript, "sh", dir, box.data)
	box.reaper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if box.lifeline, err = box.reaper.StdinPipe(); err != nil {
		return nil, err
	}
	openSandboxes.Store(box, true)
	return box, errors.Join(os.Chmod(dir, 0o755), box.reaper.Start())
}

const memoryDir = "/dev/shm"

// hasRoomInMemory reports whether servers can be spared the disk, whose syncs are most of the time that it takes to
// create an index. The tests at full size need more than memory holds.
func hasRoomInMemory() bool {
	var space syscall.Statfs_t
	return os.Getenv("TAILRACE_TEST_LARGE") == "" && syscall.Statfs(memoryDir, &space) == nil && float64(space.Bavail)*float64(space.Bsize) > 8<<30
}

func (b *sandbox) path(name string) string { return filepath.Join(b.dir, name) }

// start runs cmd and returns once ready succeeds.
func (b *sandbox) start(cmd *exec.Cmd, ready func() error) error {
	log, err := os.OpenFile(b.path("server.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, b.dir
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(b.lifeline, cmd.Process.Pid)
	exited := make(chan struct{})
	b.server, b.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	if err := awaitReady(ready, exited); err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, tail(output))
	}
	return nil
}

func awaitReady(ready func() error, exited <-chan struct{}) error {
	deadline := time.After(startTimeout)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return errors.New("it exited")
		case <-deadline:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// stop signals the server's process group and waits for the server to exit.
func (b *sandbox) stop(signal syscall.Signal) {
	if b.server == nil {
		return
	}
	group := -b.server.Process.Pid
	_ = syscall.Kill(group, signal)
	select {
	case <-b.exited:
	case <-time.After(stopTimeout):
		_ = syscall.Kill(group, syscall.SIGKILL)
		<-b.exited
	}
	b.server = nil
	_, _ = fmt.Fprintln(b.lifeline)
}

// close ends the server and removes its folder. A container's helper needs time to remove it.
func (b *sandbox) close(inContainer bool) {
	if inContainer {
		b.stop(syscall.SIGTERM)
	}
	b.stop(syscall.SIGKILL)
	_ = b.lifeline.Close()
	_ = b.reaper.Wait()
	openSandboxes.Delete(b)
}
