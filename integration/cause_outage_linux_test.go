package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
	"tailrace/lagmon/report"
)

// The words by which a diagnosis names each dependency.
const (
	nameOfMySQL  = "MySQL"
	nameOfEngine = "search engine"
	nameOfDisk   = "disk"
	nameOfKafka  = "Kafka"
)

// An outage is one way to take a dependency away from some pipelines.
type outage struct {
	how   string
	begin func() (end func())
}

// A workload is what one pipeline does during an outage.
type workload struct {
	*harness.Pipeline
	name string
	// statement is run ten times a second, with a number that rises.
	statement string
	restarts  bool
}

// TestStatusNamesTheDependencyThatIsTakenAway puts four pipelines through each outage at once.
func TestStatusNamesTheDependencyThatIsTakenAway(t *testing.T) {
	t.Parallel()
	for dependency, prepare := range map[string]func(*testing.T, []workload) []outage{
		nameOfMySQL: outagesOfMySQL, nameOfEngine: outagesOfEngine, nameOfDisk: outagesOfDisk, nameOfKafka: outagesOfKafka,
	} {
		t.Run(dependency, func(t *testing.T) {
			t.Parallel()
			workloads := []workload{
				{name: "idle"},
				{name: "under writes", statement: "UPDATE t SET n = ? WHERE id > 1990"},
				{name: "under cascades", statement: "DELETE FROM parents WHERE id = ?"},
				{name: "at start-up", restarts: true},
			}
			for i := range workloads {
				workloads[i].Pipeline, _ = family(t, 2000)
			}
			outages := prepare(t, workloads)
			for _, w := range workloads {
				w.Start()
			}
			number := 0
			for _, o := range outages {
				for _, w := range workloads {
					w.Wait()
				}
				undergo(t, dependency, o, workloads, &number)
			}
			for _, w := range workloads {
				w.RequireEqual()
				awaitStatus(t, w.Pipeline, "all is well again", func(s *report.Status) bool { return s.State == report.OK })
			}
		})
	}
}

func undergo(t *testing.T, dependency string, o outage, workloads []workload, number *int) {
	t.Helper()
	for _, w := range workloads {
		if w.restarts {
			w.Stop()
		}
	}
	defer o.begin()()
	defer repeat(100*time.Millisecond, func() {
		*number++
		for _, w := range workloads {
			if w.statement == "" {
				continue
			}
			if _, err := w.Database.DB.Exec(w.statement, *number); err != nil {
				t.Error(err)
			}
		}
	})()
	for _, w := range workloads {
		if w.restarts {
			w.Start()
		}
	}
	// By then each stage has had work for long enough to be taken for the cause.
	time.Sleep(6 * time.Second)
	for _, w := range workloads {
		status := awaitStatus(t, w.Pipeline, fmt.Sprintf("%s, %s, %s: only that is named", dependency, o.how, w.name),
			func(s *report.Status) bool { return namesOnly(s, dependency) })
		t.Logf("%s, %s: %s: %s", o.how, w.name, status.State, status.Diagnosis)
	}
}

func namesOnly(status *report.Status, dependency string) bool {
	for _, name := range []string{nameOfMySQL, nameOfEngine, nameOfDisk, nameOfKafka} {
		if strings.Contains(status.Diagnosis, name) != (name == dependency) {
			return false
		}
	}
	stage := map[string]string{nameOfMySQL: "read", nameOfEngine: "index"}[dependency]
	return status.State != report.OK && (stage == "" || bottleneckOf(status) == stage) &&
		status.Source.Reachable == (dependency != nameOfMySQL) && status.Target.Reachable == (dependency != nameOfEngine)
}

// repeat calls step at that interval until stop is called.
func repeat(every time.Duration, step func()) (stop func()) {
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			step()
			select {
			case <-stopping:
				return
			case <-time.After(every):
			}
		}
	})
	return func() {
		close(stopping)
		running.Wait()
	}
}

func outagesOfMySQL(t *testing.T, workloads []workload) []outage {
	t.Helper()
	var fronts []*proxy.TCP
	for _, w := range workloads {
		fronts = append(fronts, w.ProxySource())
	}
	each := func(act func(*proxy.TCP)) {
		for _, front := range fronts {
			act(front)
		}
	}
	up := func() { each((*proxy.TCP).Up) }
	setAccounts := func(state string) {
		for _, w := range workloads {
			w.Database.Exec(t, fmt.Sprintf("ALTER USER '%s'@'%%' ACCOUNT %s", w.Database.User, state))
		}
	}
	return []outage{
		{"stopped", func() func() { each((*proxy.TCP).Down); return up }},
		{"frozen", func() func() { each((*proxy.TCP).Freeze); return up }},
		{"refusing", func() func() {
			setAccounts("LOCK")
			each((*proxy.TCP).Cut)
			return func() { setAccounts("UNLOCK") }
		}},
	}
}

func outagesOfEngine(t *testing.T, workloads []workload) []outage {
	t.Helper()
	front := proxy.NewSearch(t, workloads[0].Search.URL)
	for _, w := range workloads {
		w.Set("target.url", front.URL)
	}
	inject := func(fault proxy.Fault) (end func()) {
		front.Inject(func(*proxy.Request) proxy.Fault { return fault })
		return func() { front.Inject(nil) }
	}
	return []outage{
		{"stopped", func() func() { return inject(proxy.Fault{Drop: true}) }},
		{"frozen", func() func() {
			thawed := make(chan struct{})
			end := inject(proxy.Fault{Hold: thawed})
			return func() { end(); close(thawed) }
		}},
		{"refusing all requests", func() func() { return inject(proxy.Fault{Status: http.StatusServiceUnavailable}) }},
		{"refusing the login", func() func() { return inject(proxy.Fault{Status: http.StatusUnauthorized}) }},
	}
}

func outagesOfDisk(t *testing.T, workloads []workload) []outage {
	t.Helper()
	disk := harness.SmallDisk(t, 128<<20)
	faults := harness.NewFaultyDisk(t)
	for i, w := range workloads {
		w.StartRun = faults.Start
		w.Set("queue.max_disk", "32MiB")
		w.Set("data_dir", filepath.Join(disk, fmt.Sprint("data", i)))
	}
	fillUp := func() (free func()) {
		filler, err := os.Create(filepath.Join(disk, "filler"))
		harness.Must(t, err)
		block := make([]byte, 1<<20)
		fill := func() {
			for full := error(nil); full == nil; {
				_, full = filler.Write(block)
			}
		}
		fill()
		stop := repeat(50*time.Millisecond, fill) // it also takes what Tailrace frees
		return func() {
			stop()
			harness.Must(t, filler.Close())
			harness.Must(t, os.Remove(filler.Name()))
		}
	}
	return []outage{
		{"frozen", faults.Freeze},
		{"failing", func() func() { return faults.Fail(syscall.EIO) }},
		{"read-only", func() func() { return faults.Fail(syscall.EROFS) }},
		{"full", fillUp},
	}
}

func outagesOfKafka(t *testing.T, workloads []workload) []outage {
	t.Helper()
	cluster := servers.PrivateKafka(t, servers.KafkaOptions{ACLs: true})
	for _, w := range workloads {
		onKafka(w.Pipeline, cluster)
	}
	node := cluster.Nodes[0]
	return []outage{
		{"refusing writes", func() func() { return denyKafkaWrites(t, cluster.Admin(t)) }},
		{"frozen", func() func() { node.Freeze(); return node.Thaw }},
		{"stopped", func() func() { node.Kill(); return func() { node.Start(t) } }},
	}
}

// denyKafkaWrites leaves all other operations on the topics allowed, so that Kafka answers whatever it is asked.
func denyKafkaWrites(t *testing.T, admin *kadm.Client) (allow func()) {
	t.Helper()
	allTopics := func() *kadm.ACLBuilder { return kadm.NewACLs().Topics("*").ResourcePatternType(kadm.ACLPatternLiteral) }
	denial := allTopics().Deny("User:*").DenyHosts("*").Operations(kadm.OpWrite)
	for _, acl := range []*kadm.ACLBuilder{allTopics().Allow("User:*").AllowHosts("*").Operations(kadm.OpAll), denial} {
		created, err := admin.CreateACLs(t.Context(), acl)
		harness.Must(t, err)
		harness.Must(t, created[0].Err)
	}
	return func() {
		deleted, err := admin.DeleteACLs(t.Context(), denial)
		harness.Must(t, err)
		harness.Must(t, deleted[0].Err)
	}
}
