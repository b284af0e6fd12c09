package proxy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/proxy"
)

func TestARecordSaysWhatHappened(t *testing.T) {
	e := referenceEngine(t)
	r := start(t, e.URL)
	before := time.Now()
	r.post(chatPath, `{"model":"sim","stream":true,"max_tokens":30,"temperature":0.5,"messages":[{"content":"SECRET"}]}`,
		append(scripted(simengine.Script{ID: "a", TTFT: new(50 * time.Millisecond), Interval: new(10 * time.Millisecond)}),
			"User-Agent", "OpenAI/Python 2.1", "Authorization", "Bearer SECRET", proxy.TagHeader, "tag")...)
	rec, truth := r.record(record.OK), e.Truth("a")
	equal(t, "what", fmt.Sprintln(rec.Kind, rec.Client, rec.API, rec.Stream, rec.Engine, rec.EngineVersion, rec.Model, rec.Simulated, rec.MetricsVersion),
		"live OpenAI openai.chat true simulated 1 sim true 1\n")
	equal(t, "the rest", fmt.Sprintln(rec.Status, rec.FinishReason, *rec.CompletionTokens, rec.TokensSource, rec.Concurrency, rec.Request.Tag, *rec.Request.Temperature),
		"200 length 30 engine 1 tag 0.5\n")
	// The order of these instants holds however busy the machine is.
	instants := []time.Time{before, rec.Time, truth.Received, truth.FirstToken, rec.At(*rec.TTFTClientMs + 0.001), rec.At(rec.DurationMs + 0.001), time.Now()}
	for i := 1; i < len(instants); i++ {
		if instants[i].Before(instants[i-1]) {
			t.Errorf("instant %d is before instant %d: %v", i, i-1, instants)
		}
	}
	lacks(t, string(must(json.Marshal(rec))(t))+fmt.Sprint(rec.Request), "SECRET", simengine.Word(1))
}

func TestNamesAreMadeSafe(t *testing.T) {
	r := start(t, cannedEngine(t, chunkedHead+chunk(stop)+"0\r\n\r\n"))
	r.post(chatPath, `{"model":"\u001b]0;x\u0007`+strings.Repeat("m", 300)+`"}`, proxy.ClientHeader, "my\u009bapp")
	rec := r.record(record.OK)
	equal(t, "names", rec.Client+" "+rec.Model[:12], "my\ufffdapp \ufffd]0;x\ufffdmm")
	equal(t, "shortened", len(rec.Model) < 210, true)
}

func TestBehindLlamaSwap(t *testing.T) {
	r := start(t, serveEngine(t, captures.Engine(t, "llamaswap/v1-models"), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(captures.Load(t, "llamaswap/chat-stream-usage").Body)
	}))
	for path, model := range map[string]string{chatPath: "tiny", "/upstream/mlx" + chatPath: "mlx"} {
		reply := r.post(path, `{"model":"gpt-4","stream":true}`).body
		equal(t, "has timings, and usage", fmt.Sprint(strings.Contains(reply, `"timings"`), strings.Contains(reply, `"usage"`)), "true false")
		equal(t, "the model", r.record(record.OK).Model, model)
	}
}

func TestCountsAreAskedForOnlyWhereNeeded(t *testing.T) {
	withUsage, without := string(captures.Load(t, "ollama/chat-stream-usage").Body), string(captures.Load(t, "ollama/chat-stream").Body)
	events := strings.SplitAfter(withUsage, "\n\n")
	withheld := strings.Replace(withUsage, events[len(events)-3], "", 1)
	const asking = `{"stream":true,"max_tokens":5,"stream_options":{"include_usage":true}}`
	for name, c := range map[string]struct {
		identity                http.Handler
		passive                 bool
		body, engineGets, reply string
		source                  record.Source
	}{
		"Ollama":               {captures.Ollama(t), false, streamed, asking, withheld, record.FromEngine},
		"oMLX":                 {captures.Engine(t, "omlx/v1-models"), false, streamed, asking, withheld, record.FromEngine},
		"a client that asks":   {captures.Ollama(t), false, asking, asking, withUsage, record.FromEngine},
		"passive":              {captures.Ollama(t), true, streamed, streamed, without, record.FromEstimate},
		"llama.cpp":            {captures.LlamaCpp(t), false, streamed, streamed, without, record.FromEstimate},
		"an unknown engine":    {nil, false, streamed, streamed, without, record.FromEstimate},
		"a reply in one piece": {captures.Ollama(t), false, "{}", "{}", without, record.FromEstimate},
	} {
		t.Run(name, func(t *testing.T) {
			r := startWith(t, setup{Passive: c.passive, upstreams: []string{serveEngine(t, c.identity, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				equal(t, "the engine's request", string(body), c.engineGets)
				reply := without
				if string(body) == asking {
					reply = withUsage
				}
				fmt.Fprint(w, reply)
			})}})
			got := r.post(chatPath, c.body)
			equal(t, "reply", fmt.Sprint(got.body, got.cut), c.reply+"<nil>")
			equal(t, "source", r.record(record.OK).TokensSource, c.source)
		})
	}
}

func TestALoadIsNotTakenForASlowPrefill(t *testing.T) {
	reply := captures.Load(t, "llamacpp/messages-stream")
	for list, want := range map[string]bool{"llamacpp/router-models": true, "llamacpp/router-models-unloaded": false} {
		r := start(t, serveEngine(t, captures.Engine(t, list, "llamacpp/router-props"), func(w http.ResponseWriter, _ *http.Request) {
			for line := range strings.Lines(string(reply.Body)) {
				fmt.Fprint(w, line)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(10 * time.Millisecond)
			}
		}))
		r.post(reply.Path, string(reply.Request))
		rec := r.record(record.OK)
		equal(t, list, rec.PrefillTokPerSec != nil, want && len(rec.Caveats) == 0)
	}
}

func TestConcurrencyCountsOneEnginesRequests(t *testing.T) {
	r := start(t, "a="+referenceEngine(t).URL, "b="+referenceEngine(t).URL)
	long := r.dial(rawPost("/_asiai/to/a"+chatPath, streamed, strings.Join(scripted(simengine.Script{Fault: simengine.Hang, After: 1}), ": ")))
	long.until(" This")
	for engine, want := range map[string]int{"a": 2, "b": 1} {
		for range 3 {
			r.post("/_asiai/to/"+engine+chatPath, streamed)
			equal(t, engine, r.record(record.OK).Concurrency, want)
		}
	}
	long.Close()
	equal(t, "the long one", r.record(record.Cancelled).Concurrency, 2)
}

func TestTheCallersTraceIsContinued(t *testing.T) {
	const id, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00"
	engine := serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Told"] = r.Header["Traceparent"]
		fmt.Fprint(w, stop)
	})
	told := func(r *rig, parent string) (string, *record.Record) {
		return strings.Join(r.post(chatPath, streamed, "traceparent", parent).Header["Told"], " and "), r.record(record.OK)
	}
	tracing := startWith(t, setup{Tracing: true, upstreams: []string{engine}})
	got, rec := told(tracing, caller)
	equal(t, "continued", got+rec.TraceID, fmt.Sprintf("00-%s-%x-00%s", id, rec.Trace.ClientSpan, id))
	got, rec = told(tracing, "00-nonsense")
	equal(t, "begun", got, fmt.Sprintf("00-%s-%x-01", rec.TraceID, rec.Trace.ClientSpan))
	got, rec = told(start(t, engine), caller)
	equal(t, "with export off", got+rec.TraceID, caller+id)
}
