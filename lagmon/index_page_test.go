package lagmon

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"tailrace/internal/explanation"
	"tailrace/internal/finding"
	"tailrace/lagmon/report"
)

// A fakeShop has the rule and the documents of the index products, and carries out its operations.
type fakeShop struct {
	mu sync.Mutex
	// requests lists what would have changed something.
	requests []string
	// replies has the lines with which operations answer. An empty one ends the reply.
	replies chan string
}

func (f *fakeShop) note(request string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, request)
}

func (f *fakeShop) noted() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

func (*fakeShop) YAML(string) (string, error) {
	return "table: shop.products\nwhere: note <> '" + markup + "'\n", nil
}

func (*fakeShop) Explain(context.Context, string) (explanation.Index, error) {
	query := explanation.Query{Entry: "brand", SQL: "SELECT name FROM brands", Reads: []explanation.Read{{Table: "brands", Scan: true}}}
	return explanation.Index{
		Mapping:  map[string]any{"properties": map[string]any{"brand": map[string]any{"properties": map[string]any{"name": map[string]any{"type": "text"}}}}},
		Queries:  []explanation.Query{query},
		Tables:   []explanation.Table{{Table: "shop.brands", Text: "A change is looked up."}},
		Warnings: []finding.Finding{{Text: "The join has no index.", Fix: "add one" + markup}},
	}, nil
}

func (f *fakeShop) Compare(_ context.Context, index, id string) (report.Comparison, error) {
	c := report.Comparison{Index: index, ID: id, Document: id, Fields: []report.Field{}}
	switch id {
	case "7":
		c.Document = report.Current
		c.Fields = []report.Field{
			{Path: "name" + markup, MySQL: new(markup), Index: new(markup)},
			{Path: "stamp", Index: new("1"), Ignored: true},
			{Path: "views", MySQL: new("18446744073709551615"), Index: new("18446744073709551615")},
		}
		if !slices.Contains(f.noted(), "repair products/7") {
			c.Document, c.Differing, c.Fields[2].Index, c.Fields[2].Differs = report.Stale, 1, new("18446744073709551614"), true
		}
	case report.Missing:
		c.Fields, c.Parked = []report.Field{{Path: "price", MySQL: new(`"many"`), Differs: true}}, "not a number"+markup
	case report.Extra:
		c.Fields = []report.Field{{Path: "price", Index: new("5"), Differs: true}}
	case "large":
		c.Document, c.Differing, c.Omitted = report.Stale, 1, 5000
		c.Fields = []report.Field{{Path: "text", MySQL: new(strings.Repeat("a", 1000)), Index: new(strings.Repeat("b", 1000)), Differs: true, Cut: true}}
	}
	return c, nil
}

func (f *fakeShop) Repair(_ context.Context, index, id string) error {
	if id == report.Extra {
		return fmt.Errorf("%w: another pipeline owns the index", ErrRefused)
	}
	f.note("repair " + index + "/" + id)
	return nil
}

func (f *fakeShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the test checks what was noted
	f.note(r.URL.Path + " " + string(body))
	for {
		select {
		case <-r.Context().Done():
			return
		case line := <-f.replies:
			if line == "" {
				return
			}
			fmt.Fprintln(w, line)
			_ = http.NewResponseController(w).Flush() // the test checks what the page shows
		}
	}
}

func (f *fakeShop) reply(lines ...string) {
	for _, line := range lines {
		f.replies <- line
	}
}

func TestIndexPageInChromium(t *testing.T) {
	s, shop := newSim("orders", "products"), &fakeShop{replies: make(chan string, 8)}
	products := s.index("products")
	products.SpotCheck, products.Warnings = SpotCheck{Checked: 1234, Differed: 2, At: time.Now()}, []string{"warning" + markup}
	products.Jobs = []Job{{Kind: "copy", Reason: "reason" + markup, Since: time.Now(), Done: 10, Total: 40}}
	products.Tenants = &report.Tenants{Count: 1500, WaitingCount: 3, Waiting: []report.WaitingTenant{{Database: "shop_7", Table: "t", Reason: markup}}}
	r := startRig(t, s, Options{Token: "secret", Documents: shop, Rules: shop})
	defer r.stop()
	routes := http.NewServeMux()
	routes.Handle("/", r.monitor.Handler())
	for _, name := range []string{"verify", "resync", "reindex"} {
		routes.Handle("POST /v1/"+name, r.monitor.Guard(shop))
	}
	server := httptest.NewServer(routes)
	defer server.Close()
	defer server.CloseClientConnections()
	p := openPage(t, server.URL+"/#index=products&id=7")

	t.Log("a shared address shows what is open, and the rest needs the token")
	p.awaitText("#index-notes", "warning"+markup)
	p.awaitText("#jobs", "10 of about 40 rows")
	p.awaitText("#tenants-count", "1,500 in all, 3 waiting")
	p.awaitText("#tenants", "shop_7.t"+markup+"And 2 more.")
	p.awaitText("#checks", "1,234")
	p.awaitText("#events", "A copy job was scheduled: reason"+markup)
	for _, guarded := range []string{"#comparison", "#rule", "#explanation"} {
		p.awaitText(guarded, "needs the token")
	}
	p.press("#operations [value=resync]")
	p.enter("#token", "wrong")
	p.awaitText("#unlock[open]", "The token is wrong.")
	p.enter("#token", "secret")
	p.awaitText("#confirm[open]", "Resync products?")
	p.do(chromedp.KeyEvent("\r")) // the focus is on Cancel
	p.awaitText("#rule", "note <> '"+markup)
	for _, text := range []string{"add one" + markup, "A change is looked up.", "It reads all of brands.", `brand.name: {"type":"text"}`} {
		p.awaitText("#explanation", text)
	}

	t.Log("the difference comes first, with every digit")
	p.awaitText("#comparison tbody tr:first-child.differs", "1844674407370955161518446744073709551614")
	p.await(`[...document.querySelectorAll("#comparison mark")].map(mark => mark.textContent).join() === "5,4"`)
	p.awaitText("#comparison", "not counted as a difference")
	p.awaitText("#comparison", "name"+markup)
	p.awaitText("#document-trace", "products/7: ")
	p.await(`!document.querySelector("main img")`)
	p.shoot("index")
	p.press("#comparison [data-action=repair]")
	p.awaitText("#confirm[open]", "Repair products/7?")
	assert.Empty(t, shop.noted(), "nothing has been confirmed yet")
	p.press("#confirm-yes")
	p.awaitText("#comparison", "The index now agrees with MySQL.")
	p.await(`!document.querySelector("#comparison :is(.differs, button)")`)
	p.awaitText("#events", "The repair of a document was requested.")

	t.Log("each operation shows its progress and its result")
	p.press("#operations [value=verify]")
	p.awaitText("#confirm[open]", "Verify products?")
	p.do(chromedp.Focus(chromedp.CSS("#confirm-option")), chromedp.KeyEvent(" "))
	p.shoot("confirm")
	p.press("#confirm-yes")
	shop.reply(`{"index":"products","done":500,"total":1200}`)
	p.awaitText("#operation", "500 of about 1,200 rows")
	shop.reply(`{"outcome":{"index":"products","checked":1200,"missing":1,"remaining":1,"examples":[{"id":"missing","kind":"missing"}]}}`, `{"finished":true}`, "")
	p.awaitText("#operation", "1,200 rows compared; 1 missing, 0 stale, 0 extra; 0 repaired, 1 remaining.")
	p.press("#operation a")
	p.awaitText("#comparison", "Parked: not a number"+markup)
	p.awaitText("#comparison .differs", `"many"absent`)
	for _, c := range []struct{ name, line, want string }{
		{"resync", `{"outcome":{"index":"products","held_removals":5000}}`, "tailrace resync products --allow-deletes"},
		{"reindex", `{"outcome":{"index":"products","live":"products-2","previous":["products-1"]}}`, "The alias products points to products-2."},
		{"resync", `{"error":"the index is closed"}`, "the index is closed"},
		{"verify", `{"index":"products"}`, "The connection was lost."},
	} {
		p.press("#operations [aria-disabled=false][value=" + c.name + "]")
		p.press("#confirm[open] #confirm-yes")
		shop.reply(c.line, "")
		p.awaitText("#operation", c.want)
		p.await(`!document.querySelector("#operations [aria-disabled=true]")`)
		for len(shop.replies) > 0 { // the next operation must not get this one's end
			time.Sleep(simStep)
		}
	}
	const plain = ` {"index":"products"}`
	assert.Equal(t, []string{
		"repair products/7", `/v1/verify {"index":"products","repair":true}`,
		"/v1/resync" + plain, "/v1/reindex" + plain, "/v1/resync" + plain, "/v1/verify" + plain,
	}, shop.noted())

	t.Log("the other kinds of document, on a phone")
	p.do(chromedp.EmulateViewport(375, 700))
	p.enter("#document-id", report.NoRow)
	p.awaitText("#comparison", "MySQL has no row with this id")
	p.enter("#document-id", report.Extra)
	p.awaitText("#comparison .differs", "absent5")
	p.press("#comparison [data-action=repair]")
	p.press("#confirm[open] #confirm-yes")
	p.awaitText("#repair-error", "another pipeline owns the index")
	p.enter("#document-id", "large")
	p.awaitText("#comparison", "5,000 more fields are not shown")
	p.await(`location.hash === "#index=products&id=large" && document.documentElement.scrollWidth <= 375`)
	p.shoot("index-phone")
	p.press("#operations [value=reindex]")
	p.awaitText("#confirm[open]", "Reindex products?")
	p.do(chromedp.KeyEvent(kb.Escape))

	t.Log("nothing of one index stays on another's page")
	p.await(`!document.querySelector("dialog[open]") && (location.hash = "index=orders")`)
	p.awaitText("#comparison", "Give an id")
	p.await(`!document.querySelector("#operation").textContent && !document.querySelector("#events").textContent.includes("repair")`)
	p.await(`document.querySelector("#tenants-card").hidden`)
	p.await(`location.hash = "index=constructor"`)
	p.awaitText("#index-notes", "no index of that name")
	p.press("#index-page nav a")
	p.await(`document.querySelector("#lag-chart canvas").clientWidth > 200`)
	assert.Len(t, shop.noted(), 6)
}
