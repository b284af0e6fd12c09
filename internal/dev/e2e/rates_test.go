package e2e

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// The proxy's rate, from its own clock, is compared with the engine's account of the same reply.
// Both engines time the N-1 intervals between N tokens.
func TestDecodeRateMatchesTheEngine(t *testing.T) {
	t.Run("llama.cpp", func(t *testing.T) {
		runs := decodeRuns(t, rig.LlamaCPP(t, rig.Tiny), "/v1/chat/completions", `"temperature":0,"max_tokens":%d`)
		expectWithin(t, 2, "the ratio to predicted_ms", medianRatio(runs, func(last gjson.Result) float64 {
			return last.Get("timings.predicted_ms").Float() / 1e3
		}), 1)
	})
	t.Run("ollama", func(t *testing.T) {
		runs := decodeRuns(t, rig.Ollama(t, []string{rig.Tiny}), "/api/chat", `"options":{"temperature":0,"num_predict":%d}`)
		expectWithin(t, 2, "the ratio to total_duration less load and prefill", medianRatio(runs, func(last gjson.Result) float64 {
			return (last.Get("total_duration").Float() - last.Get("load_duration").Float() - last.Get("prompt_eval_duration").Float()) / 1e9
		}), 1)
		// This one counts only the model's passes. Choosing and sending each token comes on top,
		// by a share that depends on the machine, so it bounds the rate from above.
		ratio := medianRatio(runs, func(last gjson.Result) float64 { return last.Get("eval_duration").Float() / 1e9 })
		if t.Logf("the ratio to eval_duration: %.4f", ratio); ratio > 1.02 {
			t.Error("the proxy's rate is higher than the model can have run")
		}
	})
}

const decodeTokens = 256

// A decodeRun holds the proxy's rate for a reply and the last event of that reply.
type decodeRun struct {
	rate float64
	last gjson.Result
}

func decodeRuns(t *testing.T, engine *rig.Process, path, limit string) []decodeRun {
	t.Helper()
	proxy := rig.Serve(t, rig.Upstream("engine", engine))
	request := fmt.Sprintf(`{"model":%q,"stream":true,"messages":[{"role":"user","content":%q}],`+limit+`}`, rig.Tiny, question, decodeTokens)
	runs := make([]decodeRun, 7)
	for i := range runs {
		reply := events(must(rig.Post(proxy.URL+path, request))(t))
		record := proxy.Next(t)
		expect(t, record, fields{"completion_tokens": decodeTokens, "decode_source": "client"})
		runs[i] = decodeRun{record.Get("decode_tok_per_sec").Float(), reply[len(reply)-1]}
	}
	return runs
}

// medianRatio compares the proxy's rates with those that follow from the engine's decode time.
func medianRatio(runs []decodeRun, seconds func(last gjson.Result) float64) float64 {
	var ratios []float64
	for _, run := range runs {
		ratios = append(ratios, run.rate*seconds(run.last)/(decodeTokens-1))
	}
	return median(ratios)
}
