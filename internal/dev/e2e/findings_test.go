package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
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
	for _, ms := range record.Get("findings.#.lost_ms").Array() {
		lost += ms.Float()
	}
	if lost > record.Get("duration_ms").Float() {
		t.Errorf("more time is blamed than passed in %s", record.Raw)
	}
	return finding.Get("lost_ms").Float()
}

// expectCost checks that a finding blames about as much as it should. The margin is for a busy machine.
func expectCost(t *testing.T, lostMs, ofMs float64) {
	t.Helper()
	if lostMs < ofMs/2 || lostMs > ofMs*1.05 {
		t.Errorf("%.0f ms are blamed, of %.0f ms", lostMs, ofMs)
	}
}

// expectNo fails on any of these findings. Others may be true on a busy machine.
func expectNo(t *testing.T, record gjson.Result, codes ...string) {
	t.Helper()
	for _, found := range texts(record.Get("findings.#.code")) {
		if slices.Contains(codes, found) {
			t.Errorf("%s is false in %s", found, record.Raw)
		}
	}
}

// A desk sends one request at a time through a proxy, and gets each one's record.
type desk struct {
	t     *testing.T
	proxy *rig.Proxy
}

func (d desk) ask(a *agent) gjson.Result {
	d.t.Helper()
	if err := a.send(d.proxy.URL); err != nil {
		d.t.Fatal(err)
	}
	record := d.proxy.Next(d.t)
	expect(d.t, record, fields{"outcome": "ok"})
	return record
}

func TestFindingsOfThePromptCache(t *testing.T) {
	for name, setup := range map[string]struct {
		start func(*testing.T) *rig.Process
		paths []string
	}{
		"llama.cpp": {func(t *testing.T) *rig.Process { return llamaWithTools(t, "--parallel", "1", "--cache-ram", "0") }, agentPaths[:2]},
		"ollama":    {ollamaWithTools, agentPaths},
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{t, rig.Serve(t, rig.Upstream("local", setup.start(t)))}
			d.ask(newChat(chatPath, "load", 10))
			// The system prompt is to take about a second, whatever the machine.
			timed := d.ask(newChat(chatPath, "warm-up", 100))
			length := min(max(int(1e3*timed.Get("prompt_tokens").Float()/timed.Get("ttft_client_ms").Float()), 150), 3000)
			for _, path := range setup.paths {
				t.Log(path)
				a := newAgent(path, path, length)
				expectNo(t, d.ask(a), "prefix_changed", "cache_evicted")
				expectNo(t, d.ask(a.callTool(10)), "prefix_changed", "cache_evicted")

				a.system = "12:07 " + a.system
				changed := d.ask(a.callTool(10))
				expectCost(t, expectFinding(t, changed, "prefix_changed", "The system prompt changed in its first 32 bytes"), changed.Get("ttft_client_ms").Float())

				other := newAgent(path, "side "+path, 30)
				other.name, other.tools = "editor", false
				expectNo(t, d.ask(other), "prefix_changed", "cache_evicted")
				evicted := d.ask(a.callTool(10))
				expectCost(t, expectFinding(t, evicted, "cache_evicted", "after another request from editor"), evicted.Get("ttft_client_ms").Float())
			}
		})
	}
}

func TestFindingsOfLoads(t *testing.T) {
	t.Run("ollama", func(t *testing.T) {
		ollama := rig.Ollama(t, []string{rig.Tiny}, rig.Env("OLLAMA_MAX_LOADED_MODELS=1"))
		d := desk{t, rig.Serve(t, rig.Upstream("local", ollama))}
		a := newChat(ollamaPath, "load", 10)
		first := d.ask(a)
		expectCost(t, expectFinding(t, first, "model_loaded", "first use"), first.Get("load_ms").Float())
		expectNo(t, d.ask(a), "model_loaded")

		rig.OllamaCreate(t, ollama.URL, "same-file", rig.Tiny, "")
		variant := newChat(chatPath, "variant", 300)
		variant.model = "same-file"
		expectNo(t, d.ask(variant), "model_loaded")
		expectNo(t, d.ask(variant.say(300)), "model_loaded")

		rig.OllamaCreate(t, ollama.URL, rig.SmolLM2, rig.SmolLM2, "") // too late for the proxy's last list
		other := newChat(chatPath, "other", 10)
		other.model = rig.SmolLM2
		expectFinding(t, d.ask(other), "model_loaded", "first use")
		expectFinding(t, d.ask(newChat(chatPath, "load", 10)), "model_loaded", "switched to "+rig.SmolLM2)

		a.context, a.keepAlive = 1024, "5m"
		expectFinding(t, d.ask(a), "model_loaded", "num_ctx changed from 4096 to 1024")
		expectFinding(t, d.ask(newChat(chatPath, "load", 10)), "model_loaded", "num_ctx changed from 1024 to 4096")

		a.keepAlive = "3s"
		d.ask(a)
		rig.Eventually(t, func() error {
			if loaded := must(rig.Get(ollama.URL + "/api/ps"))(t).Get("models.0"); loaded.Exists() {
				return fmt.Errorf("still loaded: %s", loaded)
			}
			return nil
		})
		expectFinding(t, d.ask(a), "model_loaded", "expired")
	})
	t.Run("llama.cpp router", func(t *testing.T) {
		d := desk{t, rig.Serve(t, rig.Upstream("local", rig.LlamaRouter(t, []string{rig.SmolLM2})))}
		a := newChat(chatPath, "load", 10)
		a.model = rig.SmolLM2
		expectFinding(t, d.ask(a), "model_loaded", "first use")
		expectNo(t, d.ask(a), "model_loaded")
	})
}

func TestFindingsOfTruncation(t *testing.T) {
	ollama := rig.Ollama(t, []string{rig.Tiny}, rig.Env("OLLAMA_CONTEXT_LENGTH=512"))
	d := desk{t, rig.Serve(t, rig.Upstream("local", ollama))}
	for _, path := range []string{chatPath, ollamaPath} {
		expectFinding(t, d.ask(newChat(path, "long "+path, 700)), "context_truncated", "512 tokens")

		a := newChat(path, "growing "+path, 200)
		expectNo(t, d.ask(a), "context_truncated")
		expectNo(t, d.ask(a.say(150)), "context_truncated")
		expectFinding(t, d.ask(a.say(150)), "context_truncated", "512 tokens")
		expectFinding(t, d.ask(a.say(10)), "context_truncated", "512 tokens")
	}
}

// during starts a long reply, runs meanwhile once it is flowing, and waits for its end.
func (d desk) during(long *agent, meanwhile func()) {
	d.t.Helper()
	flowing, done := make(chan struct{}), make(chan error, 1)
	long.onEvent = func(n int) {
		if n == 20 {
			close(flowing)
		}
	}
	go func() { done <- long.send(d.proxy.URL) }()
	select {
	case <-flowing:
		meanwhile()
		if err := <-done; err != nil {
			d.t.Fatal(err)
		}
	case err := <-done:
		d.t.Fatalf("the long reply ended early: %v", err)
	}
}

func TestFindingsOfQueues(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *rig.Process{
		"llama.cpp": func(t *testing.T) *rig.Process { return rig.LlamaCPP(t, rig.Tiny, rig.Args("--parallel", "1")) },
		"ollama":    func(t *testing.T) *rig.Process { return rig.Ollama(t, []string{rig.Tiny}) },
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{t, rig.Serve(t, rig.Upstream("local", start(t)))}
			d.ask(newChat(chatPath, "warm-up", 10))
			for _, path := range []string{chatPath, map[string]string{"llama.cpp": messagesPath, "ollama": ollamaPath}[name]} {
				long := newChat(path, "long", 10)
				long.name, long.tokens = "batch", 300
				d.during(long, func() {
					if err := newChat(path, "short", 10).send(d.proxy.URL); err != nil {
						t.Error(err)
					}
				})
				expectNo(t, d.proxy.Next(t), "stalled", "slower_than_usual")
				waited := d.proxy.Next(t)
				expectCost(t, expectFinding(t, waited, "queued", "behind a request from batch"), waited.Get("ttft_client_ms").Float())
			}
		})
	}
}

func TestFindingOfAStall(t *testing.T) {
	llama := rig.LlamaCPP(t, rig.Tiny)
	d := desk{t, rig.Serve(t, rig.Upstream("local", llama))}
	long := newChat(chatPath, "long", 10)
	long.tokens = 300
	d.during(long, func() {
		_ = syscall.Kill(llama.PID(), syscall.SIGSTOP) // were it gone, the reply would fail
		time.Sleep(2 * time.Second)
		_ = syscall.Kill(llama.PID(), syscall.SIGCONT)
	})
	stalled := d.proxy.Next(t)
	expectCost(t, expectFinding(t, stalled, "stalled", "in mid-stream"), stalled.Get("itl_max_ms").Float())
}

// The proxy and the engine both restart, and the name then stands for a file that is several times slower.
func TestFindingOfADecline(t *testing.T) {
	data := rig.DataDir(t.TempDir())
	run := func(model, file string, requests int) gjson.Result {
		link := filepath.Join(t.TempDir(), file)
		if err := os.Symlink(rig.GGUF(t, model), link); err != nil {
			t.Fatal(err)
		}
		llama := rig.LlamaCPP(t, rig.Tiny, rig.Args("--model", link))
		d := desk{t, rig.Serve(t, rig.Upstream("local", llama), data)}
		defer llama.Stop()
		defer d.proxy.Stop()
		a := newChat(chatPath, "decline", 10)
		a.tokens = 20
		for range requests - 1 {
			d.ask(a)
		}
		return d.ask(a)
	}
	run(rig.Tiny, "model-Q8_0.gguf", 10)
	if expectFinding(t, run(rig.SmolLM2, "model-F16.gguf", 3), "slower_than_usual", "quantization changed from Q8_0 to F16") == 0 {
		t.Error("it has no cost")
	}
}

// Every finding counts as false here, although a busy machine can make one true.
func TestFindingsOfHealthyTraffic(t *testing.T) {
	const requests = 500
	ollama := ollamaWithTools(t)
	must(rig.Post(ollama.URL+"/api/generate", fmt.Sprintf(`{"model":%q}`, rig.Tiny)))(t)
	proxy := rig.Serve(t, rig.Upstream("llama", llamaWithTools(t)), rig.Upstream("ollama", ollama))
	random := rand.New(rand.NewPCG(1, 2))
	sessions := map[string]*agent{}
	for i := range requests {
		engine := "ollama"
		if random.IntN(8) == 0 { // this build of llama.cpp reads several times more slowly
			engine = "llama"
		}
		a := sessions[engine]
		switch {
		case a == nil || len(a.turns) > 10:
			paths := agentPaths[:map[string]int{"llama": 3, "ollama": 4}[engine]]
			// Ollama's one slot is truly evicted by a side request, or by going back to an earlier system prompt.
			system := map[string]int{"llama": 0, "ollama": i / 50}[engine]
			a = newAgent(paths[random.IntN(len(paths))], fmt.Sprint("system prompt", system), 200)
			a.turns[0].text = words(fmt.Sprint("task", i), 30)
			sessions[engine] = a
		case engine == "llama" && random.IntN(5) == 0:
			a = &agent{name: a.name, model: a.model, path: a.path, system: words("give it a title", 30), turns: a.turns[:1]}
		case random.IntN(4) == 0:
			a.say(10)
		case random.IntN(10) == 0:
			a.callTool(150)
		default:
			a.callTool(5)
		}
		a.tokens, a.whole = [...]int{2, 2, 4, 20}[random.IntN(4)], random.IntN(4) == 0
		if err := a.send(proxy.To(engine)); err != nil {
			t.Fatal(err)
		}
	}
	proxy.Stop()
	records, flagged := proxy.Records(t), 0
	for _, record := range records {
		expect(t, record, fields{"outcome": "ok"})
		if record.Get("findings").Exists() {
			flagged++
			t.Log(record.Raw)
		}
	}
	if t.Logf("%d of %d requests have a finding", flagged, len(records)); len(records) != requests || flagged > requests/100 {
		t.Fail()
	}
}

// The engines below render tools, calls and results, which tiny's own template leaves out.

func llamaWithTools(t *testing.T, args ...string) *rig.Process {
	const template = `{% for t in tools or [] %} {{ t.function.name }}{% endfor %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`
	return rig.LlamaCPP(t, rig.Tiny, rig.Args(append(args, "--chat-template", template)...))
}

func ollamaWithTools(t *testing.T) *rig.Process {
	ollama := rig.Ollama(t, nil)
	rig.OllamaCreate(t, ollama.URL, rig.Tiny, rig.Tiny, `TEMPLATE """{{ range .Tools }}{{ .Function.Name }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }} {{ .Function.Name }}{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""`)
	return ollama
}
