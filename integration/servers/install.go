package servers

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

var errNoInstaller = errors.New("neither Docker nor micromamba is usable: start Docker, or put micromamba on PATH")

// cacheDir creates the folder that holds all installations.
func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "tailrace-servers")
	return dir, os.MkdirAll(dir, 0o755)
}

// installOnce returns the cache's folder of that name, after filling it unless it holds the file proof.
// A file lock makes other processes wait for an installation in progress.
func installOnce(name, proof string, fill func(dir string) error) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	// A conda prefix cannot be moved into place, so a mark tells an interrupted installation.
	unfinished := dir + ".unfinished"
	if exists(filepath.Join(dir, proof)) && !exists(unfinished) {
		return dir, nil
	}
	if err := errors.Join(os.WriteFile(unfinished, nil, 0o644), os.RemoveAll(dir)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return dir, os.Remove(unfinished)
}

// announce explains the wait for a download.
func announce(dir string) { fmt.Fprintf(os.Stderr, "Installing %s (first use only)\n", dir) }

func installConda(name, proof string, packages ...string) (string, error) {
	return installOnce(name, proof, func(dir string) error {
		installer, err := findMicromamba()
		if err != nil {
			return err
		}
		announce(dir)
		return run(exec.Command(installer, append([]string{"create", "-y", "-q", "-p", dir, "-c", "conda-forge"}, packages...)...))
	})
}

// findMicromamba runs it in a container on a machine that has only Docker, which needs Java for Kafka. What it
// installs there is for Linux, so that helps no other system.
func findMicromamba() (string, error) {
	path, err := exec.LookPath("micromamba")
	if err != nil && runtime.GOOS == "linux" {
		path, err = containerProgram("mambaorg/micromamba:2", "/bin/micromamba")
	}
	if err != nil {
		return "", errNoInstaller
	}
	return path, nil
}

// installMariaDB unpacks Debian's packages, which needs no root and starts no service.
func installMariaDB(r release) (string, error) {
	return installOnce(r.String(), "usr/sbin/mariadbd", func(dir string) error {
		if err := unpackDebian(dir, "mariadb-server", "mariadb-server-core", "mariadb-client-core", "mariadb-client"); err != nil {
			return fmt.Errorf("MariaDB needs Docker, or Debian's packages: %w", err)
		}
		return nil
	})
}

// installElasticsearch returns the home folder of Elastic's core build.
func installElasticsearch(r release) (string, error) {
	dir, err := installZip(r.String(), r.String()+"/bin/elasticsearch", "org.elasticsearch.distribution.integ-test-zip", "elasticsearch", r.version)
	return filepath.Join(dir, r.String()), err
}

// installKNN returns the folder of OpenSearch's k-NN plugin. It lacks the native libraries, so only its lucene engine works.
func installKNN(r release) (string, error) {
	return installZip("knn-"+r.version, "plugin-descriptor.properties", "org.opensearch.plugin", "opensearch-knn", r.version+".0")
}

// installZip unpacks an archive from Maven Central.
func installZip(name, proof, group, artifact, version string) (string, error) {
	return installOnce(name, proof, func(dir string) error {
		archive := filepath.Join(dir, artifact+"-"+version+".zip")
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := maven(dir, "dependency:copy", "-Dartifact="+group+":"+artifact+":"+version+":zip", "-DoutputDirectory=."); err != nil {
			return err
		}
		unpacked, err := zip.OpenReader(archive)
		if err != nil {
			return err
		}
		defer unpacked.Close()
		if err := os.CopyFS(dir, unpacked); err != nil {
			return err
		}
		return errors.Join(run(exec.Command("chmod", "-R", "a+rx", dir)), os.Remove(archive))
	})
}

func maven(dir string, args ...string) error {
	java, err := java17()
	if err != nil {
		return err
	}
	program, err := exec.LookPath("mvn")
	if err != nil {
		prefix, err := installConda("maven", "bin/mvn", "maven", "openjdk=17")
		if err != nil {
			return err
		}
		program = filepath.Join(prefix, "bin/mvn")
	}
	announce(dir)
	cmd := exec.Command(program, append([]string{"-B", "-q"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "JAVA_HOME="+java.path())
	if java.fromConda() {
		// The path is relative to dir, since Maven's script splits its options at spaces.
		const store = "authorities.p12"
		written, err := writeTrustStore(filepath.Join(dir, store))
		if err != nil {
			return err
		}
		if written {
			cmd.Env = append(cmd.Env, "MAVEN_OPTS=-Djavax.net.ssl.trustStore="+store+" "+os.Getenv("MAVEN_OPTS"))
		}
	}
	return run(cmd)
}

// A javaHome is the folder sub of the tree root. A conda JDK needs the libraries of its whole prefix.
type javaHome struct{ root, sub string }

func (j javaHome) path() string { return filepath.Join(j.root, j.sub) }

func (j javaHome) fromConda() bool { return j.sub != "" }

// java17 prefers the machine's own Java, if it is the one version that every engine here accepts.
func java17() (javaHome, error) {
	const wanted = 17
	settings, _ := exec.Command("java", "-XshowSettings:properties", "-version").CombinedOutput()
	home := regexp.MustCompile(`java\.home = (.+)`).FindSubmatch(settings)
	version := regexp.MustCompile(`java\.specification\.version = (\d+)`).FindSubmatch(settings)
	if home != nil && version != nil && string(version[1]) == strconv.Itoa(wanted) {
		return javaHome{root: string(home[1])}, nil
	}
	prefix, err := installConda("openjdk-17", "lib/jvm/bin/java", "openjdk=17")
	return javaHome{prefix, "lib/jvm"}, err
}

// linkTree mirrors a tree with hard links, or with copies where the two lie on different file systems.
func linkTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, path[len(from):])
		switch {
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case entry.Type()&fs.ModeSymlink != 0:
			link, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		case os.Link(path, target) == nil:
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, 0o755)
	})
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, tail(output))
	}
	return nil
}

func tail(output []byte) []byte {
	const shown = 4000
	return output[max(0, len(output)-shown):]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
