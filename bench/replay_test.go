package bench

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

const hello = `{"messages":[{"role":"user","content":"Hello"}]}`

func fileWith(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func TestReadingRecordings(t *testing.T) {
	for content, want := range map[string]string{
		hello: "lines [1], torn []",
		"\ufeff" + hello + "\r\n\r\n  " + hello + "\r\n":               "lines [1 3], torn []",
		utf16(hello + "\r\n" + hello):                                  "lines [1 2], torn []",
		hello + "\n" + hello[:20]:                                      "lines [1], torn [2]",
		hello + "\n" + hello[:20] + "\n":                               "lines [1], torn [2]",
		hello[:20] + "\n" + tornMark + "\n" + hello:                    "lines [3], torn [1]",
		`{"url":"/v1/embeddings","body":{"input":"x"}}` + "\n" + hello: "lines [2], torn []",
		hello + "\n" + hello[:20] + "\n" + hello:                       "line 2: unexpected end",
		hello + "\n" + `{"messages":[}`:                                "line 2: invalid character",
		hello + "\n\nHello":                                            "line 3: invalid character",
		hello + "\n" + `{"model":"m"}`:                                 `line 2: no "messages" or "prompt"`,
		`{"prompt":"Hello","max_tokens":"5"}`:                          `line 1: "max_tokens" is text`,
		`{"messages":"Hello"}`:                                         "line 1: \"messages\" is not a list",
		`[` + hello + `]`:                                              "line 1 starts a JSON array, but a replay needs one object a line",
		"[\n" + hello + "\n]":                                          "line 1 starts a JSON array",
		"{\r\n  \"prompt\": \"Hello\"\r\n}\r\n":                        "line 1 starts an object of several lines",
		`{"path":"/api/delete","body":` + hello + `}`:                  `line 1: the path "/api/delete" generates no text`,
		"\n": "no request in it",
		`{"time":"2027-01-01T10:00:05Z","body":` + hello + "}\n" + `{"time":"2027-01-01T10:00:01Z","body":` + hello + "}": "lines [2 1]",
	} {
		r, err := ReadRecording(fileWith(t, "traffic.jsonl", content))
		got := fmt.Sprint(err)
		if err == nil {
			var lines []int
			for _, request := range r.requests {
				lines = append(lines, request.line)
			}
			got = fmt.Sprintf("lines %v, torn %v", lines, r.torn)
		}
		says(t, got, want)
	}
}

func TestEveryCutOfALastLineIsTolerated(t *testing.T) {
	const line = `{"time":"2027-01-01T10:00:05Z","duration_ms":-1.5e3,"body":{"stream":true,"prompt":"é\u00e9\"","n":null}}`
	for cut := 1; cut < len(line); cut++ {
		if r, err := parseRecording([]byte(hello + "\n" + line[:cut])); err != nil || len(r.torn) != 1 {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
}

func FuzzRecording(f *testing.F) {
	f.Add([]byte(hello + "\n" + `{"path":"/api/chat","body":{"messages":[{"images":["AA=="],"tool_calls":[{}]}],"options":null}}` + "\n{"))
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := parseRecording(content)
		if err != nil {
			return
		}
		for _, request := range r.requests {
			for _, kind := range []engine.Kind{engine.Ollama, engine.MLXLM} {
				what := request.callTo(&contender{kind: kind}, 7, "1. ")
				body, err := json.Marshal(what.body)
				if api := dialect.ForPath(what.path); err != nil || api == nil || !dialect.ReadRequest(api, body).Stream {
					t.Errorf("%s %s: %v", what.path, body, err)
				}
			}
		}
	})
}

func TestRewriting(t *testing.T) {
	const usage = `"stream":true,"stream_options":{"include_usage":true}`
	const native = `{"path":"/api/chat","body":{"keep_alive":-1,"options":{"num_ctx":8192,"temperature":0.5},"format":"json","messages":[` +
		`{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":{"z":1,"a":2}}}]},{"role":"tool","content":"ok"}]}}`
	for _, test := range []struct {
		kind                engine.Kind
		line, opening, want string
	}{
		{engine.Ollama, `{"model":"x","max_completion_tokens":99,"tools":[{"z":1,"a":2}],"messages":[{"role":"user","content":"<Hi>"}]}`, "",
			`/v1/chat/completions {"max_tokens":7,"messages":[{"role":"user","content":"\u003cHi\u003e"}],"model":"m",` + usage + `,"tools":[{"z":1,"a":2}]}`},
		{engine.LlamaCpp, `{"prompt":"Hi"}`, "1. ", `/v1/completions {"max_tokens":7,"model":"m","prompt":"1. Hi",` + usage + `}`},
		{engine.LlamaCpp, `{"input":"Hi"}`, "", `/v1/responses {"input":"Hi","max_output_tokens":7,"model":"m","stream":true}`},
		{engine.Ollama, `{"path":"/v1/messages","body":{"system":[{"text":"Be"}],"messages":[{}]}}`, "1. ",
			`/v1/messages {"max_tokens":7,"messages":[{}],"model":"m","stream":true,"system":[{"text":"1. Be"}]}`},
		{engine.Ollama, `{"path":"/completion","body":{"prompt":"Hi","n_predict":99}}`, "", `/v1/completions {"max_tokens":7,"model":"m","prompt":"Hi",` + usage + `}`},
		{engine.MLXLM, `{"path":"/api/generate","body":{"system":"Be","prompt":"Hi"}}`, "",
			`/v1/chat/completions {"max_tokens":7,"messages":[{"content":"Be","role":"system"},{"content":"Hi","role":"user"}],"model":"m",` + usage + `}`},
		{engine.Ollama, native, "", `"model":"m","options":{"num_ctx":8192,"num_predict":7,"temperature":0.5},"stream":true}`},
		{engine.LlamaCpp, native, "", `"tool_calls":[{"function":{"arguments":"{\"z\":1,\"a\":2}","name":"f"},"id":"call_1","type":"function"}]},` +
			`{"content":"ok","role":"tool","tool_call_id":"call_1"}],"model":"m","response_format":{"type":"json_object"},` + usage + `,"temperature":0.5}`},
	} {
		request, err := parseRequest([]byte(test.line))
		if err != nil {
			t.Fatal(err)
		}
		what := request.callTo(&contender{Contender: Contender{Model: "m"}, kind: test.kind}, 7, test.opening)
		says(t, what.path+" "+asJSON(t, what.body), test.want)
	}
}

func TestRecorder(t *testing.T) {
	path := fileWith(t, "traffic.jsonl", hello+"\n"+hello[:9])
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	recorder, err := NewRecorder(path, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	sink := recorder.Sink()
	for _, body := range []string{
		"{\n" + `"api_key":"SECRET","X-Api-Key":"SECRET","mcp_servers":[{"authorization_token":"SECRET"}],` +
			`"tools":[{"type":"mcp","authorization":"SECRET"},{"type":"function"}],` + hello[1:],
		`not JSON`, `null`, `{"model":"only loads it"}`, `{"messages":"wrong"}`,
	} {
		rec := &record.Record{Request: record.Request{Route: chatPath}}
		buffer := []byte(body)
		sink.Tap(rec, buffer)
		clear(buffer) // as the relay reuses it
		rec.Time, rec.CompletionTokens = time.Now(), new(17)
		if err := sink.Write([]*record.Record{rec}); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "bytes still held", recorder.held, 0)
	content, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	equal(t, "mode", info.Mode().Perm(), 0o600)
	equal(t, "holds a key", strings.Contains(string(content), "SECRET"), false)
	r, err := ReadRecording(path)
	if err != nil || len(r.requests) != 2 {
		t.Fatalf("%v in:\n%s", err, content)
	}
	equal(t, "read back", fmt.Sprint(r.torn, r.requests[1].maxTokens, string(r.requests[1].Body["tools"])), `[2] 17[{"type":"function"}]`)

	recorder.held = maxHeld
	sink.Tap(&record.Record{}, []byte(hello))
	equal(t, "bodies held beyond the bound", len(recorder.bodies), 0)
}

func TestReplay(t *testing.T) {
	l := newLab(t)
	var lines string
	for i, second := range []int{0, 30, 59} {
		lines += fmt.Sprintf(`{"time":"2027-01-01T10:00:%02dZ","path":"/api/generate","model":"m:1b","prompt_tokens":%d,"completion_tokens":%d,`+
			`"body":{"prompt":"PRIVATE words %d","options":{"num_ctx":8192}}}`+"\n", second, 3+1000*(i/2), 5+i, i)
	}
	fast, slow, other := ollama("fast", 100), ollama("slow", 50), plain("other")
	fast.models = append([]string{"a:1b"}, fast.models...)
	plan := l.replayPlan(lines + `{"time":"20`)
	r := l.run(plan, fast, slow)
	equal(t, "the warm-up's context", fast.seen()[0].Options.NumCtx, 8192)
	for i, q := range fast.seen()[1:] {
		equal(t, "request", fmt.Sprint(q.Model, q.prompt, q.Options.NumPredict), fmt.Sprintf("m:1bPRIVATE words %d%d", i, 5+i))
	}
	equal(t, "winner", r.Winner.Engine, "fast")
	warned(t, r.Warnings, "torn_line", "Line 4")
	warned(t, r.Warnings, contextCut, "line 3", "OLLAMA_CONTEXT_LENGTH")
	says(t, r.Document().Text(report.Terminal{}), "Request by request", "line 2   slow", "3 of 3")
	database, _ := os.ReadFile(l.db().Path)
	equal(t, "a prompt is stored", strings.Contains(string(database), "PRIVATE"), false)

	plan.Paced, plan.Cold, plan.MaxGap = true, true, 200*time.Millisecond
	equal(t, "tok/s/W with pauses", l.run(plan, other).Results[0].TokPerSecPerWatt, nil)
	requests := other.seen()
	if took := requests[3].at.Sub(requests[0].at); took < 2*plan.MaxGap || took > 29*time.Second {
		t.Errorf("two pauses took %v", took)
	}
	equal(t, "one fresh opening", requests[1].prompt[:11], strings.TrimSuffix(requests[3].prompt, "PRIVATE words 2\n"))
}
