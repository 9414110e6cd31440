package lagmon

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
)

func TestDashboardInChromium(t *testing.T) {
	s := newSim("orders", "products", "reviews")
	r := startRig(t, s, Options{Token: "secret", Version: "test"})
	defer r.stop()
	server := httptest.NewServer(r.monitor.Handler())
	defer server.Close()
	p := openPage(t, server.URL)

	p.awaitText("#diagnosis", "up to date")
	p.awaitText("#queues", "indexer-1")
	p.await(`document.querySelectorAll(".chart canvas").length === 2`)
	p.shoot("idle")

	ctx, stopLoad := context.WithCancel(context.Background())
	defer stopLoad()
	s.with(func() {
		s.indexes[1].Jobs = []Job{{Kind: "copy", Reason: "first load", Since: time.Now(), Stale: true, Done: 900_000, Total: 2_400_000}}
	})
	go func() {
		for ctx.Err() == nil {
			r.load(100 * time.Millisecond)
			s.with(func() {
				for i := range s.indexes[1].Jobs {
					s.indexes[1].Jobs[i].Done += 5000
				}
			})
		}
	}()
	p.awaitText("#indexes", "of about 2,400,000 rows")
	p.awaitText("#state", "copying")
	p.shoot("copying")

	s.with(func() { s.indexes[1].Jobs = nil })
	_ = s.Pause("dispatch")
	p.awaitText("#pipeline .slow b", "dispatch")
	p.shoot("stalled")

	t.Log("markup stays text, and keys need the token")
	s.with(func() {
		index := s.indexes[2]
		index.Table, index.Problem, index.Parked = "table"+markup, "problem"+markup, 1
		s.parked = []ParkedDocument{{Index: "reviews", ID: "id" + markup, Reason: "reason" + markup}}
	})
	p.awaitText("#indexes", "table"+markup)
	p.awaitText("#notes", "problem"+markup)
	p.awaitText("#parked", "needs the token")

	t.Log("Resume asks for the token on the screen, and goes on only with the right one")
	_ = s.Pause("copy")
	p.press("#resume [value=copy]")
	p.await(`(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)(document.querySelector("#token").getBoundingClientRect())`)
	p.do(chromedp.KeyEvent("wrong\r"))
	p.awaitText("#unlock[open]", "The token is wrong.")
	p.shoot("token")
	assert.Contains(t, s.Paused(), "copy")
	p.do(chromedp.KeyEvent("secret\r"))
	p.await(`!document.querySelector("#resume [value=copy]") && !document.querySelector("dialog[open]")`)
	p.await(`!document.body.textContent.includes("token is wrong")`)

	t.Log("the focus does not pass to the other stage's button")
	p.await(`document.activeElement.tagName !== "BUTTON"`)
	p.do(chromedp.KeyEvent("\r"))
	p.awaitText("#parked", "id"+markup)
	p.awaitText("#parked", "reason"+markup)
	p.await(`!document.querySelector("main img")`)

	t.Log("the keyboard reaches the controls, and an update does not take the focus")
	var id string
	s.with(func() { id = fmt.Sprint(s.dispatched) })
	p.enter("#trace-id", id)
	p.awaitText("#trace", "orders/"+id+": ")
	p.awaitText("#trace", "Waits at dispatch")
	assert.Contains(t, s.Paused(), "dispatch")
	p.do(chromedp.Focus(chromedp.CSS("#theme")), chromedp.KeyEvent("\r"), chromedp.KeyEvent("\t"))
	p.await(`getComputedStyle(document.body).backgroundColor === "rgb(12, 17, 23)"`)
	p.shoot("dark")
	s.with(func() { s.indexes[2].Problem = "" })
	p.await(`!document.querySelector("#notes").textContent.includes("problem")`)
	p.await(`document.activeElement.textContent === "Resume dispatch"`)

	p.do(chromedp.EmulateViewport(375, 700))
	p.await(`document.documentElement.scrollWidth <= 375`)
	p.shoot("phone")

	// By key: the page moves as the stall clears, and a click could miss.
	p.do(chromedp.KeyEvent("\r"))
	p.press("#parked-retry")
	p.awaitText("#parked-retried", "Sent 1 again")
	p.awaitText("#diagnosis", "up to date")
	p.awaitText("#trace", "Searchable") // it has updated by itself

	server.Close()
	p.awaitText("#state", "unknown")
}

// TestDashboardWithManyIndexesInChromium has 200 indexes with long names, of which two are in trouble.
func TestDashboardWithManyIndexesInChromium(t *testing.T) {
	const stalled, worn = "production_europe_marketplace_catalog_150", "production_europe_marketplace_catalog_199"
	names := make([]string, 200)
	for i := range names {
		names[i] = fmt.Sprintf("production_europe_marketplace_catalog_%03d", i)
	}
	s := newSim(names...)
	s.index(stalled).Stopped = "The index is closed, so nothing can be written to it or found in it. To fix it: open the index again."
	s.index(stalled).Jobs = []Job{{Kind: "copy", Since: time.Now(), Done: 900_000, Total: 2_400_000, Problem: "the index is closed"}}
	s.index(worn).Parked = 250
	for i := range 250 {
		s.parked = append(s.parked, ParkedDocument{Index: worn, ID: fmt.Sprint("doc-", i+1), Reason: "failed to parse field [price]"})
	}
	r := startRig(t, s, Options{Token: "secret"})
	defer r.stop()
	server := httptest.NewServer(r.monitor.Handler())
	defer server.Close()
	p := openPage(t, server.URL)

	t.Log("trouble comes first, and Queues opens on it")
	p.awaitText("#tally", "1 stalled · 1 degraded · 198 ok")
	p.awaitText("#indexes tr:nth-child(1) a", stalled)
	p.awaitText("#indexes tr:nth-child(2) a", worn)
	p.await(`document.querySelectorAll("#indexes a").length === 200`)
	p.await(fmt.Sprintf(`document.querySelector("#queues-index").value === %q`, stalled))
	p.await(`["#queues-index", "#trace-index"].every(id => {
		const select = document.querySelector(id), pen = document.createElement("canvas").getContext("2d");
		pen.font = getComputedStyle(select).font;
		return pen.measureText(select.value).width + 20 < select.clientWidth;
	})`)

	t.Log("every parked document can be reached")
	p.press("#parked [data-action=unlock]")
	p.enter("#token", "secret")
	p.awaitText("#parked tbody tr:last-child a", "doc-100")
	p.press("#parked-pages button:nth-of-type(3)")
	p.awaitText("#parked tbody tr:first-child a", "doc-101")
	p.do(chromedp.KeyEvent("\r"))
	p.awaitText("#parked tbody tr:last-child a", "doc-250")
	p.awaitText("#parked-pages", "201 to 250 of 250")
	p.shoot("many")

	t.Log("an index takes a few lines of a phone")
	p.do(chromedp.EmulateViewport(375, 700))
	p.await(`document.documentElement.scrollWidth <= 375`)
	p.await(`[...document.querySelectorAll("#indexes tbody tr")].every(row => row.offsetHeight > 0 && row.offsetHeight < 5 * 21)`)
	p.shoot("many-phone")

	t.Log("the focus stays on an index that changes places")
	p.await(`!document.querySelector("#indexes tr:nth-child(2) a").focus()`)
	s.with(func() { s.index(stalled).Stopped, s.index(stalled).Jobs = "", nil })
	p.awaitText("#indexes tr:nth-child(1) a", worn)
	p.await(fmt.Sprintf(`document.activeElement.textContent === %q`, worn))

	t.Log("the filter matches names and states")
	p.enter("#filter", "ok log_19")
	p.await(`document.querySelectorAll("#indexes a").length === 9`)
	p.press("#indexes a")
	p.awaitText("#index-name", "catalog_190")
}
