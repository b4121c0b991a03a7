//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// browser is one tab of a headless Chromium. A script error or a breach of the
// content security policy fails its test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "these tests need chromium on the PATH; install it, on Debian with: apt-get install chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Getuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "no-first-run", "disable-quic", "disable-gpu"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// With no directory named, chromedp makes a fresh profile and removes it.
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))

	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range messages {
			// Chromium logs every status of 400 and over, a refused form's too.
			if err == nil && (message.Type == "error" || message.Type == chromedp.ConsoleException) && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the browser reports: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load runs steps that lead to another page, and waits until its script has run.
// chromedp's own wait would take a change of the history's state for the new page.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.awaitPage(func() { b.do(steps...) })
}

// loadByScript runs a script that leads to another page. The page may be gone before Chromium
// reports the script's result, so only the arrival of the next page tells that it worked.
func (b *browser) loadByScript(script string) {
	b.t.Helper()
	b.awaitPage(func() { _ = chromedp.Do(b.ctx, chromedp.Evaluate[chromedp.Void](script)) })
}

func (b *browser) awaitPage(leave func()) {
	b.t.Helper()
	evaluate[bool](b, `addEventListener("pageshow", () => delete window.leaving, { once: true }); window.leaving = true`)
	leave()
	harness.WaitFor(b.t, "the next page", func() bool {
		// Evaluating fails while the page is being replaced.
		arrived, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!window.leaving && document.readyState === "complete"`))
		return arrived
	})
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(b.t, err)
	return result
}

func (b *browser) keys(text string) { b.do(chromedp.KeyEvent(text)) }

// tabTo presses Tab until the control with this label has the focus.
func (b *browser) tabTo(label string) {
	b.t.Helper()
	for range 60 {
		if evaluate[string](b, `(document.activeElement.labels?.[0] ?? document.activeElement).innerText.trim()`) == label {
			return
		}
		b.keys(kb.Tab)
	}
	b.t.Fatalf("Tab does not reach %q in: %s", label, b.text("body"))
}

// fill replaces an input's text, which Tab has selected.
func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.tabTo(label)
	b.keys(text)
}

func (b *browser) press(label string) {
	b.t.Helper()
	b.tabTo(label)
	b.enter()
}

func (b *browser) enter() { b.load(chromedp.KeyEvent(kb.Enter)) }

func (b *browser) text(selector string) string {
	return strings.Join(strings.Fields(evaluate[string](b, `document.querySelector(%q).innerText`, selector)), " ")
}

func (b *browser) waitForText(selector, want string) {
	b.t.Helper()
	harness.WaitFor(b.t, want+" in "+selector, func() bool { return strings.Contains(b.text(selector), want) })
}

func (b *browser) signIn(token string) {
	b.fill("Admin token", token)
	b.enter()
}

// back is the browser's own button.
func (b *browser) back() { b.loadByScript(`history.back()`) }

func (b *browser) cookies() (cookies []*http.Cookie) {
	b.t.Helper()
	found, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	require.NoError(b.t, err)
	for _, cookie := range found.Cookies {
		cookies = append(cookies, &http.Cookie{Name: cookie.Name, Value: cookie.Value})
	}
	return cookies
}
