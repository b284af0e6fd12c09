package meter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// An arrival is a piece of a reply and the millisecond at which it came.
type arrival struct {
	ms   float64
	data string
}

// A reply is a response as the relay would report it.
type reply struct {
	path     string
	status   int
	whole    bool // not streamed
	quirks   Quirks
	ending   record.Outcome
	caveats  []record.Caveat
	arrivals []arrival
}

func (r reply) measure(pieceSize int) record.Record {
	var m Meter
	m.Reset(dialect.ForPath(r.path), r.quirks)
	var rec record.Record
	for _, a := range r.arrivals {
		for piece := range slices.Chunk([]byte(a.data), pieceSize) {
			m.Feed(piece, record.Duration(a.ms))
		}
		rec.DurationMs = a.ms
	}
	rec.Status, rec.Outcome, rec.Stream, rec.Concurrency = max(r.status, 200), record.OK, !r.whole, 1
	rec.Caveats = slices.Clone(r.caveats)
	if r.ending != "" {
		rec.Outcome = r.ending
	}
	m.Fill(&rec)
	rec.Model, _ = m.Identity()
	return rec
}

// describe puts a record's measured fields in one line, leaving out what is absent.
func describe(r record.Record) string {
	parts := []string{string(r.Outcome)}
	add := func(name string, value any, source record.Source) {
		text := ""
		switch v := value.(type) {
		case *int:
			if v != nil {
				text = fmt.Sprint(*v)
			}
		case *float64:
			if v != nil {
				text = fmt.Sprintf("%.4g", *v)
			}
		case string:
			text = v
		}
		if text != "" {
			parts = append(parts, name+"="+text+map[record.Source]string{record.FromServer: "s", record.FromEstimate: "~"}[source])
		}
	}
	add("why", r.FinishReason, "")
	add("in", r.PromptTokens, "")
	add("cached", r.CachedTokens, "")
	add("out", r.CompletionTokens, r.TokensSource)
	add("reasoning", r.ReasoningTokens, "")
	add("ttft", r.TTFTClientMs, "")
	if r.TTFTSource == record.FromServer {
		add("ttft", r.TTFTMs, r.TTFTSource)
	}
	if !cmp.Equal(r.FirstAnswerMs, r.TTFTClientMs) {
		add("answer", strings.Replace(fmt.Sprint(record.Or(r.FirstAnswerMs, -1)), "-1", "none", 1), "")
	}
	add("load", r.LoadMs, "")
	add("decode", r.DecodeTokPerSec, r.DecodeSource)
	add("rate", r.TokPerSec, "")
	add("prefill", r.PrefillTokPerSec, r.PrefillSource)
	for _, caveat := range r.Caveats {
		parts = append(parts, string(caveat))
	}
	if _, cause, known := strings.Cut(r.Error, ": "); known {
		parts = append(parts, "("+cause+")")
	}
	return strings.Join(parts, " ")
}

// check also requires the same record however the pieces are split.
func (r reply) check(t *testing.T, want string) record.Record {
	t.Helper()
	rec := r.measure(1 << 30)
	if got := describe(rec); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	for _, size := range []int{1, 2, 3, 5, 8, 13, 64} {
		if diff := cmp.Diff(rec, r.measure(size)); diff != "" {
			t.Fatalf("in pieces of %d:\n%s", size, diff)
		}
	}
	return rec
}

type testCase struct {
	reply
	want string
}

func checkAll(t *testing.T, cases map[string]testCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.path == "" {
				c.path = chat
			}
			if rec := c.check(t, c.want); strings.Contains(rec.Error, "SECRET") {
				t.Errorf("the engine's words were kept: %s", rec.Error)
			}
		})
	}
}

const chat = "/v1/chat/completions"

func delta(fields string) string {
	return `data: {"id":"a","choices":[{"delta":{` + fields + `}}]}` + "\n\n"
}

var (
	word = delta(`"content":"word"`)
	stop = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"
)

func usage(tokens int) string {
	return fmt.Sprintf(`data: {"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", tokens)
}

// threeWords arrive at 100, 110 and 120 ms.
func threeWords(ending string, before ...arrival) []arrival {
	return append(before, arrival{100, word}, arrival{110, word}, arrival{120, word + ending})
}

func TestTimesAndRates(t *testing.T) {
	const plain = "ok why=stop in=10 out=3 ttft=100 decode=100 rate=150"
	call := delta(`"tool_calls":[{"function":{"name":"f","arguments":"{"}}]`)
	timings := `data: {"choices":[],"timings":{"predicted_n":41,"predicted_ms":400}}` + "\n\n"
	checkAll(t, map[string]testCase{
		"plain": {reply{arrivals: threeWords(stop + usage(3))}, plain},
		"fillers are no tokens": {reply{arrivals: threeWords(stop+usage(3),
			arrival{1, ": keepalive 1/9\n\n" + delta(`"role":"assistant","content":null`) + "event: ping\ndata: {}\n\n"},
			arrival{2, delta(`"content":"","reasoning":"","tool_calls":[]`) + delta(`"tool_calls":[{"index":0}]`)})}, plain},
		"the stop token takes its own interval": {reply{arrivals: append(threeWords(""), arrival{130, stop}, arrival{140, usage(4)})},
			"ok why=stop in=10 out=4 ttft=100 decode=100 rate=100"},
		"tokens that come with the first are not timed": {reply{arrivals: []arrival{{100, word + word}, {110, word}, {120, word + stop + usage(4)}}},
			"ok why=stop in=10 out=4 ttft=100 decode=100 rate=200"},
		"reasoning under two keys": {reply{arrivals: threeWords(stop, arrival{90, delta(`"reasoning":"hmm.","reasoning_content":"hmm."`)})},
			"ok why=stop out=4~ ttft=90 answer=100 decode=100 rate=133.3"},
		"a whole call after text": {reply{arrivals: append(threeWords(""), arrival{600, call + stop + usage(51)})},
			"ok why=stop in=10 out=51 ttft=100 decode=100 rate=102"},
		"a held opening": {reply{arrivals: []arrival{{100, call}, {110, call}, {120, call + stop + usage(40)}}}, "ok why=stop in=10 out=40 ttft=100 burst"},
		"hidden reasoning": {reply{arrivals: threeWords(stop + `data: {"usage":{"completion_tokens":50,"completion_tokens_details":{"reasoning_tokens":47}}}`)},
			"ok why=stop out=50 reasoning=47 ttft=100 burst"},
		"a burst in several reads":          {reply{arrivals: []arrival{{100, word}, {100.1, word}, {100.2, word + stop + usage(3)}}}, "ok why=stop in=10 out=3 ttft=100 burst"},
		"faster than the engine's own time": {reply{arrivals: threeWords(stop + timings)}, "ok why=stop out=41 ttft=100 decode=100s rate=102.5 burst"},
		"one token has no rate":             {reply{arrivals: []arrival{{100, word}, {110, stop + usage(1)}}}, "ok why=stop in=10 out=1 ttft=100"},
		"no token has no TTFT":              {reply{arrivals: []arrival{{100, stop + usage(1)}}}, "ok why=stop in=10 out=1"},
		"a slow client":                     {reply{arrivals: threeWords(stop + usage(3)), caveats: []record.Caveat{record.SlowClient}}, "ok why=stop in=10 out=3 ttft=100 slow_client"},
		"a slow client and engine timings": {reply{arrivals: threeWords(stop + timings), caveats: []record.Caveat{record.SlowClient}},
			"ok why=stop out=41 ttft=100 decode=100s rate=102.5 slow_client"},
		"a sleep":             {reply{arrivals: threeWords(stop + usage(3)), caveats: []record.Caveat{record.ClockJump}}, "ok why=stop in=10 out=3 ttft=100 clock_jump"},
		"the last count wins": {reply{arrivals: threeWords(usage(2) + stop + usage(3))}, plain},
		"zero usage is none":  {reply{arrivals: threeWords(stop + `data: {"usage":{"prompt_tokens":0,"completion_tokens":0}}`)}, "ok why=stop out=3~ ttft=100 decode=100 rate=150"},
		"garbage counts":      {reply{arrivals: threeWords(stop + `data: {"usage":{"prompt_tokens":-1,"completion_tokens":1e99}}`)}, "ok why=stop out=3~ ttft=100 decode=100 rate=150"},
		"only uncached tokens are prefilled": {reply{arrivals: threeWords(stop + `data: {"usage":{"prompt_tokens":50,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":30}}}`)},
			"ok why=stop in=50 cached=30 out=3 ttft=100 decode=100 rate=150 prefill=200"},

		"several choices":         {reply{arrivals: threeWords(stop + `data: {"choices":[{"index":1,"finish_reason":"stop"}]}` + "\n\n" + usage(9))}, "ok why=stop in=10 out=9 ttft=100 several_choices"},
		"one of them unfinished":  {reply{arrivals: threeWords(stop + `data: {"choices":[{"index":1,"delta":{}}]}`)}, "truncated why=stop out=3~ ttft=100"},
		"DONE alone is no ending": {reply{arrivals: threeWords("data: [DONE]\n\n")}, "truncated out=3~ ttft=100"},
		"an empty stream":         {reply{}, "truncated"},
		"an error before DONE":    {reply{arrivals: threeWords(`data: {"error":{"message":"Out of memory: SECRET"}}` + "\n\n" + stop)}, "engine_error why=stop out=3~ ttft=100 (out of memory)"},
		"a null error":            {reply{arrivals: threeWords(`data: {"error":null}` + "\n\n" + stop + usage(3))}, plain},
		"FastAPI's error":         {reply{status: 422, arrivals: []arrival{{1, `{"detail":[{"input":"SECRET"}]}`}}}, "engine_error"},
		"a client that left":      {reply{arrivals: threeWords(""), ending: record.Cancelled}, "cancelled out=3~ ttft=100"},
		"one that left at DONE":   {reply{arrivals: threeWords(stop + usage(3)), ending: record.Cancelled}, plain},

		"llama-swap's messages without id": {reply{quirks: Quirks{LoadingAsReasoning: true},
			arrivals: threeWords(stop+usage(3), arrival{5, `data: {"choices":[{"delta":{"reasoning_content":"loading"}}]}` + "\n\n"})}, plain},
		"llama-swap's messages with one": {reply{quirks: Quirks{LoadingAsReasoning: true},
			arrivals: threeWords(stop+usage(3), arrival{5, `data: {"id":"b","choices":[{"delta":{"reasoning_content":"loading"}}]}` + "\n\n"})}, plain},
		"oMLX's timings in seconds": {reply{whole: true, arrivals: []arrival{{900, `{"choices":[{"message":{"content":"abc"},"finish_reason":"stop"}],"usage":{"prompt_tokens":30,
			"cached_tokens":10,"completion_tokens":11,"prompt_eval_duration":0.1,"generation_duration":0.2,"model_load_duration":0.5}}`}}},
			"ok why=stop in=30 cached=10 out=11 load=500 decode=50s rate=55 prefill=200s"},

		"LM Studio's chat": {reply{path: "/api/v1/chat", arrivals: []arrival{
			{1, "event: chat.start\n" + `data: {"type":"chat.start"}` + "\n\n" + `data: {"type":"prompt_processing.progress","progress":0.5}` + "\n\n"},
			{100, `data: {"type":"reasoning.delta","content":"hm"}` + "\n\n"}, {110, `data: {"content":"yes","type":"message.delta"}` + "\n\n"},
			{120, `data: {"type":"chat.end","result":{"output":[{"content":"yes"}],"stats":{"input_tokens":9,"total_output_tokens":3,"reasoning_output_tokens":1,"model_load_time_seconds":0.05}}}`},
		}}, "ok in=9 out=3 reasoning=1 ttft=100 answer=110 load=50 decode=100 rate=150"},
		"LM Studio running a tool": {reply{path: "/api/v1/chat", arrivals: []arrival{
			{100, `data: {"type":"message.delta","content":"a"}` + "\n\n"}, {110, `data: {"type":"tool_call.start","tool":"search"}` + "\n\n"},
			{9000, `data: {"type":"chat.end","result":{"stats":{"total_output_tokens":30,"tokens_per_second":43.7}}}`},
		}}, "ok out=30 ttft=100 decode=43.7s rate=43.7"},
		"LM Studio's error": {reply{path: "/api/v1/chat", arrivals: []arrival{{1, `data: {"type":"error","error":{}}` + "\n\n" + `data: {"type":"chat.end"}`}}}, "engine_error"},
		"LM Studio's v0": {reply{path: "/api/v0/chat/completions", whole: true, arrivals: []arrival{{900, `{"choices":[{"finish_reason":"stop","message":{"content":"a"}}],
			"usage":{"prompt_tokens":24,"completion_tokens":53},"stats":{"tokens_per_second":51.4,"time_to_first_token":0.1}}`}}}, "ok why=stop in=24 out=53 decode=51.4s rate=51.4"},
		"a call in Messages": {reply{path: "/v1/messages", arrivals: []arrival{
			{1, `data: {"type":"message_start","message":{"usage":{"input_tokens":2,"cache_read_input_tokens":5,"cache_creation_input_tokens":3,"output_tokens":1}}}` + "\n\n"},
			{100, `data: {"type":"content_block_start","content_block":{"type":"tool_use","name":"f","input":{}}}` + "\n\n"},
			{110, `data: {"delta":{"type":"input_json_delta","partial_json":"{}"}}` + "\n\n" + `data: {"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}` + "\n\n" + `data: {"type":"message_stop"}`},
		}}, "ok why=tool_use in=10 cached=5 out=2 ttft=100 decode=100 rate=200 prefill=50"},
		"a call in Responses": {reply{path: "/v1/responses", arrivals: []arrival{
			{100, `data: {"delta":"{}","type":"response.function_call_arguments.delta"}` + "\n\n"},
			{110, `data: {"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"usage":{"output_tokens":20}}}`},
		}}, "ok why=max_output_tokens out=20 ttft=100 burst"},
		"a failed response":      {reply{path: "/v1/responses", arrivals: []arrival{{1, `data: {"type":"response.failed","response":{"status":"failed"}}`}}}, "engine_error"},
		"OpenAI's embeddings":    {reply{path: "/v1/embeddings", whole: true, arrivals: []arrival{{9, `{"data":[{"embedding":[0.5,1]}],"usage":{"prompt_tokens":7}}`}}}, "ok in=7"},
		"Ollama's embeddings":    {reply{path: "/api/embed", whole: true, arrivals: []arrival{{9, `{"embeddings":[[1]],"load_duration":2000000,"prompt_eval_count":7}`}}}, "ok in=7 load=2"},
		"llama.cpp's embeddings": {reply{path: "/embedding", whole: true, arrivals: []arrival{{9, `[{"index":0,"embedding":[[1]]}]`}}}, "ok"},
		"embeddings cut short":   {reply{path: "/v1/embeddings", whole: true, arrivals: []arrival{{9, `{"data":[{"embedding":[0.5,1]}]`}}}, "truncated"},
		"a bad line among good":  {reply{path: "/api/generate", arrivals: []arrival{{1, "{oops\n"}, {100, `{"response":"four"}` + "\n" + `{"done":true}`}}}, "ok out=1~ ttft=100"},
	})
}

func TestEveryFormOfEventStream(t *testing.T) {
	for name, restyle := range map[string]func(string) string{
		"CRLF":               strings.NewReplacer("\n", "\r\n").Replace,
		"CR":                 strings.NewReplacer("\n", "\r").Replace,
		"no space":           strings.NewReplacer("data: ", "data:").Replace,
		"spaced JSON":        strings.NewReplacer(`":`, `": `, ",", ", ").Replace,
		"several data lines": strings.NewReplacer(`"choices":`, "\r\n: note\r\ndata:\"choices\":").Replace,
		"no blank lines":     strings.NewReplacer("\n\n", "\n").Replace,
		"other fields":       func(s string) string { return "id: 1\nretry: 5\ndatabase: {\"error\":{}}\n" + s },
		"a broken event":     func(s string) string { return "data: {\"choices\":[{\"delta\":\"\n\ndata: }\n\n" + s },
		"a line separator":   strings.NewReplacer("word", "wo\u2028d").Replace,
		"a line of a megabyte": func(s string) string {
			return strings.Replace(s, `"id":"a"`, `"pad":"`+strings.Repeat("x", 1<<20)+`"`, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			arrivals := threeWords(stop + usage(3))
			for i := range arrivals {
				arrivals[i].data = restyle(arrivals[i].data)
			}
			arrivals[0].data = "\ufeff" + arrivals[0].data
			reply{path: chat, arrivals: arrivals}.check(t, "ok why=stop in=10 out=3 ttft=100 decode=100 rate=150")
		})
	}
}

func TestGapsOfALongReply(t *testing.T) {
	r, at := reply{path: chat}, 0.0
	for i := range 10 * maxGaps {
		at += 10
		if i%49 == 0 {
			at += 20
		}
		if i == 1001 {
			at += 490
		}
		r.arrivals = append(r.arrivals, arrival{at, word})
	}
	rec := r.measure(1 << 10)
	if got := [3]float64{*rec.ITLP50Ms, *rec.ITLP99Ms, *rec.ITLMaxMs}; got != [3]float64{10, 30, 500} {
		t.Errorf("p50, p99 and max are %v", got)
	}
}

func TestAFaultCostsOnlyTheMeasurement(t *testing.T) {
	var m Meter
	m.Reset(dialect.ForPath(chat), Quirks{LoadingAsReasoning: true})
	m.api = nil // the first event dereferences it
	m.Feed([]byte(word), time.Millisecond)
	rec := record.Record{Status: 200, Outcome: record.OK}
	m.Fill(&rec)
	if describe(rec) != "ok unreadable" {
		t.Error(describe(rec))
	}
}
