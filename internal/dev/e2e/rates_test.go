package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

const (
	decodeTokens = 256
	decodeRuns   = 7 // odd, for a median
)

// A timedEngine tells its own times in a reply's last event. Both time the N-1 intervals between N tokens.
type timedEngine struct {
	name, path, limit string
	start             func(testing.TB) *rig.Process
	// ownMs returns the engine's time until the first token, and from there to the last.
	ownMs func(last gjson.Result) (start, decode float64)
}

var timedEngines = []timedEngine{{
	"llama.cpp", chatPath, `"temperature":0,"max_tokens":%d`,
	func(t testing.TB) *rig.Process { return rig.LlamaCPP(t, rig.Tiny) },
	func(last gjson.Result) (start, decode float64) {
		return last.Get("timings.prompt_ms").Float(), last.Get("timings.predicted_ms").Float()
	},
}, {
	"ollama", ollamaPath, `"options":{"temperature":0,"num_predict":%d}`,
	func(t testing.TB) *rig.Process { return rig.Ollama(t, []string{rig.Tiny}) },
	func(last gjson.Result) (start, decode float64) {
		start = (last.Get("load_duration").Float() + last.Get("prompt_eval_duration").Float()) / nsPerMs
		return start, last.Get("total_duration").Float()/nsPerMs - start
	},
}}

// A timedReply holds three accounts of one reply: the proxy's, the engine's and the client's.
type timedReply struct {
	record, last    gjson.Result
	firstMs, lastMs float64 // from the client's sending to its first token, and to its last event
}

func hasToken(event gjson.Result) bool {
	return event.Get("choices.0.delta.content").Str != "" || event.Get("message.content").Str != ""
}

// ask calls gotFirst when the first token has come.
func (e timedEngine) ask(t testing.TB, proxy *rig.Proxy, gotFirst func()) (got timedReply) {
	t.Helper()
	body := fmt.Sprintf(`{"model":%q,"stream":true,"messages":[{"role":"user","content":%q}],`+e.limit+`}`, rig.Tiny, question, decodeTokens)
	request := must(http.NewRequestWithContext(rig.Within(t), http.MethodPost, proxy.URL+e.path, strings.NewReader(body)))(t)
	sent := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		for _, event := range events(lines.Text()) {
			got.last, got.lastMs = event, millis(time.Since(sent))
			if got.firstMs == 0 && hasToken(event) {
				got.firstMs = got.lastMs
				gotFirst()
			}
		}
	}
	got.record = proxy.Next(t)
	expect(t, got.record, fields{"outcome": "ok", "completion_tokens": decodeTokens})
	return got
}

// firstTokenAlone holds the rest of a reply back until release, since a rate leaves out the tokens that come with the first.
func firstTokenAlone(t *testing.T) (brake rig.Brake, release func()) {
	held, release := context.WithCancel(rig.Within(t))
	passed := false
	return rig.Brake{Gate: func(event string) {
		if passed {
			<-held.Done()
		}
		passed = passed || slices.ContainsFunc(events(event), hasToken)
	}}, release
}

// decodeMs returns the time that the proxy's rate stands for.
func (r timedReply) decodeMs() float64 {
	return (decodeTokens - 1) / r.record.Get("decode_tok_per_sec").Float() * msPerSecond
}

// A token reaches the proxy after the engine has made it and before the client has it. That holds on
// any machine, and on a quiet one it leaves the proxy's times less room than one token takes.
func TestDecodeRateMatchesTheEngine(t *testing.T) {
	for _, engine := range timedEngines {
		t.Run(engine.name, func(t *testing.T) {
			relay := rig.InFrontOf(t, engine.start(t))
			proxy := rig.Serve(t, relay.Upstream("engine"))
			byOwnClock := 0
			for range decodeRuns {
				brake, release := firstTokenAlone(t)
				relay.Set(brake)
				got := engine.ask(t, proxy, release)
				start, decode := engine.ownMs(got.last)
				first := got.record.Get("ttft_client_ms").Float()
				expectBetween(t, "the first token", start, first, got.firstMs)
				// A proxy that was kept from reading for long takes the engine's time, and says so.
				if slices.Contains(texts(got.record.Get("caveats")), "burst") {
					expect(t, got.record, fields{"decode_source": "server"})
					expectSame(t, "the decode's time", got.decodeMs(), got.record.Get("decode_ms").Float())
					continue
				}
				byOwnClock++
				expect(t, got.record, fields{"decode_source": "client"})
				if slices.Contains(texts(got.record.Get("caveats")), "batched") { // by the gate, so the rate covers fewer tokens
					continue
				}
				expectBetween(t, "the last token", start+decode, first+got.decodeMs(), got.lastMs)
			}
			if byOwnClock == 0 {
				t.Error("the proxy timed no reply itself")
			}
		})
	}
}

func expectBetween(t *testing.T, what string, engineMs, proxyMs, clientMs float64) {
	t.Helper()
	const roundingMs = 0.01
	t.Logf("%s: engine %.2f ms, proxy %.2f ms, client %.2f ms", what, engineMs, proxyMs, clientMs)
	if engineMs <= 0 || proxyMs < engineMs-roundingMs || proxyMs > clientMs+roundingMs {
		t.Errorf("the proxy's time for %s is not between the engine's and the client's", what)
	}
}

// BenchmarkDecodeRate reports by how much the proxy's rate lies above the engine's own for the same reply.
func BenchmarkDecodeRate(b *testing.B) {
	for _, engine := range timedEngines {
		b.Run(engine.name, func(b *testing.B) {
			proxy := rig.Serve(b, rig.Upstream("engine", engine.start(b)))
			offs := map[string][]float64{}
			for b.Loop() {
				for range decodeRuns {
					got := engine.ask(b, proxy, func() {})
					_, decode := engine.ownMs(got.last)
					offs["%-above-engine"] = append(offs["%-above-engine"], percentAbove(decode, got.decodeMs()))
					if passes := got.last.Get("eval_duration"); passes.Exists() {
						offs["%-above-eval"] = append(offs["%-above-eval"], percentAbove(passes.Float()/nsPerMs, got.decodeMs()))
					}
				}
			}
			for unit, values := range offs {
				b.ReportMetric(median(values), unit)
			}
		})
	}
}
