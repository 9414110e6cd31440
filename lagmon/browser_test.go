package lagmon

import (
	"context"
	"fmt"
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

// press waits for a control, and presses Enter on it. A click could miss, since the page moves as it updates.
func (p *page) press(selector string) {
	p.t.Helper()
	p.await(fmt.Sprintf("(control => (control?.focus(), control && control === document.activeElement))(document.querySelector(%q))", selector))
	p.do(chromedp.KeyEvent("\r"))
}

// enter replaces the text of an input, and presses Enter.
func (p *page) enter(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("(input => (input.focus(), input.select(), input === document.activeElement))(document.querySelector(%q))", selector))
	p.do(chromedp.KeyEvent(text + "\r"))
}

// shoot saves a screenshot if TAILRACE_TEST_SCREENSHOTS names a folder.
func (p *page) shoot(name string) {
	p.t.Helper()
	if dir := os.Getenv("TAILRACE_TEST_SCREENSHOTS"); dir != "" {
		time.Sleep(2 * time.Second)
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
}
