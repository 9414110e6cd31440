package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

func TestEmbedRandomWorkload(t *testing.T) {
	t.Parallel()
	randomShopWithKills(t, servers.MySQL(t), nil)
}

// TestEmbedRandomWorkloadWithSemiSync makes each commit reach the binlog well before SELECT sees it, with GTIDs off.
func TestEmbedRandomWorkloadWithSemiSync(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{SemiSync: true})
	server.SetSemiSync(t, 80*time.Millisecond)
	rearm := "SET GLOBAL rpl_semi_sync_source_enabled = OFF; SET GLOBAL rpl_semi_sync_source_enabled = ON"
	if !server.IsMySQL8() {
		rearm = strings.ReplaceAll(rearm, "_source_", "_master_")
	}
	randomShopWithKills(t, server, func() error {
		_, err := server.Root.Exec(rearm)
		return err
	})
}

func randomShopWithKills(t *testing.T, server *servers.MySQLServer, beforeCommit func() error) {
	t.Helper()
	const products = 200
	random, x := harness.Random(t), newShop(t, server, products)
	harness.Binary(t)
	for round := range harness.Size(2, 40) {
		stop := churnShop(x, random, products, beforeCommit)
		if round == 0 {
			x.Start()
		}
		for range 2 {
			x.AwaitState("ok", "copying", "behind", "stalled")
			time.Sleep(time.Duration(200+random.IntN(600)) * time.Millisecond)
			x.Kill()
			x.Start()
		}
		x.Wait()
		time.Sleep(700 * time.Millisecond) // the last changes meet a reader that is keeping up
		stop()
		x.requireRight(fmt.Sprint("round ", round))
	}
	x.Do("verify")
}
