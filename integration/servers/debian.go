package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// aptConfig gives apt package lists and a cache of its own, so that it needs no root and leaves the machine as it is.
const aptConfig = `Dir::State::Lists "%[1]s/lists";
Dir::Cache "%[1]s/cache";
Debug::NoLocking "true";
APT::Sandbox::User "root"; // apt's own user cannot write to root's cache directory
APT::Install-Recommends "false";
Acquire::Retries "3";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`

// unpackScript goes on if the update fails, since one broken source of the machine's should not stop it.
// With --reinstall, apt also downloads a package that the machine has installed.
const unpackScript = `mkdir -p apt/lists/partial apt/cache/archives/partial
apt-get -qq -c apt/config update || true
offered=$(apt-cache -c apt/config show "$@" | sed -n 's/^Package: //p' | sort -u)
apt-get -qq -c apt/config install --download-only --reinstall ${offered:-"$@"}
for deb in apt/cache/archives/*.deb; do dpkg -x "$deb" .; done
rm -r apt`

// unpackDebian unpacks Debian packages into dir, with those of their dependencies that the machine lacks.
// It leaves out a package that this distribution does not offer, so the caller has to check the result.
func unpackDebian(dir string, packages ...string) error {
	if !exists("/usr/bin/apt-get") {
		return errors.New("this machine has no apt-get")
	}
	apt := filepath.Join(dir, "apt")
	if err := os.MkdirAll(apt, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(apt, "config"), fmt.Appendf(nil, aptConfig, apt), 0o644); err != nil {
		return err
	}
	announce(dir)
	cmd := exec.Command("/bin/sh", append([]string{"-ec", unpackScript, "sh"}, packages...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
	return run(cmd)
}
