package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// containerHelper builds the program that runs one container in the foreground. It is a program of
// its own so that test binaries do not link testcontainers-go and the Docker client.
var containerHelper = sync.OnceValues(func() (string, error) {
	box, err := newSandbox()
	if err != nil {
		return "", err
	}
	program := box.path("container")
	return program, run(exec.Command("go", "build", "-o", program, "tailrace/integration/servers/internal/container"))
})

// dockerFor returns the helper's path if an engine has or can pull the image, and "" for a native server.
func dockerFor(image string) (string, error) {
	only := os.Getenv(EnvDocker) == "only"
	if os.Getenv(EnvDocker) == "off" || !only && !dockerConfigured() {
		return "", nil
	}
	helper, err := containerHelper()
	if err == nil {
		err = run(exec.Command(helper, "-pull", "-image", image))
	}
	switch {
	case err == nil:
		return helper, nil
	case only:
		return "", fmt.Errorf("%s=only needs a Docker engine with the image %s: %w", EnvDocker, image, err)
	}
	return "", nil
}

func dockerConfigured() bool {
	home, _ := os.UserHomeDir()
	return os.Getenv("DOCKER_HOST") != "" ||
		exists("/var/run/docker.sock") ||
		exists(filepath.Join(home, ".docker/run/docker.sock")) ||
		exists(filepath.Join(home, ".docker/desktop/docker.sock")) ||
		exists(filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "docker.sock"))
}

// containerIP reads the address that the helper noted for the server's container.
func (s *MySQLServer) containerIP(t testing.TB) string {
	t.Helper()
	ip, err := os.ReadFile(s.launch.box.path("container-ip"))
	must(t, err)
	return string(ip)
}
