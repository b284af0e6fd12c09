package e2e

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// A benchRig runs benchmarks on two real engines that hold the same weights, with one database.
type benchRig struct {
	testing.TB
	llama, ollama *rig.Process
	data          string
}

func newBenchRig(t testing.TB, model string) *benchRig {
	return &benchRig{t, rig.LlamaCPP(t, model), rig.Ollama(t, []string{model}), t.TempDir()}
}

// newShallowRig serves a model of two layers, which reads thousands of tokens in a second or two.
// It returns the option that makes another llama.cpp serve it too.
func newShallowRig(t *testing.T) (*benchRig, rig.Option) {
	weights := tinyOf(t, "--layers=2", "--width=256")
	shallow := rig.Args("--model", weights)
	return &benchRig{t, rig.LlamaCPP(t, rig.Tiny, shallow), ollamaOf(t, weights), t.TempDir()}, shallow
}

// start runs a command that measures, with the engines found by detection.
func (b *benchRig) start(args string, more ...rig.Option) *rig.Process {
	ports := []int{b.llama.Port}
	if b.ollama != nil {
		ports = append(ports, b.ollama.Port)
	}
	return rig.Run(b, append([]rig.Option{
		rig.Args(strings.Fields(args)...), rig.Args("--cooldown", "0", "--force"), rig.Env("ASIAI_IGNORE_LOAD=true"), rig.Detect(ports...), rig.DataDir(b.data),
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
	report := b.run("bench -p code,reasoning -r 3 --max-tokens 8", aChart, "Server TTFT", "llama.cpp cannot unload")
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
	const templateShare = 0.5 // at most, of these prompts; only the chat template may be cached
	for _, run := range llama.Get("runs").Array() {
		b.within(run, "cached_tokens", 0, templateShare*run.Get("prompt_tokens").Float())
	}
	b.within(llama, "median_prefill_tok_per_sec", positive, anyMore)
	b.is(ollama, "median_prefill_tok_per_sec", "") // it counts no cached tokens, and the template is much of these prompts
	b.is(llama, "ttft_source", "client")
	b.is(ollama, "ttft_source", "server")
	b.is(ollama, "runs.0.api", "ollama.generate")
	const leastLoadMs, leastWeightBytes = 10, 100 << 20 // a load starts a process, and SmolLM2 has 135M weights
	b.within(ollama, "load_ms", leastLoadMs, anyMore)
	b.within(llama, "resident_bytes", leastWeightBytes, anyMore)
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
	b := &benchRig{TB: t, llama: rig.LlamaCPP(t, rig.Tiny), data: t.TempDir()}
	relay := rig.InFrontOf(t, b.llama)
	args := "bench --max-tokens 10 --fail-on-regression --json -p " + shortPrompts(t)
	relay.Set(rig.Brake{Gap: steadyGap})
	before := gjson.Get(b.start(args, relay.Upstream("llama")).Output(), "results.0")

	relay.Set(rig.Brake{Gap: farSlowerThan(numbers(before.Get("runs.#.tok_per_sec")))})
	slowed := b.start(args, relay.Upstream("llama"))
	if code := slowed.Wait(); code != 4 {
		t.Fatalf("exit code %d, want 4", code)
	}
	report := gjson.Parse(slowed.Stdout())
	regression := report.Get(`regressions.#(metric=="tok_per_sec")`)
	b.is(regression, "baseline_id", "1")
	b.within(regression, "interval_percent.high", -100, -5)
	b.is(report, "results.0.runs.#", "12") // of two prompts, in three rounds and three that confirm
	b.is(gjson.Parse(rig.Run(t, rig.Args("compare", "1", "2", "--json"), rig.DataDir(b.data)).Output()), "changes.0.verdict", "worse")
}

func TestBenchKnowsWhenTheMachineIsBusy(t *testing.T) {
	b := &benchRig{TB: t, llama: rig.LlamaCPP(t, rig.Tiny), data: t.TempDir()}
	var spinning sync.WaitGroup
	t.Cleanup(spinning.Wait)
	spin(t.Context(), &spinning)
	report := b.run("bench --quick --max-tokens 64 --ignore-load=false", "other programs used", "--threads 1")
	b.is(report, "results.0.disturbed", "other_programs")
	b.is(report, "results.0.settings.context_length", "4096")
}

func TestBenchDepth(t *testing.T) {
	b, _ := newShallowRig(t)
	report := b.run("bench --context-size 1k,4k,8k -e llama.cpp -r 1 --max-tokens 16", aChart, "its context holds 4096 tokens, not 8192")
	llama := b.results(report, "llama.cpp", 2)
	// Ollama's default is 4096 tokens, so a whole 5k prompt shows that the context was set.
	ollama := b.results(b.run("bench --context-size 1k,5k -e ollama -r 1 --max-tokens 16", aChart), "ollama", 2)
	const leastFill, replyTokens = 0.9, 16 // the prompt takes what the reply and a small margin leave
	for _, result := range append(llama, ollama...) {
		size := result.Get("context_size").Float()
		b.within(result, "median_prompt_tokens", leastFill*size, size-replyTokens)
		// Each size has the times of its own run, in which the engine read the prompt before the first token.
		run := result.Get("runs.0")
		b.within(result, "median_ttft_client_ms", run.Get("prefill_ms").Float(), run.Get("duration_ms").Float())
		read := run.Get("prompt_tokens").Float() - run.Get("cached_tokens").Float()
		expectSame(t, "the prefill rate", result.Get("median_prefill_tok_per_sec").Float(), read/run.Get("prefill_ms").Float()*msPerSecond)
	}
}

func TestBenchCache(t *testing.T) {
	b, shallow := newShallowRig(t)
	report := b.run("bench --cache -r 2 --max-tokens 8", aChart, "llama.cpp reuses its prompt cache")
	llama, ollama := b.results(report, "llama.cpp", 1)[0], b.results(report, "ollama", 1)[0]
	b.is(llama, "cache.reused_source", "engine")
	const leastReused = 0.85 // a later turn adds only a question and a short reply
	b.within(llama, "cache.reused_share", leastReused, 1)

	// Ollama tells its cached tokens only to its log, so its share is estimated from times.
	const turns, laterTurns = 9, 6 // of the two conversations, and the warm-up between them
	prompts, reusing := b.ollama.Prompts(), 0
	for _, line := range prompts[len(prompts)-turns:] {
		if logged(t, line, "used") >= leastReused*logged(t, line, "prompt") {
			reusing++
		}
	}
	if reusing != laterTurns {
		t.Errorf("Ollama reused its cache in %d turns, want %d: %q", reusing, laterTurns, prompts)
	}
	b.is(ollama, "cache.reused_source", "estimate")
	cold, cached := ollama.Get("cache.cold_ttft_ms").Float(), ollama.Get("cache.cached_ttft_ms").Float()
	expectSame(t, "the cold TTFT", cold, median(numbers(ollama.Get(`runs.#(prompt=="turn_1")#.ttft_client_ms`))))
	expectSame(t, "the cached TTFT", cached, median(numbers(ollama.Get(`runs.#(prompt!="turn_1")#.ttft_client_ms`))))
	expectSame(t, "the share not reused", 1-ollama.Get("cache.reused_share").Float(), min(cached/cold, 1))

	b.llama.Stop()
	b.llama = rig.LlamaCPP(t, rig.Tiny, shallow, rig.Args("--no-cache-prompt"))
	b.is(b.run("bench --cache --context-size 1k -e llama.cpp --quick --max-tokens 8"), "results.0.cache.verdict", "no")
}

// logged returns the number that a line of Ollama's log gives for a key.
func logged(t *testing.T, line, key string) float64 {
	t.Helper()
	match := regexp.MustCompile(` ` + key + `=(\d+)`).FindStringSubmatch(line)
	if match == nil {
		t.Fatalf("no %s in %q", key, line)
	}
	return must(strconv.ParseFloat(match[1], 64))(t)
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
		report := b.run("replay -r 1 "+path+flags, aChart, "Request by request")
		for _, engine := range bothEngines() {
			result := b.results(report, engine, 1)[0]
			b.is(result, "runs.#", "5")
			if flags == "" { // paced requests that fall due together may leave in any order
				b.is(result, "runs.#.completion_tokens", "[9,12,7,10,8]")
			}
			for i, tokens := range []string{"9", "12", "7", "10", "8"} {
				b.is(result, fmt.Sprintf(`runs.#(prompt=="line %d").completion_tokens`, i+1), tokens)
			}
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
	const questionWords = 5 // each is a token or more, and none may be cached
	b.within(again, "results.0.runs.0.cached_tokens", 0, length-questionWords)
}

func TestValidateRealEngines(t *testing.T) {
	const runs, tokens = 3, 32
	b, began := newBenchRig(t, rig.Tiny), time.Now()
	report := b.run(fmt.Sprintf("validate -r %d --max-tokens %d", runs, tokens), "engine's own timings")
	elapsedMs, measuredMs := millis(time.Since(began)), 0.0
	for _, engine := range bothEngines() {
		result := b.results(report, engine, 1)[0]
		b.is(result, "methods.#.method", `["engine","direct","proxied"]`)
		ratesOf := map[string][]float64{}
		for _, method := range result.Get("methods").Array() {
			rates, ttfts := numbers(method.Get("decode_tok_per_sec")), numbers(method.Get("ttft_ms"))
			if len(rates) != runs || len(ttfts) != runs {
				t.Fatalf("%s has not %d runs in %s", engine, runs, method)
			}
			expectPositive(t, method, "median_decode_tok_per_sec", "median_ttft_ms")
			ratesOf[method.Get("method").Str] = rates
			for i, rate := range rates {
				measuredMs += ttfts[i] + (tokens-1)/rate*msPerSecond
			}
		}
		expectSame(t, "the difference from "+engine, result.Get("methods.2.rate_difference_percent").Float(), percentAbove(median(ratesOf["proxied"]), median(ratesOf["engine"])))
		ratio := 1.0
		for i, direct := range ratesOf["direct"] {
			ratio *= math.Pow(ratesOf["proxied"][i]/direct, 1.0/runs)
		}
		expectSame(t, "the difference from a direct stream", result.Get("proxy_rate_difference_percent").Float(), percentAbove(ratio, 1))
	}
	if measuredMs > elapsedMs {
		t.Errorf("requests made one by one took %.0f ms, in a command of %.0f ms", measuredMs, elapsedMs)
	}
}

// BenchmarkValidate reports by how much the rate through the proxy lies above that of other requests,
// timed by the engine and by a direct client.
func BenchmarkValidate(b *testing.B) {
	engines := newBenchRig(b, rig.Tiny)
	for b.Loop() {
		for _, result := range gjson.Get(engines.start("validate --json").Output(), "results").Array() {
			engine := result.Get("engine").Str
			b.ReportMetric(result.Get("methods.2.rate_difference_percent").Float(), "%-above-"+engine)
			b.ReportMetric(result.Get("proxy_rate_difference_percent").Float(), "%-above-direct-"+engine)
		}
	}
}

func TestBenchOnARouterBesideADuplicate(t *testing.T) {
	router := rig.LlamaRouter(t, []string{rig.Tiny})
	b := &benchRig{TB: t, llama: router, data: t.TempDir()}
	rig.LlamaCPP(t, rig.Tiny) // one that is not measured
	b.within(b.run("bench --quick --max-tokens 8", "instances of llama.cpp are running"), "results.0.load_ms", positive, anyMore)
	models, err := rig.Get(router.URL + "/v1/models")
	if status := models.Get("data.0.status.value").Str; status != "unloaded" {
		t.Errorf("the model is %q (%v)", status, err)
	}
}

func TestBenchWakesARoutersModel(t *testing.T) {
	router := rig.LlamaRouter(t, []string{rig.Embedder, rig.Tiny}, rig.Args("--sleep-idle-seconds", "2"))
	must(streamChat(router.URL, rig.Tiny, 1))(t)
	rig.Eventually(t, func() error {
		models, err := rig.Get(router.URL + "/v1/models")
		if status := models.Get(`data.#(id=="tiny").status.value`).Str; status != "sleeping" {
			return errors.Join(err, fmt.Errorf("the model is %q", status))
		}
		return nil
	})
	b := &benchRig{TB: t, llama: router, data: t.TempDir()}
	report := b.run("bench --quick --max-tokens 8")
	b.within(report, "results.0.load_ms", positive, anyMore)
	expect(t, report.Get("results.0"), fields{"model": rig.Tiny})
}
