package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/integration/harness"
	"tailrace/integration/servers"
)

// receiveAlerts starts a receiver that fails once, with an answer that quotes its URL.
func receiveAlerts(t *testing.T) (webhook string, posted func() []string) {
	t.Helper()
	var mu sync.Mutex
	var texts []string
	refusals := 1
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		mu.Lock()
		defer mu.Unlock()
		if refusals--; refusals >= 0 {
			http.Error(w, r.URL.Path, http.StatusBadGateway)
			return
		}
		texts = append(texts, body.Text)
	}))
	t.Cleanup(receiver.Close)
	return receiver.URL + "/hidden-path", func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(texts)
	}
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	webhook, posted := receiveAlerts(t)
	p, _ := counters(t, servers.MySQL(t), 10)
	withoutSpotChecks(p)
	startEqual(p)
	p.Set("alerts", map[string]any{"webhook": webhook, "lag_over": "2s"})
	reloaded := p.Standalone("reload")
	require.Zero(t, reloaded.Code, reloaded.Output())

	p.Do("pause", "dispatch")
	p.Database.Exec(t, "INSERT INTO t VALUES (987654321, 0, 'private words')")
	p.Eventually("the trouble is posted", func() bool { return len(posted()) > 0 })
	harness.Mentions(t, posted()[0], "Alert: ", p.Database.Name, "tailrace resume dispatch")
	status := p.Status().Text

	t.Log("a restart ends the pause, and the next process posts the end")
	p.Stop()
	startEqual(p)
	p.Eventually("the end is posted", func() bool { return strings.HasPrefix(posted()[len(posted())-1], "Resolved: ") })
	assert.Len(t, posted(), 2)
	for _, private := range []string{"987654321", "private words", "hidden-path", strings.TrimSuffix(webhook, "/hidden-path")} {
		assert.NotContains(t, strings.Join(posted(), " ")+p.WholeLog()+status+reloaded.Output(), private)
	}
}
