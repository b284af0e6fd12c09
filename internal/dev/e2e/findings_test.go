package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// The limits of docs/findings.md.
const (
	leastCost   = 200 * time.Millisecond // no less is worth a finding
	noticedCost = time.Second            // so much always is
)

// expectFinding checks a record's finding of that code, and returns its cost in milliseconds.
func expectFinding(t *testing.T, record gjson.Result, code, saying string) float64 {
	t.Helper()
	finding := record.Get(fmt.Sprintf("findings.#(code==%q)", code))
	t.Logf("%s: %s", code, finding.Get("message"))
	if !finding.Exists() || !strings.Contains(finding.Get("message").String(), saying) {
		t.Errorf("no %s that says %q in %s", code, saying, record.Raw)
	}
	lost := 0.0
	for _, ms := range numbers(record.Get("findings.#.lost_ms")) {
		lost += ms
	}
	if lost > record.Get("duration_ms").Float() {
		t.Errorf("more time is blamed than passed in %s", record.Raw)
	}
	return finding.Get("lost_ms").Float()
}

func expectCost(t *testing.T, lostMs, leastMs, mostMs float64) {
	t.Helper()
	if lostMs < leastMs || lostMs > mostMs {
		t.Errorf("%.1f ms are blamed, want %.1f to %.1f ms", lostMs, leastMs, mostMs)
	}
}

// expectNo fails on any of these findings, unless a busy machine may have given cause for it.
func expectNo(t *testing.T, record gjson.Result, codes ...string) {
	t.Helper()
	for _, found := range texts(record.Get("findings.#.code")) {
		if slices.Contains(codes, found) && !mayComeOfNoise(record, found) {
			t.Errorf("%s is false in %s", found, record.Raw)
		}
	}
}

// mayComeOfNoise reports whether a finding goes by time alone, and the record shows that time.
func mayComeOfNoise(record gjson.Result, code string) bool {
	switch code {
	case "model_loaded": // Ollama reports a load time for a model that is in memory too
		return record.Get("load_ms").Float() >= millis(leastCost)
	case "cache_evicted":
		return !record.Get("cached_tokens").Exists() && readingMs(record) >= millis(leastCost)
	case "stalled":
		return record.Get("itl_max_ms").Float() >= millis(noticedCost)
	case "queued": // a client can send its next request before the proxy has closed the last
		return record.Get("concurrency").Int() > 1
	case "slower_than_usual":
		return record.Get("decode_tok_per_sec").Exists()
	case "memory_pressure", "throttled", "low_power":
		return true
	}
	return false
}

// readingMs returns the best figure that a record has for the time its prompt took to read.
func readingMs(record gjson.Result) float64 {
	for _, field := range []string{"prefill_ms", "ttft_client_ms"} {
		if ms := record.Get(field); ms.Exists() {
			return ms.Float()
		}
	}
	return record.Get("duration_ms").Float()
}

// A desk sends one request at a time through a proxy, and gets each one's record.
type desk struct {
	t     *testing.T
	proxy *rig.Proxy
}

func (d desk) ask(a *agent) gjson.Result {
	d.t.Helper()
	return d.recordAfter(a.send(d.t.Context(), d.proxy.URL))
}

// askFrozen has the engine stand still for that long while it reads the prompt.
func (d desk) askFrozen(a *agent, engine *rig.Process, length time.Duration) gjson.Result {
	d.t.Helper()
	var wait func() error
	engine.UntilReading(func() { wait = a.start(d.t.Context(), d.proxy.URL) })
	engine.Freeze(length)
	return d.recordAfter(wait())
}

func (d desk) recordAfter(err error) gjson.Result {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
	record := d.proxy.Next(d.t)
	expect(d.t, record, fields{"outcome": "ok"})
	return record
}

// oneToken shortens the reply to where no delay can make it a burst, which would leave its start untimed.
func (a *agent) oneToken() *agent {
	a.tokens = 1
	return a
}

func TestFindingsOfThePromptCache(t *testing.T) {
	for name, setup := range map[string]struct {
		start  func(*testing.T) *rig.Process
		paths  []string
		length int // of the system prompt, which takes long enough to read for a freeze to fall within that
	}{
		"llama.cpp": {func(t *testing.T) *rig.Process { return llamaWithTools(t, "--parallel", "1", "--cache-ram", "0") }, agentPaths[:2], 200},
		"ollama":    {func(t *testing.T) *rig.Process { return ollamaWithTools(t) }, agentPaths, 600},
	} {
		t.Run(name, func(t *testing.T) {
			engine := setup.start(t)
			for _, path := range setup.paths {
				t.Run(strings.TrimPrefix(path, "/"), func(t *testing.T) { checkPromptCache(t, engine, path, setup.length) })
			}
		})
	}
}

// Ollama counts no cached tokens, so the proxy sets a prompt's time against that of the prompts that were new.
// A freeze makes each reading again last longer than those did, however busy the machine was then.
func checkPromptCache(t *testing.T, engine *rig.Process, path string, length int) {
	d := desk{t, rig.Serve(t, rig.Upstream("local", engine))}
	expectReread := func(record gjson.Result, code, saying string) {
		t.Helper()
		const leastShare = 0.5 // the system prompt has more of the tokens than that
		expectCost(t, expectFinding(t, record, code, saying), leastShare*readingMs(record), readingMs(record))
	}
	d.ask(newChat(chatPath, "load", 10))

	a := newAgent(path, path, length).oneToken()
	first := d.askFrozen(a, engine, leastCost)
	expectNo(t, first, "prefix_changed", "cache_evicted")
	expectNo(t, d.ask(a.callTool(10)), "prefix_changed", "cache_evicted")

	a.system = "12:07 " + a.system
	freeze := max(noticedCost, duration(readingMs(first)))
	expectReread(d.askFrozen(a.callTool(10), engine, freeze), "prefix_changed", "The system prompt changed in its first 32 bytes")

	other := newAgent(path, "side "+path, 30).oneToken()
	other.name, other.tools = "editor", false
	side := d.ask(other)
	expectNo(t, side, "prefix_changed", "cache_evicted")
	evicted, cause := d.askFrozen(a.callTool(10), engine, freeze+duration(readingMs(side))), "after another request from editor"
	if mayComeOfNoise(evicted, "model_loaded") {
		cause = "after " // that request, or the load
	}
	expectReread(evicted, "cache_evicted", cause)
}

// A loadDesk has a relay before its engine.
type loadDesk struct {
	desk
	relay *rig.Relay
}

func newLoadDesk(t *testing.T, engine *rig.Process) loadDesk {
	relay := rig.InFrontOf(t, engine)
	return loadDesk{desk{t, rig.Serve(t, relay.Upstream("local"))}, relay}
}

// askInSight holds the reply until the proxy has seen what the engine then holds. Left to itself the proxy
// looks once the reply has ended, and a record waits for that for only 250 ms.
func (d loadDesk) askInSight(a *agent) gjson.Result {
	d.t.Helper()
	gate := sync.OnceFunc(func() {
		d.proxy.Look(d.t)
		if a.path != ollamaPath { // where no load time is reported, the wait is the cost
			time.Sleep(noticedCost)
		}
	})
	d.relay.Set(rig.Brake{Gate: func(string) { gate() }})
	defer d.relay.Set(rig.Brake{})
	record := d.ask(a.oneToken())
	d.proxy.Look(d.t)
	return record
}

func TestFindingsOfLoads(t *testing.T) {
	t.Run("ollama", func(t *testing.T) {
		ollama := rig.Ollama(t, []string{rig.Tiny}, rig.Env("OLLAMA_MAX_LOADED_MODELS=1"))
		d := newLoadDesk(t, ollama)
		a := newChat(ollamaPath, "load", 10)
		first := d.askInSight(a)
		expectSame(t, "the load's cost", expectFinding(t, first, "model_loaded", "first use"), first.Get("load_ms").Float())
		expectNo(t, d.askInSight(a), "model_loaded")

		rig.OllamaCreate(t, ollama.URL, "same-file", rig.Tiny, "")
		variant := newChat(chatPath, "variant", 300)
		variant.model = "same-file"
		expectNo(t, d.askInSight(variant), "model_loaded")
		expectNo(t, d.askInSight(variant.say(300)), "model_loaded")

		rig.OllamaCreate(t, ollama.URL, rig.SmolLM2, rig.SmolLM2, "") // too late for the proxy's last list
		other := newChat(chatPath, "other", 10)
		other.model = rig.SmolLM2
		expectFinding(t, d.askInSight(other), "model_loaded", "first use")
		expectFinding(t, d.askInSight(newChat(chatPath, "load", 10)), "model_loaded", "switched to "+rig.SmolLM2)

		a.context, a.keepAlive = 1024, "5m"
		expectFinding(t, d.askInSight(a), "model_loaded", "num_ctx changed from 4096 to 1024")
		expectFinding(t, d.askInSight(newChat(chatPath, "load", 10)), "model_loaded", "num_ctx changed from 1024 to 4096")

		// This load is left to the proxy's own look, which has until the expiry to learn of that.
		a.keepAlive = "5s"
		d.ask(a)
		rig.Eventually(t, func() error {
			if loaded := must(rig.Get(ollama.URL + "/api/ps"))(t).Get("models.0"); loaded.Exists() {
				return fmt.Errorf("still loaded: %s", loaded)
			}
			return nil
		})
		expectFinding(t, d.askInSight(a), "model_loaded", "expired")
	})
	t.Run("llama.cpp router", func(t *testing.T) {
		d := newLoadDesk(t, rig.LlamaRouter(t, []string{rig.SmolLM2}))
		a := newChat(chatPath, "load", 10)
		a.model = rig.SmolLM2
		expectFinding(t, d.askInSight(a), "model_loaded", "first use")
		expectNo(t, d.askInSight(a), "model_loaded")
	})
}

// preload has Ollama load tiny, so that a proxy started afterwards knows its context length from the start.
func preload(t testing.TB, ollama *rig.Process) {
	t.Helper()
	must(rig.Post(ollama.URL+"/api/generate", fmt.Sprintf(`{"model":%q}`, rig.Tiny)))(t)
}

func TestFindingsOfTruncation(t *testing.T) {
	ollama := rig.Ollama(t, []string{rig.Tiny}, rig.Env("OLLAMA_CONTEXT_LENGTH=512"))
	preload(t, ollama)
	d := desk{t, rig.Serve(t, rig.Upstream("local", ollama))}
	for _, path := range []string{chatPath, ollamaPath} {
		expectFinding(t, d.ask(newChat(path, "long "+path, 700)), "context_truncated", "512 tokens")

		a := newChat(path, "growing "+path, 200)
		expectNo(t, d.ask(a), "context_truncated")
		expectNo(t, d.ask(a.say(150)), "context_truncated")
		expectFinding(t, d.ask(a.say(150)), "context_truncated", "512 tokens")
		// This turn goes by the one before, unless the model seems to have been loaded anew.
		if next := d.ask(a.say(10)); !mayComeOfNoise(next, "model_loaded") {
			expectFinding(t, next, "context_truncated", "512 tokens")
		}
	}
}

func TestFindingsOfQueues(t *testing.T) {
	for name, setup := range map[string]struct {
		start func(*testing.T) *rig.Process
		paths []string
	}{
		"llama.cpp": {func(t *testing.T) *rig.Process {
			return rig.LlamaCPP(t, rig.Tiny, rig.Args("--parallel", "1", "--context-shift"))
		}, []string{chatPath, messagesPath}},
		"ollama": {func(t *testing.T) *rig.Process { return rig.Ollama(t, []string{rig.Tiny}) }, []string{chatPath, ollamaPath}},
	} {
		t.Run(name, func(t *testing.T) {
			engine := setup.start(t)
			d := desk{t, rig.Serve(t, rig.Upstream("local", engine))}
			d.ask(newChat(chatPath, "warm-up", 10))
			for _, path := range setup.paths {
				d.checkQueue(engine, path)
			}
		})
	}
}

// checkQueue keeps the engine's one slot taken until a second request has waited long enough.
func (d desk) checkQueue(engine *rig.Process, path string) {
	const wait = 2 * noticedCost // with room for the part that Ollama reports as a load
	t := d.t
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	long := newChat(path, "long", 10)
	long.name, long.tokens = "batch", endless
	var awaitLong func() error
	engine.UntilReading(func() { awaitLong = long.start(ctx, d.proxy.URL) })
	awaitShort := newChat(path, "short", 10).oneToken().start(t.Context(), d.proxy.URL)
	d.proxy.AwaitActive(t, 2)
	time.Sleep(wait)
	leave()
	if err := awaitLong(); !errors.Is(err, context.Canceled) {
		t.Fatalf("the endless request ended with %v", err)
	}
	if err := awaitShort(); err != nil {
		t.Fatal(err)
	}
	ahead, waited := d.proxy.Next(t), d.proxy.Next(t)
	if waited.Get("client").Str == long.name {
		ahead, waited = waited, ahead
	}
	expect(t, ahead, fields{"client": long.name, `findings.#(code=="queued")`: nil})
	expectCost(t, expectFinding(t, waited, "queued", "behind a request from batch"), millis(noticedCost), waited.Get("ttft_client_ms").Float())
}

func TestFindingOfAStall(t *testing.T) {
	// The freeze is several times what makes a stall, and seconds of the reply are still to come.
	const freeze, freezeAtEvent, tokens = 3 * noticedCost, 20, 600
	llama := rig.LlamaCPP(t, rig.Tiny)
	d := desk{t, rig.Serve(t, rig.Upstream("local", llama))}
	long := newChat(chatPath, "long", 10)
	long.tokens = tokens
	long.onEvent = func(n int) {
		if n == freezeAtEvent {
			llama.Freeze(freeze)
		}
	}
	stalled := d.ask(long)
	beyondUsual := stalled.Get("itl_max_ms").Float() - stalled.Get("itl_p50_ms").Float()
	expectSame(t, "the stall's cost", expectFinding(t, stalled, "stalled", "in mid-stream"), beyondUsual)
}

// steadyGap is several times what tiny needs for a token, so that a relay's pace hides the machine's noise.
const steadyGap = 40 * time.Millisecond

// farSlowerThan returns a gap between tokens that is far beyond the noise of these rates.
func farSlowerThan(rates []float64) time.Duration {
	const times = 5
	return times * duration(msPerSecond/slices.Min(rates))
}

// The proxy and the engine both restart, and the name then stands for another file, whose replies come far more slowly.
func TestFindingOfADecline(t *testing.T) {
	data := rig.DataDir(t.TempDir())
	run := func(file string, gap time.Duration, requests int) (rates []float64, last gjson.Result) {
		link := filepath.Join(t.TempDir(), file)
		if err := os.Symlink(rig.GGUF(t, rig.Tiny), link); err != nil {
			t.Fatal(err)
		}
		llama := rig.LlamaCPP(t, rig.Tiny, rig.Args("--model", link))
		relay := rig.InFrontOf(t, llama)
		relay.Set(rig.Brake{Gap: gap})
		d := desk{t, rig.Serve(t, relay.Upstream("local"), data)}
		defer llama.Stop()
		defer d.proxy.Stop()
		a := newChat(chatPath, "decline", 10)
		a.tokens = 20
		for range requests {
			last = d.ask(a)
			rates = append(rates, last.Get("decode_tok_per_sec").Float())
		}
		return rates, last
	}
	usual, _ := run("model-Q8_0.gguf", steadyGap, 10)
	_, slow := run("model-F16.gguf", farSlowerThan(usual), 3)
	if expectFinding(t, slow, "slower_than_usual", "quantization changed from Q8_0 to F16") == 0 {
		t.Error("it has no cost")
	}
}

func TestFindingsOfHealthyTraffic(t *testing.T) {
	for _, record := range healthyTraffic(t) {
		if codes := texts(record.Get("findings.#.code")); len(codes) > 0 {
			t.Log(record.Raw)
			expectNo(t, record, codes...)
		}
	}
}

// BenchmarkHealthyTraffic reports how many healthy requests get any finding, although a busy machine can make one true.
func BenchmarkHealthyTraffic(b *testing.B) {
	var all, flagged float64
	for b.Loop() {
		for _, record := range healthyTraffic(b) {
			all++
			if record.Get("findings").Exists() {
				flagged++
			}
		}
	}
	b.ReportMetric(wholePercent*flagged/all, "%-flagged")
}

// healthyTraffic returns the records of conversations that give no cause for a finding.
func healthyTraffic(t testing.TB) []gjson.Result {
	const requests, requestsPerSystemPrompt, mostTurns = 500, 50, 10
	ollama, llama := ollamaWithTools(t), llamaWithTools(t)
	preload(t, ollama)
	proxy := rig.Serve(t, rig.Upstream("llama", llama), rig.Upstream("ollama", ollama))
	random := rand.New(rand.NewPCG(1, 2))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	replyLengths := []int{2, 2, 4, 20}
	sessions := map[string]*agent{}
	for i := range requests {
		// Ollama's one slot is truly evicted by a side request, or by going back to an earlier system prompt.
		engine, paths, system := "ollama", agentPaths, i/requestsPerSystemPrompt
		if oneIn(8) { // this build of llama.cpp reads several times more slowly
			engine, paths, system = "llama", []string{chatPath, messagesPath, responsesPath}, 0
		}
		a := sessions[engine]
		switch {
		case a == nil || len(a.turns) > mostTurns:
			a = newAgent(paths[random.IntN(len(paths))], fmt.Sprint("system prompt", system), 200)
			a.turns[0].text = words(fmt.Sprint("task", i), 30)
			sessions[engine] = a
		case engine == "llama" && oneIn(5):
			a = &agent{name: a.name, model: a.model, path: a.path, system: words("give it a title", 30), turns: a.turns[:1]}
		case oneIn(4):
			a.say(10)
		case oneIn(10):
			a.callTool(150)
		default:
			a.callTool(5)
		}
		a.tokens, a.whole = replyLengths[random.IntN(len(replyLengths))], oneIn(4)
		if err := a.send(t.Context(), proxy.To(engine)); err != nil {
			t.Fatal(err)
		}
	}
	proxy.Stop()
	records := proxy.Records(t)
	if len(records) != requests {
		t.Fatalf("%d requests left %d records", requests, len(records))
	}
	for _, record := range records {
		expect(t, record, fields{"outcome": "ok"})
	}
	return records
}

// The engines below render tools, calls and results, which tiny's own template leaves out.

func llamaWithTools(t testing.TB, args ...string) *rig.Process {
	const template = `{% for t in tools or [] %} {{ t.function.name }}{% endfor %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`
	return rig.LlamaCPP(t, rig.Tiny, rig.Args(append(args, "--chat-template", template)...))
}

func ollamaWithTools(t testing.TB) *rig.Process {
	ollama := rig.Ollama(t, nil)
	rig.OllamaCreate(t, ollama.URL, rig.Tiny, rig.Tiny, `TEMPLATE """{{ range .Tools }}{{ .Function.Name }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }} {{ .Function.Name }}{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""`)
	return ollama
}
