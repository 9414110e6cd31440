package front

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/lagmon"
)

type electedAt string

func (address electedAt) Leader() (string, bool) { return string(address), false }

func TestAStandbyRelaysToTheSourceOnlyOnce(t *testing.T) {
	proxy := NewProxy(ProxyOptions{
		Config: &config.Config{Listen: "127.0.0.1:0"}, Health: func() lagmon.Dependencies { return lagmon.Dependencies{} }, Logger: zap.NewNop(),
	})
	get := func(path, relayed string) string {
		reply, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
		request.Header.Set(relayedHeader, relayed)
		proxy.ServeHTTP(reply, request)
		return reply.Body.String()
	}
	assert.Contains(t, get("/v1/status", ""), "Connecting to Kafka.")
	assert.Contains(t, get("/metrics", ""), `tailrace_state{state="unknown"} 1`)

	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from the source") }))
	defer source.Close()
	proxy.SetElection(electedAt(source.URL))
	assert.Equal(t, "from the source", get("/v1/history", ""))
	assert.Contains(t, get("/v1/history", "1"), "No source is active.")
}
