package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"tailrace/integration/harness"
	"tailrace/integration/proxy"
	"tailrace/lagmon/report"
)

func TestFailingBackgroundLoopsShowInTheStatusUntilTheySucceed(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	m.AddIndex("{table: products}")
	m.Start()
	m.Wait()
	m.front.Inject(func(request *proxy.Request) proxy.Fault {
		switch {
		case strings.Contains(request.URL.Path, "/_recovery"):
			return proxy.Fault{Status: http.StatusInternalServerError}
		case strings.Contains(request.URL.Path, "/_search"):
			return proxy.Fault{Status: http.StatusBadGateway}
		}
		return proxy.Fault{}
	})
	awaitStatus(t, m.Pipeline, "both loops fail", func(s *report.Status) bool {
		fails := func(name string) bool {
			return slices.ContainsFunc(s.FailingLoops, func(loop report.FailingLoop) bool { return loop.Name == name })
		}
		return fails("checking the indexes") && fails("a spot check")
	})
	harness.Mentions(t, m.Command("status").Stdout, "Checking the indexes fails", "500", "A spot check fails", "502")

	m.front.Inject(func(*proxy.Request) proxy.Fault { return proxy.Fault{} })
	awaitStatus(t, m.Pipeline, "no loop fails", func(s *report.Status) bool { return len(s.FailingLoops) == 0 })
}
