package generator

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/oracle"
	"tailrace/integration/servers"
)

func TestSameSeedGivesTheSameValidStatements(t *testing.T) {
	t.Parallel()
	server := servers.PrivateMySQL(t, servers.MySQLOptions{})
	generate := func() []string {
		database := server.NewDatabase(t)
		session, err := database.DB.Conn(t.Context())
		harness.Must(t, err)
		defer session.Close()
		g, err := New(rand.New(rand.NewPCG(1, 0)), session, 4)
		for step := 0; step < 1000 && err == nil; step++ {
			err = g.Step()
		}
		harness.Must(t, err)
		rows, err := oracle.Collect(oracle.Source{DB: database.DB, Database: database.Name, Table: "g*"}.Rows)
		if err != nil || len(rows) < 50 || g.Refused > g.Accepted/10 {
			t.Fatalf("%d rows after %d accepted and %d refused statements: %v", len(rows), g.Accepted, g.Refused, err)
		}
		return g.Log
	}
	if !slices.Equal(generate(), generate()) {
		t.Error("two runs differ")
	}
}
