package lagmon

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tailrace/integration/servers"
)

const markup = `<img src=x onerror="document.title='ran'"><b>`

// A page is the dashboard, open in Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
}

func openPage(t *testing.T, url string) *page {
	t.Helper()
	browser := chromedp.ExecPath(servers.Chromium(t))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// The sandbox does not start as root, which is how containers run tests.
	options := append(chromedp.DefaultExecAllocatorOptions[:], browser, chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	console, drained := chromedp.Console(ctx), make(chan struct{})
	t.Cleanup(func() { cancel(); <-drained })
	go func() {
		defer close(drained)
		for message, err := range console {
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the page logged: %s", message)
			}
		}
	}()
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url)); err != nil {
		t.Fatalf("open the dashboard in Chromium: %v", err)
	}
	return &page{t, ctx}
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *page) await(condition string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if holds {
			return
		} else if err != nil || time.Now().After(deadline) {
			text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			p.t.Fatalf("never true: %s (%v)\n%s", condition, err, text)
		}
	}
}

func (p *page) awaitText(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%s)", selector, strconv.Quote(text)))
}

// shoot saves a screenshot if TAILRACE_TEST_SCREENSHOTS names a folder.
func (p *page) shoot(name string) {
	p.t.Helper()
	if dir := os.Getenv("TAILRACE_TEST_SCREENSHOTS"); dir != "" {
		time.Sleep(4 * time.Second)
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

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
	p.do(chromedp.SendKeys(chromedp.CSS("#token"), "secret\r"))
	p.awaitText("#parked", "id"+markup)
	p.awaitText("#parked", "reason"+markup)
	p.await(`!document.querySelector("main img")`)

	t.Log("the keyboard reaches the controls, and an update does not take the focus")
	p.do(chromedp.SendKeys(chromedp.CSS("#trace-id"), "0\r"))
	p.awaitText("#trace", "update")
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
	p.do(chromedp.KeyEvent("\r"), chromedp.Focus(chromedp.CSS("#retry")), chromedp.KeyEvent("\r"))
	p.awaitText("#retried", "Sent 1 again")
	p.awaitText("#diagnosis", "up to date")

	server.Close()
	p.awaitText("#state", "unknown")
}
