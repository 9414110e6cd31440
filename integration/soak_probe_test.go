//go:build soak && linux

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"tailrace/integration/harness"
	"tailrace/lagmon/report"
)

// isolatedWithin is the longest that a local fault may delay a healthy document, or the application.
const isolatedWithin = 2 * time.Second

// probeKinds are the healthy documents, each with the id 0: one in a flat index and one in a built index, whose tables no
// fault touches, and one in the index that gets the poison rows and the giant.
var probeKinds = []string{"flat", "built", "neighbour"}

func (s *soak) createProbeTables() {
	s.database.Exec(s.t, `
		CREATE TABLE probe_flat (id INT PRIMARY KEY, stamp INT);
		CREATE TABLE probe_parent (id INT PRIMARY KEY);
		CREATE TABLE probe_child (id INT PRIMARY KEY, parent_id INT, stamp INT, UNIQUE (parent_id));
		INSERT INTO probe_flat VALUES (0, 0);
		INSERT INTO probe_parent VALUES (0);
		INSERT INTO probe_child VALUES (1, 0, 0);
		INSERT INTO orders (id) VALUES (0)`)
}

func (s *soak) addProbeIndexes(p *soakPipeline) {
	built := s.addRuledIndex(p.Pipeline,
		"{table: probe_parent, embed: {stamp: {table: probe_child, join: probe_child.parent_id = probe_parent.id, value: stamp}}}", "")
	s.probed = []string{p.AddIndex("{table: probe_flat}"), built.name, p.orders.name}
}

type probeCommit struct {
	stamp int
	at    time.Time
	fault string
}

// probe changes the healthy documents five times a second, and records how long each commit takes to be searchable.
// stop returns once the last commit has been found.
func (s *soak) probe() (stop func()) {
	var mu sync.Mutex
	unseen := map[string][]probeCommit{} // by index
	stopWriting := s.every(200*time.Millisecond, func(int) {
		s.probeStamp++
		s.writer.execute(fmt.Sprintf(`BEGIN; UPDATE probe_flat SET stamp = %[1]d; UPDATE probe_child SET stamp = %[1]d;
			UPDATE orders SET stamp = %[1]d WHERE id = 0; COMMIT`, s.probeStamp))
		commit := probeCommit{s.probeStamp, time.Now(), s.delays.currentFault()}
		mu.Lock()
		defer mu.Unlock()
		for _, index := range s.probed {
			unseen[index] = append(unseen[index], commit)
		}
	})
	var explained time.Time
	search := func() (waiting int) {
		stamps := s.searchStamps(s.probed)
		mu.Lock()
		defer mu.Unlock()
		for i, index := range s.probed {
			commits := unseen[index]
			for ; len(commits) > 0 && commits[0].stamp <= stamps[index]; commits = commits[1:] {
				s.delays.add(commits[0].fault, probeKinds[i], time.Since(commits[0].at))
			}
			unseen[index] = commits
			waiting += len(commits)
			if len(commits) > 0 && time.Since(commits[0].at) >= isolatedWithin && time.Since(explained) > 5*time.Second {
				explained = time.Now()
				s.delays.breach("%s: the %s probe is late; %s", commits[0].fault, probeKinds[i], s.explainDelay(index))
			}
		}
		return waiting
	}
	stopSearching := s.every(50*time.Millisecond, func(int) { search() })
	return func() {
		stopWriting()
		stopSearching()
		for deadline := time.Now().Add(harness.Patience); !s.t.Failed() && search() > 0; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.t.Errorf("Isolated: these commits of the probe never became searchable: %.500v", fmt.Sprint(unseen))
			}
		}
	}
}

// explainDelay tells a busy machine from a fault of Tailrace's, as far as the load and the status can.
func (s *soak) explainDelay(index string) string {
	load, _ := os.ReadFile("/proc/loadavg")
	var status report.Status
	stage := "no stage"
	if lagGetJSON("http://"+s.immortal.Listen()+"/v1/status", &status) && status.Indexes[index].Bottleneck != nil {
		stage = *status.Indexes[index].Bottleneck
	}
	return fmt.Sprintf("the load is %.4s, and its status names %s. %s", load, stage, status.Diagnosis)
}

// searchStamps gives the stamp of the document 0 in each index. A search that fails finds none, which counts as delay.
func (s *soak) searchStamps(indexes []string) map[string]int {
	var reply struct {
		Hits struct {
			Hits []struct {
				Index  string              `json:"_index"`
				Source struct{ Stamp int } `json:"_source"`
			}
		}
	}
	body, err := s.search.Call(http.MethodPost, "/"+strings.Join(indexes, ",")+"/_search", `{"query": {"ids": {"values": ["0"]}}}`)
	if err != nil || json.Unmarshal(body, &reply) != nil {
		return nil
	}
	stamps := map[string]int{}
	for _, hit := range reply.Hits.Hits {
		for _, index := range indexes {
			if strings.HasPrefix(hit.Index, index+"-") {
				stamps[index] = hit.Source.Stamp
			}
		}
	}
	return stamps
}

// A delayRecord holds what was measured while each local fault struck alone. A breach of Isolated fails the soak only at
// its end, since it spoils none of the other checks.
type delayRecord struct {
	mu       sync.Mutex
	fault    string                        // empty while faults overlap
	delays   map[[2]string][]time.Duration // by fault, and by what was delayed
	breaches []string
}

func (r *delayRecord) setFault(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = name
}

func (r *delayRecord) currentFault() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fault
}

func (r *delayRecord) add(fault, what string, delay time.Duration) {
	if fault == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{fault, what}
	r.delays[key] = append(r.delays[key], delay)
}

func (r *delayRecord) breach(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.breaches = append(r.breaches, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *delayRecord) sorted(fault, what string) []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.delays[[2]string{fault, what}]))
}
