package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"asiai-proxy/internal/dev/e2e/rig"
)

// A browserTab is a page in headless Chromium, which chromedp finds on PATH or in its usual place.
type browserTab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func openBrowser(t *testing.T) *browserTab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.StartTimeout(rig.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	tab, messages := &browserTab{t: t, ctx: ctx}, chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			tab.mu.Lock()
			tab.console = append(tab.console, message.Text)
			tab.mu.Unlock()
		}
	}()
	tab.do(chromedp.EmulateViewport(1280, 900))
	return tab
}

// quiet fails on any console message: that is where script errors and whatever the policy blocks go.
func (b *browserTab) quiet() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.console) > 0 {
		b.t.Errorf("the console has:\n%s", strings.Join(b.console, "\n"))
	}
}

// within returns the tab's context with a deadline, for one step.
func (b *browserTab) within() context.Context {
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.within(), steps...); err != nil {
		b.t.Fatal(err)
	}
}

func inBrowser[T any](b *browserTab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.within(), chromedp.Evaluate[T](script))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

// until waits for a script to give true.
func (b *browserTab) until(script string) {
	b.t.Helper()
	rig.Eventually(b.t, func() error {
		if !inBrowser[bool](b, script) {
			return fmt.Errorf("%s is false", script)
		}
		return nil
	})
}

// sees waits until the first element that the selector finds is visible and holds each phrase.
func (b *browserTab) sees(selector string, phrases ...string) {
	b.t.Helper()
	script := fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText.replace(/\s+/g, " ") : "")(document.querySelector(%q))`, selector)
	rig.Eventually(b.t, func() error {
		text, err := chromedp.Run(b.within(), chromedp.Evaluate[string](script))
		for _, phrase := range phrases {
			if err == nil && !strings.Contains(text, phrase) {
				err = fmt.Errorf("%s does not show %q: %q", selector, phrase, text)
			}
		}
		return err
	})
}

// click finds and clicks in one step, since the page may replace the element between two.
func (b *browserTab) click(selector string) {
	b.t.Helper()
	rig.Eventually(b.t, func() error {
		_, err := chromedp.Run(b.within(), chromedp.Evaluate[bool](fmt.Sprintf(`document.querySelector(%q).click(), true`, selector)))
		return err
	})
}

func (b *browserTab) hover(selector string) {
	b.t.Helper()
	at := inBrowser[[2]float64](b, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%q))`, selector))
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
}

// awaitFrame waits until the page has been drawn at that width. Only then has it been told of the
// change, and dropped a tooltip that was placed for the old width.
func (b *browserTab) awaitFrame(width int64) {
	b.t.Helper()
	b.until(fmt.Sprintf(`innerWidth === %d`, width))
	inBrowser[bool](b, `window.drawn = false, requestAnimationFrame(() => (window.drawn = true)), true`)
	b.until(`window.drawn`)
}

// looksRight checks the page on a desktop and a phone, light and dark, and keeps a picture of each.
func (b *browserTab) looksRight(name string) {
	b.t.Helper()
	for _, width := range []int64{360, 1280} {
		backgrounds := map[string]bool{}
		for _, scheme := range []string{"dark", "light"} {
			b.do(chromedp.EmulateViewport(width, 900))
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
			if _, err := chromedp.Call(b.within(), emulation.SetEmulatedMedia, media); err != nil {
				b.t.Fatal(err)
			}
			b.awaitFrame(width)
			backgrounds[inBrowser[string](b, `getComputedStyle(document.documentElement).backgroundColor`)] = true
			if needed := inBrowser[int64](b, `document.documentElement.scrollWidth`); needed > width {
				b.t.Errorf("%s needs %d pixels on a screen of %d", name, needed, width)
			}
			const pngQuality = 100 // any less gives a JPEG
			picture, err := chromedp.Run(b.within(), chromedp.FullScreenshot(pngQuality))
			if err == nil {
				err = os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
		if len(backgrounds) != 2 {
			b.t.Errorf("%s is the same light and dark: %v", name, backgrounds)
		}
	}
}
