package precondition

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/wire/wiretest"
)

func TestFixesForMySQL57UseItsOwnStatements(t *testing.T) {
	t.Parallel()
	server := wiretest.ServerWith("version=5.7.44-log server_id=0 log_replica_updates= log_slave_updates=OFF")
	said := fmt.Sprint((&Facts{Server: server, Channels: []Channel{{Receiver: "No", Applier: "No"}}}).Problems())
	for _, want := range []string{"SET GLOBAL server_id = 1;", "log_slave_updates = ON", "SHOW SLAVE STATUS", "START SLAVE", "STOP SLAVE; RESET SLAVE ALL;"} {
		assert.Contains(t, said, want)
	}
	assert.NotContains(t, said, "REPLICA")
}
