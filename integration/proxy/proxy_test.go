package proxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/integration/servers"
)

func TestTCPFaultsHitOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	tcp := NewTCP(t, servers.MySQL(t).Addr)
	through, err := servers.ConnectMySQL(tcp.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer through.Close()
	fetch := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		var text string
		return through.Root.QueryRowContext(ctx, "SELECT REPEAT('x', 5000)").Scan(&text)
	}
	for name, inject := range map[string]func(){"CutAfter": func() { tcp.CutAfter(1000) }, "Silence": tcp.Silence} {
		inject()
		if fetch(2*time.Second) == nil {
			t.Errorf("a query passed after %s", name)
		}
		if err := fetch(time.Minute); err != nil {
			t.Errorf("a new connection after %s: %v", name, err)
		}
	}
	tcp.Down()
	if fetch(time.Minute) == nil {
		t.Error("a query passed while down")
	}
}

func TestSearchRecordsOnlyWhatTheEngineAccepted(t *testing.T) {
	t.Parallel()
	search := servers.Search(t)
	index, front := search.NewIndexName(t), NewSearch(t, search.URL)
	client := &servers.SearchServer{URL: front.URL}
	put := func(id, n int) string { return fmt.Sprintf("{\"index\":{\"_id\":\"%d\"}}\n{\"n\":%d}\n", id, n) }
	bulk := func(items ...string) (string, error) {
		body, err := client.Call(http.MethodPost, "/"+index+"/_bulk?filter_path=errors,items.*.status", strings.Join(items, ""))
		return string(body), err
	}
	front.Inject(RejectOnce("1", NextBulks(Fault{Status: http.StatusBadGateway}, Fault{LoseReply: true})))

	const mixed = `{"errors":true,"items":[{"index":{"status":429}},{"index":{"status":201}},{"delete":{"status":404}}]}`
	if got, err := bulk(put(1, 9), put(2, 5), "{\"delete\":{\"_id\":\"3\"}}\n"); got != mixed {
		t.Errorf("got %s, %v", got, err)
	}
	for _, items := range [][]string{{put(2, 1)}, {put(1, 1), put(2, 4), put(3, 1)}} {
		if _, err := bulk(items...); err == nil {
			t.Error("a request with a fault succeeded")
		}
	}
	want := []string{"2 went from n = 5 back to 4", "3 came back after its delete, with n = 1"}
	if got := Backward(front.Writes(index), "n"); !slices.Equal(got, want) || front.Faults() != 3 {
		t.Errorf("got %q after %d faults", got, front.Faults())
	}
}
