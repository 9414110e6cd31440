package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

func TestLagAlertRules(t *testing.T) {
	t.Parallel()
	// Launch leaves files in its working directory, so it gets a copy.
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS("../deploy/prometheus")))
	result := harness.Launch(t, dir, nil, servers.Promtool(t), "test", "rules", "alerts_test.yml").Exit()
	if result.Code != 0 {
		t.Fatal(result.Output())
	}
}

// A lagPrometheus scrapes one pipeline with the shipped rules, but with a lag threshold of 2 s.
type lagPrometheus struct {
	addr  string
	began time.Time
}

func startLagPrometheus(t *testing.T, p *harness.Pipeline) lagPrometheus {
	t.Helper()
	rules, err := os.ReadFile("../deploy/prometheus/alerts.yml")
	harness.Must(t, err)
	p.WriteFile("alerts.yml", strings.ReplaceAll(string(rules), "tailrace_lag_seconds > 60", "tailrace_lag_seconds > 2"))
	config := p.WriteFile("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 500ms}, rule_files: [alerts.yml],
  scrape_configs: [{job_name: tailrace, static_configs: [{targets: [%q]}]}]}`, p.Listen()))
	addr, err := servers.FreeAddr()
	harness.Must(t, err)
	harness.Launch(t, p.Dir, nil, servers.Prometheus(t), "--config.file="+config, "--web.listen-address="+addr,
		"--storage.tsdb.path="+filepath.Join(p.Dir, "prometheus"))
	return lagPrometheus{addr, time.Now()}
}

// hasData reports whether a query has given a number at any time since the start.
func (s lagPrometheus) hasData(query string) bool {
	var reply struct {
		Data struct{ Result []struct{ Values [][2]any } }
	}
	parameters := url.Values{"query": {query}, "step": {"1"}, "start": {fmt.Sprint(s.began.Unix())}, "end": {fmt.Sprint(time.Now().Unix())}}
	lagGetJSON("http://"+s.addr+"/api/v1/query_range?"+parameters.Encode(), &reply)
	for _, series := range reply.Data.Result {
		if slices.ContainsFunc(series.Values, func(point [2]any) bool { return point[1] != "NaN" }) {
			return true
		}
	}
	return false
}

func (s lagPrometheus) pagesFor(stage string) bool {
	var reply struct {
		Data struct {
			Alerts []struct {
				State  string
				Labels map[string]string
			}
		}
	}
	lagGetJSON("http://"+s.addr+"/api/v1/alerts", &reply)
	for _, alert := range reply.Data.Alerts {
		if alert.State == "firing" && alert.Labels["alertname"] == "TailraceSearchLate" && alert.Labels["stage"] == stage {
			return true
		}
	}
	return false
}

// watchDashboard keeps the page open in Chromium, and returns a function that gives the stage marked as the slow one.
func watchDashboard(t *testing.T, address string) (marked func() string) {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(servers.Chromium(t)), chromedp.NoSandbox, chromedp.WSURLReadTimeout(harness.Patience))
	browser, closeBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	watchdog := time.AfterFunc(harness.Patience, closeTab)
	defer watchdog.Stop()
	if err := chromedp.Do(tab, chromedp.Navigate("http://"+address)); err != nil {
		t.Fatalf("open the dashboard in Chromium: %v", err)
	}
	return func() string {
		ctx, cancel := context.WithTimeout(tab, harness.Patience)
		defer cancel()
		stage, err := chromedp.Run(ctx, chromedp.Evaluate[string](`document.querySelector(".stage.slow")?.dataset.stage ?? ""`))
		harness.Must(t, err)
		return stage
	}
}

func TestLagDrill(t *testing.T) {
	t.Parallel()
	p := newLagProbe(t, servers.MySQL(t).NewDatabase(t))
	front := p.ProxyTarget()
	prometheus := startLagPrometheus(t, p.Pipeline)
	// The first copy cannot end while the engine takes no writes, so Prometheus is sure to see it.
	harness.Must(t, p.insert(p.Database))
	held := make(chan struct{})
	front.Inject(proxy.EveryBulk(proxy.Fault{Hold: held}))
	p.Start()
	p.Eventually("Prometheus sees the copy", func() bool { return prometheus.hasData("tailrace_job_done_rows") })
	close(held)
	p.RequireEqual()
	marked := watchDashboard(t, p.Listen())
	stop := p.load(p.Database)
	everywhere := func(stage string, words ...string) {
		t.Helper()
		harness.Mentions(t, p.awaitBlame(stage).Diagnosis, words...)
		p.Eventually("the alert names "+stage, func() bool { return prometheus.pagesFor(stage) })
		p.Eventually("the dashboard marks "+stage, func() bool { return marked() == stage })
		p.awaitBlame(stage)
	}

	front.Inject(proxy.EveryBulk(proxy.Fault{Delay: 3 * time.Second}))
	everywhere("index", "search engine", "more indexers would not help")
	front.Inject(nil)
	p.catchUp()

	for _, stage := range []string{"read", "commit", "dispatch", "pull", "index"} {
		p.Eventually("the last alert ends", func() bool { return !prometheus.pagesFor(stage) })
		p.Do("pause", stage)
		everywhere(stage, "tailrace resume "+stage)
		harness.Mentions(t, p.Command("status").Stdout, "STALLED", stage+" stage has been paused", "<- bottleneck, paused")
		p.Do("resume", stage)
		p.catchUp()
	}
	stop()
	p.RequireEqual()

	var grafana struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile("../deploy/grafana/tailrace.json")
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &grafana))
	if len(grafana.Panels) == 0 {
		t.Fatal("the Grafana dashboard has no panels")
	}
	variables := strings.NewReplacer("$instance", ".*", "$__rate_interval", "10s")
	for _, panel := range grafana.Panels {
		for _, target := range panel.Targets {
			// A panel's fallback for "none" would always give data.
			query, _, _ := strings.Cut(variables.Replace(target.Expr), " or on ()")
			if !prometheus.hasData(query) {
				t.Errorf("no data for %s", query)
			}
		}
	}
}
