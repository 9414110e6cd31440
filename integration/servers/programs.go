package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Chromium returns the path of a browser that takes Chromium's flags, for chromedp.ExecPath.
func Chromium(t testing.TB) string {
	t.Helper()
	return chromium.path(t)
}

// Prometheus returns the path of the Prometheus server.
func Prometheus(t testing.TB) string {
	t.Helper()
	return prometheus.path(t)
}

// Promtool returns the path of promtool, which tests Prometheus rules.
func Promtool(t testing.TB) string {
	t.Helper()
	return promtool.path(t)
}

// A program is a tool that tests run. The machine's own is used if it has one. Otherwise it is unpacked from Debian's
// packages, and failing that it runs in a container. conda-forge has neither Chromium nor promtool.
type program struct {
	// names are what it may be called on the machine. The first is used in messages.
	names []string
	// folder is where, in the cache, the Debian packages are unpacked, and inPackages is the program's path among them.
	folder, inPackages string
	packages           []string
	image, inImage     string

	once  sync.Once
	found string
	err   error
}

const prometheusImage = "prom/prometheus:v3.5.0"

var (
	chromium = &program{
		names: []string{
			"chromium", "chromium-headless-shell", "google-chrome", "google-chrome-stable", "chromium-browser",
			"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		},
		folder: "chromium", inPackages: "usr/lib/chromium/chromium-headless-shell",
		packages: []string{"chromium-headless-shell", "chromium-common", "fonts-dejavu-core"},
		image:    "chromedp/headless-shell:stable", inImage: "/headless-shell/headless-shell",
	}
	prometheus = &program{
		names:  []string{"prometheus"},
		folder: "prometheus", inPackages: "usr/bin/prometheus", packages: prometheusPackages,
		image: prometheusImage, inImage: "/bin/prometheus",
	}
	promtool = &program{
		names:  []string{"promtool"},
		folder: "prometheus", inPackages: "usr/bin/promtool", packages: prometheusPackages,
		image: prometheusImage, inImage: "/bin/promtool",
	}
	// promtool has a package of its own only after Debian 12.
	prometheusPackages = []string{"prometheus", "promtool"}
)

func (p *program) path(t testing.TB) string {
	t.Helper()
	p.once.Do(func() { p.found, p.err = p.provide() })
	must(t, p.err)
	return p.found
}

func (p *program) provide() (string, error) {
	for _, name := range p.names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	path, debianErr := p.fromDebian()
	if debianErr == nil {
		return path, nil
	}
	path, dockerErr := containerProgram(p.image, p.inImage)
	if dockerErr == nil {
		return path, nil
	}
	return "", fmt.Errorf("this test needs %[1]s, which is not on PATH and could not be installed. To fix it: put %[1]s on PATH, or start Docker\n"+
		"from Debian's packages: %[2]w\nfrom an image: %[3]w", p.names[0], debianErr, dockerErr)
}

// unpackedLauncher runs a program with the libraries and fonts that were unpacked beside it.
const unpackedLauncher = `#!/bin/sh
root=${0%%/*}
for dir in "$root"/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/pulseaudio; do
	LD_LIBRARY_PATH=$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$root/fonts.conf"
exec "$root/%s" "$@"
`

const fontConfig = `<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>`

func (p *program) fromDebian() (string, error) {
	dir, err := installOnce(p.folder, p.inPackages, func(dir string) error {
		if err := unpackDebian(dir, p.packages...); err != nil {
			return err
		}
		if !exists(filepath.Join(dir, p.inPackages)) {
			return fmt.Errorf("this distribution's packages have no %s", p.inPackages)
		}
		return os.WriteFile(filepath.Join(dir, "fonts.conf"), []byte(fontConfig), 0o644)
	})
	if err != nil {
		return "", err
	}
	launcher := filepath.Join(dir, "run-"+p.names[0])
	return launcher, writeScript(launcher, fmt.Sprintf(unpackedLauncher, p.inPackages))
}

// containerLauncher runs a program in a container that shares the machine's network, the working directory, temporary
// files and the cache. Tests end programs with SIGKILL, which the Docker client cannot pass on, so a second process
// removes the container. chromedp talks to the browser on descriptors 3 and 4, which Docker cannot pass on either, so
// those travel as standard input and output.
const containerLauncher = `#!/bin/sh
name=tailrace-program-$$ temporary=${TMPDIR:-/tmp} cache=%q program=%q image=%q
(while kill -0 $$; do sleep 1; done; docker rm --force "$name") >/dev/null 2>&1 3<&- 4>&- &
inside='exec "$0" "$@"'
case " $* " in *" --remote-debugging-pipe "*)
	exec <&3 >&4
	inside="$inside 3<&0 4>&1 >&2"
esac
exec docker run --rm --interactive --name "$name" --network host --user "$(id -u):$(id -g)" --env HOME=/var/tmp \
	--volume "$temporary:$temporary" --volume "$cache:$cache" --volume "$PWD:/work" --workdir /work \
	--entrypoint /bin/sh "$image" -c "$inside" "$program" "$@"
`

// containerProgram returns the path of a script that runs one program of an image.
func containerProgram(image, inImage string) (string, error) {
	helper, err := dockerFor(image)
	if err != nil {
		return "", err
	}
	if helper == "" {
		return "", errors.New("no Docker engine has or can pull " + image)
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	launcher := filepath.Join(filepath.Dir(helper), "run-"+filepath.Base(inImage))
	return launcher, writeScript(launcher, fmt.Sprintf(containerLauncher, cache, inImage, image))
}

// writeScript has a child process write the file. If this process held it open while another goroutine forked, running
// the script could fail with "text file busy". The rename spares any process that is running the old one.
func writeScript(path, text string) error {
	return run(exec.Command("/bin/sh", "-ec", `printf %s "$2" >"$1.$$"; chmod +x "$1.$$"; mv "$1.$$" "$1"`, "sh", path, text))
}
