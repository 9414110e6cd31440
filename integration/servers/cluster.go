package servers

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// StartGroup makes new servers, started with GroupOptions, members of one Group Replication. The first is the primary.
func StartGroup(t testing.TB, members ...*MySQLServer) {
	t.Helper()
	addrs := freeAddrs(t, len(members))
	for i, member := range members {
		member.Exec(t, fmt.Sprintf(`SET GLOBAL group_replication_group_name = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa',
			GLOBAL group_replication_local_address = '%s', GLOBAL group_replication_group_seeds = '%s', GLOBAL group_replication_bootstrap_group = %t;
			START GROUP_REPLICATION USER = 'root'; SET GLOBAL group_replication_bootstrap_group = OFF`, addrs[i], strings.Join(addrs, ","), i == 0))
	}
}

// GroupOptions start a MySQL for StartGroup.
func GroupOptions() MySQLOptions {
	return MySQLOptions{GTID: true, Native: true, Flags: []string{
		"--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF", "--group-replication-recovery-get-public-key=ON",
		"--group-replication-ip-allowlist=127.0.0.1", "--report-host=127.0.0.1", "--performance-schema=ON",
	}}
}

func freeAddrs(t testing.TB, count int) []string {
	t.Helper()
	addrs := make([]string, count)
	for i := range addrs {
		var err error
		addrs[i], err = FreeAddr()
		must(t, err)
	}
	return addrs
}

// StartGalera starts a cluster of MariaDB nodes, which all have the same server_id. Debian's MariaDB depends on Galera
// and on rsync, which transfers the state. The first node alone is a quorum, and it cannot be restarted.
func StartGalera(t testing.TB, count int, flags ...string) []*MySQLServer {
	t.Helper()
	chosen := sources["mariadb-10.11"]
	root, err := installMariaDB(chosen)
	must(t, err)
	provider := filepath.Join(root, "usr/lib/galera/libgalera_smm.so")
	if !exists(provider) { // a package that the machine has is not unpacked
		provider = "/usr/lib/galera/libgalera_smm.so"
	}
	nodes, peers := make([]*MySQLServer, count), freeAddrs(t, count)
	for i := range nodes {
		transfers := freeAddrs(t, 2)
		options := fmt.Sprintf("gmcast.listen_addr=tcp://%s;ist.recv_addr=%s;gcache.size=8M", peers[i], transfers[0])
		own := []string{
			"--server-id=1", "--wsrep-on=ON", "--wsrep-provider=" + provider, "--wsrep-cluster-address=gcomm://" + strings.Join(peers, ","),
			"--wsrep-node-address=" + peers[i], "--wsrep-sst-receive-address=" + transfers[1], "--innodb-log-file-size=8M",
			fmt.Sprint("--gtid-domain-id=", i+1),
		}
		if i == 0 {
			own, options = append(own, "--wsrep-new-cluster"), fmt.Sprint(options, ";pc.weight=", count)
		}
		own = append(own, "--wsrep-provider-options="+options)
		nodes[i] = PrivateMySQL(t, MySQLOptions{Source: chosen.String(), Native: true, Flags: append(own, flags...), galera: true})
	}
	return nodes
}

// requireSynced fails until a node has joined its cluster. It takes connections before that.
func (s *MySQLServer) requireSynced() error {
	var name, state string
	if err := s.Root.QueryRow("SHOW STATUS LIKE 'wsrep_local_state_comment'").Scan(&name, &state); err != nil {
		return err
	}
	if state != "Synced" {
		return fmt.Errorf("the node is %s", state)
	}
	return s.identify()
}

// LoseGaleraState makes a stopped node ask for a full state transfer when it starts.
func (s *MySQLServer) LoseGaleraState(t testing.TB) {
	t.Helper()
	must(t, os.Remove(filepath.Join(s.DataDir(), "grastate.dat")))
}

// Kill ends a private server at once, so that its cluster is not told. It keeps the data.
func (s *MySQLServer) Kill() { s.launch.box.stop(syscall.SIGKILL) }

// openToRsync lets a state transfer write to a data directory. Started by root, rsync's daemon runs as nobody.
func openToRsync(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	})
}
