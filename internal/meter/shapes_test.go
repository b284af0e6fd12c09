package meter

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/record"
)

// atForty is a stream from an engine that makes 40 tokens a second from 100 ms on, and sends so many in each event.
func atForty(running bool, ending string, sizes ...int) (arrivals []arrival) {
	tokens := 0
	for _, size := range sizes {
		tokens += size
		event := delta(`"content":"` + strings.Repeat(" word", size) + `"`)
		if running {
			event = strings.Replace(event, `"id"`, fmt.Sprintf(`"usage":{"prompt_tokens":10,"completion_tokens":%d},"id"`, tokens), 1)
		}
		arrivals = append(arrivals, arrival{100 + 25*float64(tokens-1), event})
	}
	arrivals[len(arrivals)-1].data += ending
	return arrivals
}

func firstOf(size, ones int) []int { return append([]int{size}, slices.Repeat([]int{1}, ones)...) }

func TestSeveralTokensAtFirst(t *testing.T) {
	oMLX := func(prompt, tokens int, firstEvent float64) string {
		return stop + fmt.Sprintf(`data: {"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":0},`+
			`"time_to_first_token":%[3]g,"prompt_eval_duration":%[3]g,"generation_duration":0.1}}`, prompt, tokens, firstEvent)
	}
	longWord := delta(`"content":"Unfortunately"`)
	opensWith := func(text string, tokens, later int) []arrival {
		arrivals := atForty(false, stop+usage(tokens+later), firstOf(1, later)...)
		arrivals[0].data = delta(`"content":"` + text + `"`)
		return arrivals
	}
	fours := slices.Repeat([]int{4}, 10)
	checkAll(t, map[string]testCase{
		"one, for comparison": {reply{arrivals: atForty(false, stop+usage(40), firstOf(1, 39)...)}, "ok why=stop in=10 out=40 ttft=100 decode=40 rate=41.03"},
		"running counts tell": {reply{arrivals: atForty(true, stop, firstOf(20, 20)...)}, "ok why=stop in=10 out=40 ttft=575 decode=40 rate=41.03 batched"},
		"the text tells":      {reply{arrivals: atForty(false, stop+usage(40), firstOf(8, 32)...)}, "ok why=stop in=10 out=40 ttft=275 decode=40 rate=41.03 batched"},
		"too much to guess":   {reply{arrivals: atForty(false, stop+usage(40), firstOf(20, 20)...)}, "ok why=stop in=10 out=40 ttft=575 burst"},
		"events that come together": {reply{arrivals: []arrival{{150, word + word + word}, {175, word}, {200, word + stop + usage(5)}}},
			"ok why=stop in=10 out=5 ttft=150 decode=40 rate=50 batched"},
		"a long word, and tokens without text later": {reply{arrivals: append([]arrival{{50, longWord}, {75, longWord}}, atForty(false, stop+usage(43), firstOf(1, 39)...)...)},
			"ok why=stop in=10 out=43 ttft=50 decode=40.98 rate=41.95"},
		"a few short words":                  {reply{arrivals: opensWith("Hi! I am a", 5, 60)}, "ok why=stop in=10 out=65 ttft=100 decode=42 rate=43.33"},
		"the longest word, and a stop token": {reply{arrivals: opensWith("Certainly", 2, 8)}, "ok why=stop in=10 out=10 ttft=100 decode=45 rate=50"},
		"dense text":                         {reply{arrivals: opensWith("314159265358979", 15, 60)}, "ok why=stop in=10 out=75 ttft=100 burst"},
		"oMLX and a slow client": {reply{arrivals: atForty(false, oMLX(500, 40, 1.075), fours...), caveats: []record.Caveat{record.SlowClient}},
			"ok why=stop in=500 cached=0 out=40 ttft=175 slow_client"},
		"oMLX reads a short prompt":       {reply{arrivals: atForty(false, oMLX(10, 40, 0.175), fours...)}, "ok why=stop in=10 cached=0 out=40 ttft=175 decode=40 rate=41.03 batched"},
		"oMLX reads a long one":           {reply{arrivals: atForty(false, oMLX(500, 40, 1.075), fours...)}, "ok why=stop in=500 cached=0 out=40 ttft=175 decode=40 rate=41.03 prefill=500s batched"},
		"oMLX's own times are no way out": {reply{arrivals: atForty(false, oMLX(500, 8, 1.075), 4, 4)}, "ok why=stop in=500 cached=0 out=8 ttft=175 burst"},
	})
}

func TestABacklogInSeveralReads(t *testing.T) {
	for _, gap := range []float64{0, 0.05, 0.5, 1.5} {
		arrivals := atForty(false, stop+usage(35), firstOf(1, 34)...)
		for i := range 15 {
			arrivals[i].ms = 450 - gap*float64(14-i)
		}
		reply{path: chat, arrivals: arrivals}.check(t, fmt.Sprintf("ok why=stop in=10 out=35 ttft=%.4g decode=40 rate=41.18 batched", arrivals[0].ms))
	}
}

func TestAFastEngineHasNoBacklog(t *testing.T) {
	arrivals := atForty(false, stop+usage(101), firstOf(1, 100)...)
	for i := range arrivals {
		arrivals[i].ms = 100 + float64(i)/2
	}
	reply{path: chat, arrivals: arrivals}.check(t, "ok why=stop in=10 out=101 ttft=100 decode=2000 rate=2020")
}

func TestNoShapeOfEventsMovesTheRate(t *testing.T) {
	random, timed := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		sizes, most := []int{1 + random.IntN(30)}, 1+random.IntN(8)
		tokens := sizes[0]
		for range 20 + random.IntN(100) {
			sizes = append(sizes, 1+random.IntN(most))
			tokens += sizes[len(sizes)-1]
		}
		rec := reply{path: chat, arrivals: atForty(false, stop+usage(tokens), sizes...)}.measure(1 << 10)
		if rec.DecodeTokPerSec == nil {
			continue
		}
		timed++
		if math.Abs(*rec.DecodeTokPerSec-40) > 2 || math.Abs(*rec.TokPerSec-40) > 5 {
			t.Fatalf("events of %v: %s", sizes, describe(rec))
		}
	}
	if timed < 400 {
		t.Errorf("only %d of 500 got a rate", timed)
	}
}

func TestErrorsInEveryShape(t *testing.T) {
	const failed = "engine_error out=3~ ttft=100"
	cases := map[string]testCase{
		"before any data": {reply{arrivals: []arrival{{1, `error: {"code":400,"message":"context size exceeded"}` + "\n\ndata: [DONE]\n\n"}}}, "engine_error (context size exceeded)"},
	}
	for ending, want := range map[string]string{
		"error: out of memory: SECRET\r\n\r\n":                                  failed + " (out of memory)",
		"error:SECRET":                                                          failed,
		`{"src":"x","error":{"message":"Out of memory"}}`:                       failed + " (out of memory)",
		`{"src":"y","error":"` + strings.Repeat("x", 2*maxOtherLine) + "\"}\n":  failed,
		"event: error\n" + `data: {"code":500,"message":"SECRET"}` + "\n\n":     failed,
		`data: {"error":"out of memory"}` + "\nevent: error\n\n":                failed + " (out of memory)",
		"error:\n: error\nerrors: 1\nevent: errors\n" + `{"error":null}` + "\n": "truncated out=3~ ttft=100",
	} {
		cases[ending[:12]] = testCase{reply{arrivals: threeWords(ending)}, want}
	}
	checkAll(t, cases)
}

func TestExactCountsAreKept(t *testing.T) {
	const zeros = `data: {"usage":{"prompt_tokens":0,"completion_tokens":0}}` + "\n\n"
	messages := func(atStart, atEnd string) reply {
		return reply{path: "/v1/messages", arrivals: []arrival{
			{1, `data: {"message":{"usage":{` + atStart + "}}}\n\n"}, {100, `data: {"delta":{"text":"word"}}` + "\n\n" + atEnd},
		}}
	}
	countsAtStart := func(r reply) reply {
		r.quirks.CountsAtStart = true
		return r
	}
	ending := func(usage string) string {
		return `data: {"usage":{` + usage + "}}\n\n" + `data: {"type":"message_stop"}`
	}
	checkAll(t, map[string]testCase{
		"the connection breaks after them": {reply{arrivals: threeWords(stop + usage(7)), ending: record.Truncated}, "truncated why=stop in=10 out=7 ttft=100"},
		"an error follows":                 {reply{arrivals: threeWords(usage(7) + "error: x\n")}, "engine_error in=10 out=7 ttft=100"},
		"the client leaves":                {reply{arrivals: atForty(true, "", 1, 1, 1, 1, 1, 1), ending: record.Cancelled}, "cancelled in=10 out=6 ttft=100"},
		"more output follows":              {reply{arrivals: threeWords(usage(7) + word), ending: record.Cancelled}, "cancelled in=10 out=8~ ttft=100"},
		"zeros follow":                     {reply{arrivals: threeWords(stop + usage(3) + zeros)}, "ok why=stop in=10 out=3 ttft=100 decode=100 rate=150"},
		"only the prompt is counted":       {reply{arrivals: threeWords(stop + `data: {"usage":{"prompt_tokens":10}}`)}, "ok why=stop in=10 out=3~ ttft=100 decode=100 rate=150"},
		"a zero fills a field":             {messages(`"input_tokens":9`, ending(`"input_tokens":0,"output_tokens":1`)), "ok in=9 out=1 ttft=100"},
		"all was cached":                   {messages(`"input_tokens":7`, ending(`"input_tokens":0,"cache_read_input_tokens":9,"output_tokens":1`)), "ok in=9 cached=9 out=1 ttft=100"},
		"a count at the start":             {countsAtStart(messages(`"input_tokens":7,"cache_read_input_tokens":2`, "")), "truncated in=9 cached=2 out=1~ ttft=100"},
		"half of it is repeated":           {messages(`"input_tokens":7,"cache_read_input_tokens":2`, `data: {"usage":{"input_tokens":7,"output_tokens":1}}`), "truncated in=9 cached=2 out=1 ttft=100"},
		"timings at the start":             {countsAtStart(reply{arrivals: threeWords("", arrival{1, `data: {"timings":{"prompt_n":7,"prompt_ms":1}}` + "\n\n"})}), "truncated out=3~ ttft=100"},
		"output follows the ending":        {reply{arrivals: threeWords(stop + usage(4) + word)}, "ok why=stop in=10 out=4 ttft=100 decode=150 rate=200"},
		"a guess at the start is none":     {messages(`"input_tokens":7`, ""), "truncated out=1~ ttft=100"},

		"Ollama's cached tokens": {reply{path: "/api/chat", whole: true, quirks: Quirks{FillerZeros: true}, arrivals: []arrival{
			{1, `{"done":true,"prompt_eval_count":1000,"prompt_eval_cached_count":900,"prompt_eval_duration":100000000,"eval_count":1}`},
		}}, "ok in=1000 cached=900 out=1 prefill=1000s"},
		"Ollama's true zero": {reply{whole: true, quirks: Quirks{FillerZeros: true}, arrivals: []arrival{
			{1, `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":0}}}`},
		}}, "ok why=stop in=9 cached=0 out=1"},
	})
}
