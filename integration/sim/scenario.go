package sim

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A scenario is what a seed decides before the run begins. Each run has only a few kinds of statements and faults,
// because a run with all of them would keep copying its tables, and a copy repairs what a bug has broken.
type scenario struct {
	Seed     uint64
	Duration time.Duration

	GTIDs, FullMetadata, MinimalImage bool
	// OnDeleteBrand is what the foreign key of products does.
	OnDeleteBrand string
	// LatePercent of the transactions become visible late, and StallPercent of the requests take long.
	LatePercent, StallPercent int

	Indexes                  []string
	SyncFlush, TransientPool bool
	ConsumerMode             string
	// ConsumerRate, unless it is 0, splits a backlog into many small batches, as the size limit does with a real one.
	ConsumerRate              int
	Queues, Connections       int
	SpotChecks, Waits, HasDDL bool
	// AwaitsFirstCopy holds the writes, the stalls and the faults back until the indexes are filled.
	AwaitsFirstCopy bool
	// Keys is how many ids each table uses. With few, changes and faults meet on the same row.
	Keys   int
	Faults []string

	// Only a script sets these. Each of OtherRules is a line of the file, and a CopyRate of 0 is no limit.
	OtherRules []string
	CopyRate   int
}

func newScenario(seed uint64) scenario {
	s := scenario{Seed: seed}
	r := s.random("scenario")
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	s.Duration = between(r, 300*time.Millisecond, pick(r, time.Second, time.Second, time.Second, 4*time.Second))
	s.GTIDs, s.FullMetadata, s.MinimalImage = oneIn(2), oneIn(2), oneIn(5)
	s.OnDeleteBrand = pick(r, "CASCADE", "SET NULL")
	s.LatePercent, s.StallPercent = pick(r, 0, 10, 50), pick(r, 0, 1, 5)
	s.Indexes = some(r, slices.Sorted(maps.Keys(rules)), pick(r, 1, 1, 1, 1, 2, 3))
	s.SyncFlush, s.TransientPool = oneIn(3), oneIn(2)
	s.ConsumerMode = pick(r, "push", "push", "push", "pop")
	s.ConsumerRate = pick(r, 0, 0, 0, 20)
	s.Queues, s.Connections = pick(r, 1, 2), pick(r, 2, 4, 8)
	s.SpotChecks, s.Waits, s.HasDDL = oneIn(8), oneIn(2), oneIn(3)
	s.AwaitsFirstCopy = !oneIn(6)
	s.Keys = pick(r, 2, 3, 3, 6)
	s.Faults = some(r, slices.Sorted(maps.Keys(faultKinds)), pick(r, 0, 1, 1, 2, 2, 3))
	s.HasDDL = s.HasDDL && !slices.Contains(s.Faults, "another writer") // which needs the row permanentID
	return s
}

// random returns the source for one purpose. Each goroutine has its own, so that their order does not change the draws.
func (s scenario) random(purpose string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(s.Seed, hash.Sum64()))
}

func some(random *rand.Rand, all []string, count int) []string {
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:count]
}

// configuration returns Tailrace's file.
func (s scenario) configuration() string {
	flush := "async"
	if s.SyncFlush {
		flush = "sync"
	}
	var file strings.Builder
	fmt.Fprintf(&file, `
source: {url: "mysql://tailrace:secret@mysql.invalid/shop", max_connections: %d, copy_rate: %d}
target: {url: "http://search.invalid:9200"}
data_dir: /dev/null/simulated
queue: {flush: %s, transient_pool: %t, queues: %d, max_disk: 1MiB}
consumer: {mode: %s, rate: %d}
spot_check: %t
indexes:
`, s.Connections, s.CopyRate, flush, s.TransientPool, s.Queues, s.ConsumerMode, s.ConsumerRate, s.SpotChecks)
	for _, index := range s.Indexes {
		fmt.Fprintf(&file, "  %s: %s\n", index, rules[index].yaml)
	}
	for _, line := range s.OtherRules {
		fmt.Fprintf(&file, "  %s\n", line)
	}
	return file.String()
}
