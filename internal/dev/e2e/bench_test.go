package e2e

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// A benchRig runs benchmarks on two real engines that hold the same weights, with one database.
// The machine may be busy, so its tests assert only differences that are several times over.
type benchRig struct {
	*testing.T
	llama, ollama *rig.Process
	data          string
}

func newBenchRig(t *testing.T, model string) *benchRig {
	return &benchRig{t, rig.LlamaCPP(t, model), rig.Ollama(t, []string{model}), t.TempDir()}
}

// newShallowRig serves a model of two layers, which reads thousands of tokens in a second or two.
// It returns the option that makes another llama.cpp serve it too.
func newShallowRig(t *testing.T) (*benchRig, rig.Option) {
	weights := filepath.Join(t.TempDir(), "shallow.gguf")
	write := exec.Command(rig.Installed(t, "python-tools", "bin/python"), rig.Path("internal/dev/rigs/models/tiny-gguf.py"), weights, "--layers=2", "--width=256")
	if log, err := write.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	if err := os.WriteFile(weights+".modelfile", []byte("FROM "+weights+"\nPARAMETER num_thread 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	shallow := rig.Args("--model", weights)
	b := &benchRig{t, rig.LlamaCPP(t, rig.Tiny, shallow), rig.Ollama(t, nil), t.TempDir()}
	rig.OllamaCommand(t, b.ollama.URL, "create", rig.Tiny, "--file", weights+".modelfile").Output()
	return b, shallow
}

// start runs a command that measures, with the engines found by detection.
func (b *benchRig) start(args string, more ...rig.Option) *rig.Process {
	ports := []int{b.llama.Port}
	if b.ollama != nil {
		ports = append(ports, b.ollama.Port)
	}
	return rig.Run(b, append([]rig.Option{
		rig.Args(strings.Fields(args)...), rig.Args("--cooldown", "0", "--force"), rig.Detect(ports...), rig.DataDir(b.data),
	}, more...)...)
}

// run returns the report, and checks that the text has each of said.
func (b *benchRig) run(args string, said ...string) gjson.Result {
	b.Helper()
	path := filepath.Join(b.TempDir(), "report.json")
	text := b.start(args, rig.Args("--export", path)).Output()
	b.Log("asiai-proxy " + args + "\n" + text)
	for _, want := range said {
		if !strings.Contains(text, want) {
			b.Errorf("the output lacks %q", want)
		}
	}
	exported, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	return gjson.ParseBytes(exported)
}

// results returns an engine's results, of which there must be count.
func (b *benchRig) results(report gjson.Result, engine string, count int) []gjson.Result {
	b.Helper()
	results := report.Get(`results.#(engine=="` + engine + `")#`).Array()
	if len(results) != count {
		b.Fatalf("%s has %d results, want %d", engine, len(results), count)
	}
	return results
}

func (b *benchRig) within(of gjson.Result, path string, least, most float64) {
	b.Helper()
	if got := of.Get(path); !got.Exists() || got.Float() < least || got.Float() > most {
		b.Errorf("%s: %s is %q, want %v to %v", of.Get("engine"), path, got.Raw, least, most)
	}
}

func (b *benchRig) is(of gjson.Result, path, want string) {
	b.Helper()
	if got := of.Get(path).String(); got != want {
		b.Errorf("%s: %s is %q, want %q", of.Get("engine"), path, got, want)
	}
}

const (
	aChart   = "██"
	positive = math.SmallestNonzeroFloat64
	anyMore  = math.MaxFloat64
)

func bothEngines() []string { return []string{"llama.cpp", "ollama"} }

// shortPrompts returns a file of prompts that take no time to read.
func shortPrompts(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "prompts.txt")
	if err := os.WriteFile(path, []byte("one\ntwo\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBenchComparesRealEngines(t *testing.T) {
	b := newBenchRig(t, rig.SmolLM2)
	report := b.run("bench -p code,reasoning --max-tokens 8", aChart, "Server TTFT", "llama.cpp cannot unload")
	for _, engine := range bothEngines() {
		result := b.results(report, engine, 1)[0]
		b.is(result, "model", rig.SmolLM2)
		b.is(result, "model_format", "gguf")
		b.is(result, "tokens_source", "engine")
		b.within(result, "runs.#", 6, 6)
		for _, figure := range []string{"median_tok_per_sec", "cv_percent", "median_ttft_client_ms"} {
			b.within(result, figure, positive, anyMore)
		}
		if result.Get("engine_version").Str == "" || result.Get("os_version").Str == "" {
			t.Errorf("%s lacks its metadata", engine)
		}
	}
	llama, ollama := b.results(report, "llama.cpp", 1)[0], b.results(report, "ollama", 1)[0]
	for _, run := range llama.Get("runs").Array() { // only the chat template may be cached
		b.within(run, "cached_tokens", 0, run.Get("prompt_tokens").Float()/2)
	}
	b.within(llama, "median_prefill_tok_per_sec", positive, anyMore)
	b.is(ollama, "median_prefill_tok_per_sec", "") // it counts no cached tokens, and the template is much of these prompts
	b.is(llama, "ttft_source", "client")
	b.is(ollama, "ttft_source", "server")
	b.is(ollama, "runs.0.api", "ollama.generate")
	b.within(ollama, "load_ms", 10, anyMore)
	b.within(llama, "resident_bytes", 100<<20, anyMore)
	// Beside another Ollama, such as the user's own, its processes cannot be told apart.
	if ollama.Get("runner").Str == "" && !strings.Contains(report.Get("warnings").Raw, "instances of ollama") {
		t.Error("Ollama's runner was not stored")
	}
	if loaded, err := rig.Get(b.ollama.URL + "/api/ps"); err != nil || loaded.Get("models.#").Int() != 0 {
		t.Errorf("Ollama still holds %s (%v)", loaded, err)
	}

	// MLX is slow on a CPU, and spells the model as a path.
	mlx := rig.MLX(t)
	all := b.run(fmt.Sprintf("bench --quick --max-tokens 4 --detect-ports %d -m %s -m %s@mlx-lm", mlx.Port, rig.SmolLM2, rig.MLXModel(t)))
	for _, engine := range append(bothEngines(), "mlx-lm") {
		b.within(b.results(all, engine, 1)[0], "median_tok_per_sec", positive, anyMore)
	}
}

func TestBenchCatchesASlowedEngine(t *testing.T) {
	b := &benchRig{T: t, llama: rig.LlamaCPP(t, rig.Tiny), data: t.TempDir()}
	args := "bench --max-tokens 10 --fail-on-regression --json -p " + shortPrompts(t)
	b.start(args).Output()

	// The engine now gets a tenth of its time.
	var throttle sync.WaitGroup
	done := make(chan struct{})
	defer throttle.Wait()
	defer close(done)
	throttle.Go(func() {
		for {
			_ = syscall.Kill(b.llama.PID(), syscall.SIGSTOP) // if it has ended, the benchmark says so
			time.Sleep(18 * time.Millisecond)
			_ = syscall.Kill(b.llama.PID(), syscall.SIGCONT)
			select {
			case <-done:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	slowed := b.start(args)
	if code := slowed.Wait(); code != 4 {
		t.Fatalf("exit code %d, want 4", code)
	}
	regression := gjson.Get(slowed.Stdout(), `regressions.#(metric=="tok_per_sec")`)
	b.is(regression, "baseline_id", "1")
	b.within(regression, "change_percent", -100, -40)
	b.is(gjson.Parse(rig.Run(t, rig.Args("compare", "1", "2", "--json"), rig.DataDir(b.data)).Output()), "changes.0.verdict", "worse")
}

func TestBenchDepth(t *testing.T) {
	b, _ := newShallowRig(t)
	report := b.run("bench --context-size 1k,4k,8k -e llama.cpp -r 1 --max-tokens 16", aChart, "its context holds 4096 tokens, not 8192")
	llama := b.results(report, "llama.cpp", 2)
	// Ollama's default is 4096 tokens, so a whole 5k prompt shows that the context was set.
	ollama := b.results(b.run("bench --context-size 1k,5k -e ollama -r 1 --max-tokens 16", aChart), "ollama", 2)
	for _, results := range [][]gjson.Result{llama, ollama} {
		for _, result := range results {
			size := result.Get("context_size").Float()
			b.within(result, "median_prompt_tokens", 0.9*size, size-16)
			b.within(result, "median_prefill_tok_per_sec", positive, anyMore)
		}
		b.within(results[1], "median_ttft_client_ms", results[0].Get("median_ttft_client_ms").Float(), anyMore)
	}
}

func TestBenchCache(t *testing.T) {
	b, shallow := newShallowRig(t)
	report := b.run("bench --cache -r 2 --max-tokens 8", aChart, "llama.cpp reuses its prompt cache")
	llama, ollama := b.results(report, "llama.cpp", 1)[0], b.results(report, "ollama", 1)[0]
	b.is(llama, "cache.reused_source", "engine")
	b.within(llama, "cache.reused_share", 0.85, 1)
	b.is(ollama, "cache.reused_source", "estimate")
	b.within(ollama, "cache.reused_share", 0.5, 1)

	b.llama.Stop()
	b.llama = rig.LlamaCPP(t, rig.Tiny, shallow, rig.Args("--no-cache-prompt"))
	b.is(b.run("bench --cache --context-size 1k -e llama.cpp --quick --max-tokens 8"), "results.0.cache.verdict", "no")
}

func TestBenchUnderLoad(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	report := b.run("bench --concurrency 1,4 -r 2 --max-tokens 16 -p "+shortPrompts(t)+" --slo ttft=2m,tps=0.1", aChart, "ollama meets the SLO up to 4 at once")
	for _, engine := range bothEngines() {
		results := b.results(report, engine, 2)
		b.within(results[0], "load.requests", 8, 8)
		b.is(results[0], "load.ttft_client_ms.p90", "")
		b.within(results[1], "load.ttft_client_ms.p90", positive, anyMore)
		b.within(results[1], "load.itl_ms.p50", positive, anyMore)
		b.within(results[1], "load.total_tok_per_sec", positive, anyMore)
		b.within(results[1], "runs.#(concurrency==4)#|#", 4, 16)
	}
	for _, result := range b.run("bench --rate 2,4 -r 1 --requests 4 --max-tokens 16 -p "+shortPrompts(t), aChart, "4 req/s").Get("results").Array() {
		b.within(result, "load.requests", 4, 4)
		b.within(result, "load.total_tok_per_sec", positive, anyMore)
	}
}

func TestRecordAndReplay(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	path := filepath.Join(t.TempDir(), "traffic.jsonl")
	proxy := rig.Serve(t, rig.Upstream("ollama", b.ollama), rig.Args("--record", path))
	const messages = `"model":"tiny","messages":[{"role":"user","content":"Tell me about the sea."}]`
	for _, request := range [][2]string{
		{"/v1/chat/completions", `{` + messages + `,"max_tokens":9}`},
		{"/api/chat", `{` + messages + `,"options":{"num_predict":12}}`},
		{"/api/generate", `{"model":"tiny","prompt":"And the sky?","options":{"num_predict":7}}`},
		{"/v1/messages", `{` + messages + `,"max_tokens":10,"stream":true}`},
		{"/v1/responses", `{"model":"tiny","input":"And the land?","max_output_tokens":8}`},
	} {
		if _, err := rig.Post(proxy.URL+request[0], request[1]); err != nil {
			t.Fatal(err)
		}
	}
	proxy.Stop()
	for _, flags := range []string{"", " --pace --cold"} {
		report := b.run("replay "+path+flags, aChart, "Request by request")
		for _, engine := range bothEngines() {
			result := b.results(report, engine, 1)[0]
			b.is(result, "runs.#.completion_tokens", "[9,12,7,10,8]")
			b.within(result, "median_ttft_client_ms", positive, anyMore)
		}
	}
}

func TestReplayGetsNoHelpFromAnEarlierCache(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	path := filepath.Join(t.TempDir(), "traffic.jsonl")
	const body = `{"messages":[{"role":"user","content":"Tell me about the sea."}],"max_tokens":8}`
	if err := os.WriteFile(path, []byte(body+"\n"+body), 0o600); err != nil {
		t.Fatal(err)
	}
	first := b.run("replay -e llama.cpp " + path)
	b.is(first, `warnings.#(code=="cache_warm")#|#`, "0")
	length := first.Get("results.0.runs.0.prompt_tokens").Float()
	b.within(first, "results.0.runs.1.cached_tokens", length-1, length)

	again := b.run("replay -e llama.cpp " + path)
	b.is(again, `warnings.#(code=="cache_warm")#|#`, "1")
	b.within(again, "results.0.runs.0.cached_tokens", 0, length-5)
}

func TestValidateRealEngines(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	report := b.run("validate -r 3 --max-tokens 32", "engine's own timings")
	for _, engine := range bothEngines() {
		result := b.results(report, engine, 1)[0]
		b.is(result, "methods.#.method", `["engine","direct","proxied"]`)
		b.within(result, "methods.0.median_ttft_ms", positive, anyMore)
		b.within(result, "methods.2.rate_difference_percent", -60, 150)
		b.within(result, "proxy_rate_difference_percent", -60, 150)
	}
}

func TestBenchOnARouterBesideADuplicate(t *testing.T) {
	router := rig.LlamaRouter(t, []string{rig.Tiny})
	b := &benchRig{T: t, llama: router, data: t.TempDir()}
	rig.LlamaCPP(t, rig.Tiny) // one that is not measured
	b.within(b.run("bench --quick --max-tokens 8", "instances of llama.cpp are running"), "results.0.load_ms", positive, anyMore)
	models, err := rig.Get(router.URL + "/v1/models")
	if status := models.Get("data.0.status.value").Str; status != "unloaded" {
		t.Errorf("the model is %q (%v)", status, err)
	}
}
