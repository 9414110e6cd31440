package servers

import (
	"testing"
	"time"
)

func TestReplicaFollowsUntilPromoted(t *testing.T) {
	t.Parallel()
	options := MySQLOptions{GTID: true, SemiSync: true}
	primary, replica := PrivateMySQL(t, options), PrivateMySQL(t, options)
	replica.ReplicateFrom(t, primary)
	primary.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1)")
	replica.AwaitReplica(t, primary)
	replica.Promote(t)

	const wait = 300 * time.Millisecond
	primary.SetSemiSync(t, wait)
	started := time.Now()
	primary.Exec(t, "INSERT INTO d.t VALUES (2)")
	if took := time.Since(started); took < wait {
		t.Errorf("a commit that no replica acknowledged took only %v", took)
	}

	replica.Restart(t)
	replica.PurgeBinlogs(t)
	var ids string
	must(t, replica.Root.QueryRow("SELECT GROUP_CONCAT(id) FROM d.t").Scan(&ids))
	if ids != "1" {
		t.Errorf("the replica has the rows %s, want only 1", ids)
	}
}
