package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

func pageChat(model string) string {
	return fmt.Sprintf(`{"model": %q, "stream": true, "max_tokens": 40, "messages": [{"role": "user", "content": "Hello"}]}`, model)
}

func TestPageFollowsTheTraffic(t *testing.T) {
	proxy, tab := rig.Serve(t, rig.Args("--demo")), openBrowser(t)
	tab.do(chromedp.Navigate(proxy.URL + "/_asiai/"))
	tab.sees("main", "Nothing measured yet", "OPENAI_BASE_URL="+proxy.URL+"/v1")
	tab.looksRight("empty")

	// The button says so only for a moment. Where the browser gives no clipboard, the command is selected instead.
	inBrowser[bool](tab, `{
		const button = document.querySelector("#try + button");
		new MutationObserver(() => (window.copied ||= button.textContent === "Copied")).observe(button, {childList: true});
		button.click();
		true
	}`)
	tab.until(`window.copied || String(getSelection()).startsWith("curl")`)
	inBrowser[bool](tab, `getSelection().removeAllRanges(), true`)

	// The command that the page offers fills it, with no reload.
	offered := exec.CommandContext(rig.Within(t), "sh", "-c", inBrowser[string](tab, `document.querySelector("#try").textContent`))
	offered.WaitDelay = rig.Patience
	if out, err := offered.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	tab.sees("main", "The last hour simulated", "Tokens out 200")
	tab.hover(".plot")
	tab.sees(".tooltip", "sim-fast", "tok/s")

	client := `<img src=x> "` + strings.Repeat("long", 40)
	request, _ := http.NewRequestWithContext(rig.Within(t), http.MethodPost, proxy.URL+"/v1/chat/completions", strings.NewReader(pageChat("sim-slow")))
	request.Header.Set("X-Asiai-Client", client)
	request.Header.Set("X-Sim-Script", `{"fault": "hang", "after": 5}`)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	tab.sees("#now", "1 under way", "sim-slow", "5 chunks")
	response.Body.Close()
	tab.sees("#latest", "<img src=x>", "cancelled")
	tab.sees(".tooltip", "sim-fast") // it outlives the refresh
	tab.looksRight("overview")

	tab.click("#latest tbody a")
	tab.sees("main", "sim-slow cancelled", "Timeline", "estimate")
	tab.looksRight("request")
	for _, view := range []string{"requests", "connect", "benchmarks"} {
		tab.do(chromedp.Navigate(proxy.URL + "/_asiai/" + view))
		tab.looksRight(view)
	}
	tab.quiet()

	proxy.Stop()
	tab.sees("#offline", "does not answer")
}

func TestPageShowsARealEngineBehindAKey(t *testing.T) {
	engine := rig.LlamaCPP(t, rig.Tiny)
	port := rig.FreePort(t)
	rig.Run(t, rig.Args("serve", "--listen", rig.Address(port), "--api-key", "sesame"), rig.Upstream("llama", engine))
	base := "http://anyone:sesame@" + rig.Address(port)
	rig.Eventually(t, func() error { return rig.EnginesAreUp(base) })

	tab := openBrowser(t)
	tab.do(chromedp.Navigate(base + "/_asiai/"))
	tab.sees("main", "Nothing measured yet", "$ASIAI_API_KEY")
	if _, err := rig.Post(rig.URL(port)+"/v1/chat/completions", pageChat(rig.Tiny), "Authorization", "Bearer sesame"); err != nil {
		t.Fatal(err)
	}
	tab.sees("#by-model", "tiny llama")
	tab.click("#latest tbody a")
	tab.sees("main", "prefill", "decode", "Completion tokens 40 engine", "llama.cpp")
	tab.quiet()
}

func TestPageRestsWhileHidden(t *testing.T) {
	proxy, tab := rig.Serve(t, rig.Args("--demo")), openBrowser(t)
	tab.do(chromedp.Navigate(proxy.URL + "/_asiai/connect"))
	// A page's timers fire in the order they are due, so any poll comes before this one does.
	inBrowser[bool](tab, `{
		const threePollsMs = 3000, original = fetch;
		Object.defineProperty(document, "hidden", {value: true, writable: true});
		Object.assign(window, {fetches: 0, waited: false, fetch: (...args) => (window.fetches++, original(...args))});
		setTimeout(() => (window.waited = true), threePollsMs);
		true
	}`)
	tab.until(`window.waited`)
	if fetches := inBrowser[int](tab, `window.fetches`); fetches > 0 {
		t.Errorf("a hidden page polled %d times", fetches)
	}
	inBrowser[bool](tab, `document.hidden = false, document.dispatchEvent(new Event("visibilitychange"))`)
	tab.until(`window.fetches > 0`)
}

func TestPageAndReportShowBenchmarks(t *testing.T) {
	data, report := rig.DataDir(t.TempDir()), filepath.Join(t.TempDir(), "report.html")
	rig.Run(t, data, rig.Args("bench", "--demo", "--quick")).Output()
	rig.Run(t, data, rig.Args("bench", "--demo", "--quick", "--export", report)).Output()
	proxy, tab := rig.Serve(t, data, rig.Args("--demo")), openBrowser(t)

	tab.do(chromedp.Navigate(proxy.URL + "/_asiai/benchmarks"))
	tab.do(chromedp.Focus(chromedp.CSS(".plot")), chromedp.KeyEvent(kb.ArrowLeft))
	tab.sees(".tooltip", "2 · ", "tok/s")
	tab.do(chromedp.KeyEvent(kb.ArrowLeft))
	tab.sees(".tooltip", "1 · ")
	tab.looksRight("history")
	tab.click(`input[value="1"]`)
	tab.click(`input[value="2"]`)
	tab.click("form button")
	tab.sees("main", "Benchmark 2 against 1", "simulated", "higher is better")
	tab.looksRight("comparison")

	tab.quiet() // before the proxy stops, since a poll that fails is logged
	proxy.Stop()
	tab = openBrowser(t)
	tab.do(chromedp.Navigate("file://" + report))
	tab.sees("main", "Benchmark 2", "simulated", "tok/s")
	tab.looksRight("report")
	if loaded := inBrowser[int](tab, `performance.getEntriesByType("resource").length`); loaded > 0 {
		t.Errorf("the report loads %d other files", loaded)
	}
	tab.quiet()
}

func TestSummaryAgreesWithTheRecords(t *testing.T) {
	const price, joulesPerKWh = 0.36, 3.6e6
	data := rig.DataDir(t.TempDir())
	proxy := rig.Serve(t, data, rig.Args("--demo"))
	var joules float64
	for _, client := range []string{"agent", "chat", "agent"} {
		if _, err := rig.Post(proxy.URL+"/v1/chat/completions", pageChat("sim-slow"), "X-Asiai-Client", client); err != nil {
			t.Fatal(err)
		}
		joules += proxy.Next(t).Get("energy_joules").Float()
	}
	proxy.Stop()
	got := gjson.Parse(rig.Run(t, data, rig.Args("history", "--demo", "--summary", "24h", "--price", fmt.Sprint(price), "--json")).Output())
	if counts := got.Get("[simulated,total.completion_tokens,by_client.#.client,by_client.#.requests]").Raw; counts != `[true,120,["agent","chat"],[2,1]]` {
		t.Errorf("got %s in %s", counts, got.Raw)
	}
	expectSame(t, "the cost", got.Get("total.cost").Float(), price*joules/joulesPerKWh)
	for _, wrong := range [][]string{{"--summary", "soon"}, {"--summary", "1h", "--price", "-1"}, {"--summary", "1h", "--price", "NaN"}, {"--summary", "1h", "--since", "2h"}} {
		run := rig.Run(t, data, rig.Args("history"), rig.Args(wrong...))
		if code := run.Wait(); code != 2 || !strings.Contains(run.Stderr(), wrong[len(wrong)-2]) {
			t.Errorf("%q: %s", wrong, run.Stderr())
		}
	}
}
