package servers

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

const (
	adminUser     = "test_admin"
	adminPassword = "test-admin-password"
	nobody        = 65534
)

// SearchOptions says how an engine differs from its defaults.
type SearchOptions struct {
	Engine string       // such as opensearch-3; default: TAILRACE_TEST_ENGINE, else elasticsearch-8
	Heap   string       // default: 1g
	Tuned  bool         // use Java's optimizing compiler, for an engine that is measured or lives long
	Users  []SearchUser // any user turns security on, which only Elasticsearch has here
	// KeepsFiles makes its data outlast a restart in a container too. There it takes Elasticsearch.
	KeepsFiles bool
}

// SearchUser is a user of an engine with security on.
type SearchUser struct {
	Name, Password string
	Role           string // a role as JSON: {"cluster": [...], "indices": [{"names": [...], "privileges": [...]}]}
}

// StartSearch starts an engine with no data. It runs until Close, or until this process ends.
func StartSearch(options SearchOptions) (*SearchServer, error) {
	chosen, err := chooseEngine(options.Engine)
	if err != nil {
		return nil, err
	}
	if len(options.Users) > 0 && chosen.flavor != FlavorElasticsearch {
		chosen = engines["elasticsearch-8"]
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	server := &SearchServer{URL: "http://" + addr, secure: len(options.Users) > 0}
	if server.docker, err = dockerFor(chosen.image); err != nil {
		return nil, err
	}
	if server.docker != "" && options.KeepsFiles && chosen.flavor != FlavorElasticsearch {
		options.Engine = "elasticsearch-8"
		return StartSearch(options)
	}
	if server.box, err = newSandbox(); err != nil {
		return nil, err
	}
	command := server.nativeCommand
	if server.docker != "" {
		command = server.containerCommand
	}
	cmd, err := command(chosen, options)
	if err == nil {
		err = server.box.start(cmd, server.identify)
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// Restart shuts a private engine down, and starts it again at the same address. A container's data does not last.
func (s *SearchServer) Restart(t testing.TB) {
	t.Helper()
	s.restartAfter(t, syscall.SIGTERM, func() {})
}

func (s *SearchServer) restartAfter(t testing.TB, signal syscall.Signal, meanwhile func()) {
	t.Helper()
	last := s.box.server
	s.box.stop(signal)
	meanwhile()
	next := exec.Command(last.Path, last.Args[1:]...)
	next.Env, next.SysProcAttr = last.Env, last.SysProcAttr
	must(t, s.box.start(next, s.identify))
}

func (s *SearchServer) settings(chosen release, options SearchOptions) []string {
	settings := []string{
		"discovery.type=single-node",
		"cluster.routing.allocation.disk.threshold_enabled=false",
		"cluster.max_shards_per_node=10000",
	}
	if !options.Tuned {
		// The serial collector lets garbage fill the heap, and a breaker that looks at the heap would then answer 429.
		// Mapping a file into memory costs more than reading it, when the file is as small as most of a test's are.
		settings = append(settings, "indices.breaker.total.use_real_memory=false", "node.store.allow_mmap=false")
	}
	if chosen.flavor == FlavorElasticsearch {
		settings = append(settings, fmt.Sprintf("xpack.security.enabled=%t", s.secure))
	}
	if s.secure && !strings.HasPrefix(chosen.version, "7.") {
		settings = append(settings, "xpack.security.autoconfiguration.enabled=false")
	}
	return settings
}

func (o SearchOptions) javaOptions() string {
	heap := fmt.Sprintf("-Xms%[1]s -Xmx%[1]s", cmp.Or(o.Heap, "1g"))
	if o.Tuned {
		return heap
	}
	return heap + " -XX:-UseG1GC " + briefJava + " -XX:ReservedCodeCacheSize=160m -XX:-AlwaysPreTouch -Xlog:disable"
}

func (s *SearchServer) containerCommand(chosen release, options SearchOptions) (*exec.Cmd, error) {
	args := []string{"-image", chosen.image, "-port", "9200", "-host-port", portOf(s.URL)}
	for _, variable := range append(s.settings(chosen, options), "DISABLE_SECURITY_PLUGIN=true", "DISABLE_INSTALL_DEMO_CONFIG=true",
		"ES_JAVA_OPTS="+options.javaOptions(), "OPENSEARCH_JAVA_OPTS="+options.javaOptions()) {
		args = append(args, "-env", variable)
	}
	if options.KeepsFiles {
		more, err := s.bindFiles()
		if err != nil {
			return nil, err
		}
		args = append(args, more...)
	}
	files, err := writeUsers(s.box.dir, options.Users)
	for _, name := range files {
		args = append(args, "-bind", s.box.path(name)+":/usr/share/elasticsearch/config/"+name)
	}
	return exec.Command(s.docker, args...), err
}

func (s *SearchServer) nativeCommand(chosen release, options SearchOptions) (*exec.Cmd, error) {
	home, java, err := s.layOut(chosen)
	if err != nil {
		return nil, err
	}
	config := s.box.path("run/config")
	if _, err := writeUsers(config, options.Users); err != nil {
		return nil, err
	}
	transport, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(home, "bin", string(chosen.flavor)))
	for _, setting := range append(s.settings(chosen, options), "network.host=127.0.0.1", "http.port="+portOf(s.URL),
		"transport.port="+portOf(transport), "path.data="+s.box.data, "path.logs="+s.box.path("run/logs")) {
		cmd.Args = append(cmd.Args, "-E"+setting)
	}
	prefix := map[Flavor]string{FlavorElasticsearch: "ES_", FlavorOpenSearch: "OPENSEARCH_"}[chosen.flavor]
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.box.path("run"), prefix + "JAVA_HOME=" + java, prefix + "PATH_CONF=" + config,
		prefix + "TMPDIR=" + s.box.path("run/tmp"), prefix + "JAVA_OPTS=" + options.javaOptions(),
		"CLI_JAVA_OPTS=" + briefJava, // for the launcher, which is a Java process too
	}
	if err := os.Mkdir(s.box.data, 0o755); err != nil || os.Geteuid() != 0 {
		return cmd, err
	}
	if err := os.Chown(s.box.data, nobody, nobody); err != nil {
		return nil, err
	}
	// Both engines refuse to run as root.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd, filepath.WalkDir(s.box.path("run"), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}

// layOut mirrors the installation into the sandbox, where a user other than the cache's owner can
// read it, and makes the folders that the engine writes.
func (s *SearchServer) layOut(chosen release) (home, java string, err error) {
	installed, sub, jdk, err := installEngine(chosen)
	if err != nil {
		return "", "", err
	}
	home, java = filepath.Join(s.box.path("engine"), sub), jdk.path()
	err = linkTree(installed, s.box.path("engine"))
	switch {
	case jdk.root == installed:
		java = filepath.Join(s.box.path("engine"), jdk.sub)
	case jdk.sub != "":
		java = filepath.Join(s.box.path("java"), jdk.sub)
		err = errors.Join(err, linkTree(jdk.root, s.box.path("java")))
	}
	for _, dir := range []string{s.box.path("run/logs"), s.box.path("run/tmp"), filepath.Join(home, "plugins")} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	err = errors.Join(err, os.CopyFS(s.box.path("run/config"), os.DirFS(filepath.Join(installed, sub, "config"))))
	if err == nil && chosen.flavor == FlavorOpenSearch && !strings.HasPrefix(chosen.version, "2.") { // as its image has it
		var plugin string
		if plugin, err = installKNN(chosen); err == nil {
			err = linkTree(plugin, filepath.Join(home, "plugins/opensearch-knn"))
		}
	}
	if err != nil {
		return "", "", err
	}
	jvmOptions := s.box.path("run/config/jvm.options")
	text, err := os.ReadFile(jvmOptions)
	text = []byte(strings.ReplaceAll(string(text), "logs/", s.box.path("run/logs")+"/"))
	return home, java, errors.Join(err, os.WriteFile(jvmOptions, text, 0o644))
}

// installEngine returns a tree, the engine's home folder within it, and the Java to run it with.
func installEngine(chosen release) (tree, home string, java javaHome, err error) {
	if chosen.flavor == FlavorElasticsearch {
		tree, err = installElasticsearch(chosen)
	} else {
		home = "libexec/opensearch"
		tree, err = installConda(chosen.String(), home+"/bin/opensearch", "opensearch="+chosen.version)
	}
	if err != nil {
		return "", "", javaHome{}, err
	}
	if chosen.flavor == FlavorOpenSearch && !strings.HasPrefix(chosen.version, "2.") {
		return tree, home, javaHome{tree, "lib/jvm"}, nil
	}
	java, err = java17()
	return tree, home, java, err
}

// writeUsers writes the files of Elasticsearch's file realm, and returns their names.
func writeUsers(dir string, users []SearchUser) ([]string, error) {
	if len(users) == 0 {
		return nil, nil
	}
	admin := SearchUser{adminUser, adminPassword, `{"cluster": ["all"], "indices": [{"names": ["*"], "privileges": ["all"]}]}`}
	files := map[string]string{}
	for _, user := range append([]SearchUser{admin}, users...) {
		hash, err := bcrypt.GenerateFromPassword([]byte(user.Password), bcrypt.MinCost)
		if err != nil {
			return nil, err
		}
		files["users"] += fmt.Sprintf("%s:%s\n", user.Name, hash)
		files["users_roles"] += fmt.Sprintf("%[1]s_role:%[1]s\n", user.Name)
		files["roles.yml"] += fmt.Sprintf("%s_role: %s\n", user.Name, user.Role)
	}
	var names []string
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
