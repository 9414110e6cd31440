package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// MySQLOptions says how a server differs from its defaults: a ROW binlog, no GTIDs and minimal row metadata.
type MySQLOptions struct {
	Source       string        // such as mysql-8.4; default: TAILRACE_TEST_SOURCE, else mysql-8.4
	GTID         bool          // MariaDB always has them
	FullMetadata bool          // binlog_row_metadata=FULL, except on MySQL 5.7, which logs none
	SemiSync     bool          // make semi-synchronous replication available; SetSemiSync turns it on
	NoBinlog     bool          // turn the binlog off
	Native       bool          // never in a container, as for servers that must reach each other on loopback
	TLS          *Certificates // serve TLS with these, and trust their CA for clients
	Flags        []string      // more arguments for the server

	galera bool
}

type mysqlLaunch struct {
	box     *sandbox
	docker  string // the container helper, or ""
	command func() *exec.Cmd
	galera  bool
	extra   []string // the flags of the last RestartWith
}

// StartMySQL starts a server with no data. It runs until Close, or until this process ends.
func StartMySQL(options MySQLOptions) (*MySQLServer, error) {
	chosen, err := chooseSource(options.Source)
	if err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	docker, err := dockerFor(chosen.image)
	if err != nil {
		return nil, err
	}
	if options.Native {
		docker = ""
	}
	box, err := newSandbox()
	if err != nil {
		return nil, err
	}
	server := &MySQLServer{Addr: addr, Socket: box.path("sock"), launch: &mysqlLaunch{box: box, docker: docker, galera: options.galera}}
	server.Root = server.Open("")
	if err = server.prepare(chosen, options); err == nil {
		err = server.start()
	}
	if err == nil && server.launch.docker == "" {
		err = server.removeAnonymousUsers()
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// removeAnonymousUsers removes MariaDB's anonymous users, who would shadow every user@'%' on loopback.
func (s *MySQLServer) removeAnonymousUsers() error {
	if !s.IsMariaDB() {
		return nil
	}
	_, err := s.Root.Exec("SET sql_log_bin = 0; DELETE FROM mysql.global_priv WHERE User = ''; FLUSH PRIVILEGES; SET sql_log_bin = 1")
	return err
}

func (s *MySQLServer) prepare(chosen release, options MySQLOptions) error {
	box, port := s.launch.box, portOf(s.Addr)
	if s.launch.docker != "" {
		box.data = box.path("data")
	}
	flags := append([]string{"--datadir=" + box.data, "--socket=" + s.Socket, "--server-id=" + port}, options.flags(chosen)...)
	if options.TLS != nil {
		if err := os.CopyFS(box.path("tls"), os.DirFS(filepath.Dir(options.TLS.CA))); err != nil {
			return err
		}
		own := certificatesIn(box.path("tls"))
		flags = append(flags, "--ssl-ca="+own.CA, "--ssl-cert="+own.ServerCert, "--ssl-key="+own.ServerKey)
	}
	if s.launch.docker != "" {
		s.launch.command = func() *exec.Cmd {
			return exec.Command(s.launch.docker, slices.Concat([]string{
				"-image", chosen.image, "-port", "3306", "-host-port", port, "-bind", box.dir + ":" + box.dir,
				"-user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "-env", "MYSQL_ALLOW_EMPTY_PASSWORD=1", "--",
			}, flags, []string{"--pid-file=" + box.path("pid")})...)
		}
		// The image's entry point hands these to its own user when it starts as root.
		return errors.Join(os.Chmod(box.dir, 0o777), os.Mkdir(box.path("data"), 0o755))
	}
	native, err := installSource(chosen)
	if err != nil {
		return err
	}
	s.launch.command = func() *exec.Cmd {
		return native.command(native.server, append(flags, "--bind-address=127.0.0.1", "--port="+port, "--tmpdir="+box.dir)...)
	}
	return native.newDataDir(chosen, box.data)
}

func (o MySQLOptions) flags(chosen release) []string {
	flags := []string{"--max-connections=1000", "--max-allowed-packet=1G", "--innodb-flush-log-at-trx-commit=2"}
	add := func(wanted bool, more ...string) {
		if wanted {
			flags = append(flags, more...)
		}
	}
	isMySQL, is57 := chosen.flavor == FlavorMySQL, chosen.isMySQL57()
	add(isMySQL, "--performance-schema=OFF")
	add(isMySQL && !is57, "--mysqlx=OFF", "--innodb-log-writer-threads=OFF")
	// The first makes TIMESTAMP columns behave as on the other servers. With the second, a test can tell who turns the cache off.
	add(is57, "--explicit-defaults-for-timestamp", "--query-cache-type=ON", "--query-cache-size=0")
	// These save CPU time on a machine with few cores. Doublewrite guards only against a power cut.
	add(isMySQL, "--innodb-sync-spin-loops=0", "--innodb-doublewrite=OFF")
	add(isMySQL && o.GTID, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	add(isMySQL && !o.GTID, "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF") // MySQL 9.6 has them on by default
	add(isMySQL && !is57 && o.SemiSync, "--plugin-load-add=semisync_source.so")
	add(is57 && o.SemiSync, "--plugin-load-add=semisync_master.so")
	add((!isMySQL || is57) && !o.NoBinlog, "--log-bin=binlog", "--binlog-format=ROW", "--log-slave-updates", "--expire-logs-days=30")
	add(o.FullMetadata && !is57, "--binlog-row-metadata=FULL")
	add(o.NoBinlog, "--skip-log-bin")
	return append(flags, o.Flags...)
}

// A nativeSource is an installed MySQL or MariaDB.
type nativeSource struct {
	server, initializer string
	common, initFlags   []string
	env                 []string
}

func installSource(chosen release) (nativeSource, error) {
	common := []string{"--no-defaults"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if chosen.flavor == FlavorMySQL {
		packages := []string{"mysql-server=" + chosen.version, "mysql-client=" + chosen.version}
		if chosen.isMySQL57() {
			packages = []string{"mysql=" + chosen.version}
		}
		prefix, err := installConda(chosen.String(), "bin/mysqld", packages...)
		if chosen.isMySQL57() { // this build looks for its error messages and its plugins in the wrong folder
			common = append(common, "--lc-messages-dir="+filepath.Join(prefix, "share/mysql"), "--plugin-dir="+filepath.Join(prefix, "lib/plugin"))
		}
		mysqld := filepath.Join(prefix, "bin/mysqld")
		return nativeSource{server: mysqld, initializer: mysqld, common: common, initFlags: []string{"--initialize-insecure"}}, err
	}
	root, err := installMariaDB(chosen)
	libraries, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu"))
	return nativeSource{
		server:      filepath.Join(root, "usr/sbin/mariadbd"),
		initializer: filepath.Join(root, "usr/bin/mariadb-install-db"),
		common:      append(common, "--basedir="+filepath.Join(root, "usr")),
		initFlags:   []string{"--auth-root-authentication-method=normal"},
		env:         []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")},
	}, err
}

func (n nativeSource) command(program string, flags ...string) *exec.Cmd {
	cmd := exec.Command(program, slices.Concat(n.common, flags)...)
	cmd.Env = append(os.Environ(), n.env...)
	return cmd
}

// newDataDir copies a data directory that was initialized once, which saves each start several seconds.
func (n nativeSource) newDataDir(chosen release, dir string) error {
	template, err := installOnce(chosen.String()+"-data", "mysql", func(template string) error {
		if err := run(n.command(n.initializer, append(n.initFlags, "--datadir="+template)...)); err != nil {
			return err
		}
		// Without this file each copy draws a server UUID of its own.
		return os.RemoveAll(filepath.Join(template, "auto.cnf"))
	})
	if err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(template))
}

func (s *MySQLServer) start() error {
	ready := s.identify
	if s.launch.galera {
		ready = s.requireSynced
		if err := openToRsync(s.DataDir()); err != nil {
			return err
		}
	}
	command := s.launch.command()
	command.Args = append(command.Args, s.launch.extra...)
	return s.launch.box.start(command, ready)
}

// Stop shuts a private server down and keeps its data.
func (s *MySQLServer) Stop() { s.launch.box.stop(syscall.SIGTERM) }

// Start starts a stopped private server again, at the same address.
func (s *MySQLServer) Start(t testing.TB) {
	t.Helper()
	must(t, s.start())
}

// Restart is Stop and then Start.
func (s *MySQLServer) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.Start(t)
}

// RestartWith is Restart with flags that override the server's first ones, until the next call.
func (s *MySQLServer) RestartWith(t testing.TB, flags ...string) {
	t.Helper()
	s.launch.extra = flags
	s.Restart(t)
}

// Close ends a server that StartMySQL started, and removes its data.
func (s *MySQLServer) Close() {
	_ = s.Root.Close()
	if s.launch != nil {
		s.launch.box.close(s.launch.docker != "")
	}
}
