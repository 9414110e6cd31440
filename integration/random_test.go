package integration

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"tailrace/integration/generator"
	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// envRandomFor is how long TestRandomChanges goes on after its first rounds, such as 30m.
const envRandomFor = "TAILRACE_TEST_RANDOM_FOR"

func TestRandomChanges(t *testing.T) {
	t.Parallel()
	const tables, leastRounds, stepsPerRound = 5, 8, 60
	duration, err := time.ParseDuration(cmp.Or(os.Getenv(envRandomFor), "0s"))
	harness.Must(t, err)
	for _, metadata := range []string{"MINIMAL", "FULL"} {
		t.Run(metadata, func(t *testing.T) {
			t.Parallel()
			random := harness.Random(t)
			options := servers.MySQLOptions{FullMetadata: metadata == "FULL", GTID: random.IntN(2) == 0}
			database := servers.PrivateMySQL(t, options).NewDatabase(t)
			g, err := generator.New(split(random), openSession(t, database), tables)
			harness.Must(t, err)
			t.Cleanup(func() { saveStatements(t, g) })
			p := harness.New(t, database)
			for _, table := range g.Tables() {
				p.AddIndex("{table: " + table + "}")
			}
			startEqual(p)
			round, end := 1, time.Now().Add(duration)
			for ; round <= leastRounds || time.Now().Before(end); round++ {
				// Tailrace is down from one step to another, or in some rounds not at all.
				downFrom := random.IntN(2 * stepsPerRound)
				downTo := min(downFrom+random.IntN(stepsPerRound), stepsPerRound-1)
				g.Log = append(g.Log, fmt.Sprint("-- round ", round))
				for step := range stepsPerRound {
					if step == downFrom {
						g.Log = append(g.Log, "-- kill")
						p.Kill()
					}
					harness.Must(t, g.Step())
					if step == downTo && downFrom <= downTo {
						g.Log = append(g.Log, "-- start")
						p.Start()
					}
				}
				p.RequireEqual()
			}
			t.Logf("no difference in %d rounds of %d statements in all", round-1, g.Accepted)
		})
	}
}

// saveStatements keeps what a failed run did, in a file that outlasts the test.
func saveStatements(t *testing.T, g *generator.Generator) {
	t.Helper()
	if !t.Failed() {
		return
	}
	file, err := os.CreateTemp("", "tailrace-random-*.sql") //nolint:usetesting // t.TempDir would be removed
	harness.Must(t, err)
	defer file.Close()
	_, err = file.WriteString(strings.Join(g.Log, ";\n") + ";\n")
	harness.Must(t, err)
	t.Logf("the statements are in %s", file.Name())
}
