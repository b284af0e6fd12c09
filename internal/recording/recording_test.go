package recording

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

const hello = `{"messages":[{"role":"user","content":"Hello"}]}`

func TestReadingRecordings(t *testing.T) {
	for content, wanted := range map[string]string{
		hello: "lines [1], torn []",
		"\ufeff" + hello + "\r\n\r\n  " + hello + "\r\n":               "lines [1 3], torn []",
		want.UTF16(hello + "\r\n" + hello):                             "lines [1 2], torn []",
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
		`[` + hello + `]`:                                              "lines [1], torn []",
		"[\n" + hello + "\n]":                                          "lines [2], torn []",
		"{\r\n  \"prompt\": \"Hello\"\r\n}\r\n":                        "lines [1], torn []",
		`{"path":"/api/delete","body":` + hello + `}`:                  `line 1: the path "/api/delete" generates no text`,
		"\n": "no request in it",
		`{"time":"2027-01-01T10:00:05Z","body":` + hello + "}\n" + `{"time":"2027-01-01T10:00:01Z","body":` + hello + "}": "lines [2 1]",
	} {
		r, err := Read(want.File(t, "traffic.jsonl", content))
		got := fmt.Sprint(err)
		if err == nil {
			var lines []int
			for _, request := range r.Requests {
				lines = append(lines, request.Number)
			}
			got = fmt.Sprintf("lines %v, torn %v", lines, r.Torn)
		}
		want.Says(t, got, wanted)
	}
}

func TestEveryCutOfALastLineIsTolerated(t *testing.T) {
	const line = `{"time":"2027-01-01T10:00:05Z","duration_ms":-1.5e3,"body":{"stream":true,"prompt":"é\u00e9\"","n":null}}`
	for cut := 1; cut < len(line); cut++ {
		if r, err := Parse([]byte(hello + "\n" + line[:cut])); err != nil || len(r.Torn) != 1 {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
}

func FuzzRecording(f *testing.F) {
	f.Add([]byte(hello + "\n" + `{"path":"/api/chat","body":{"messages":[{"images":["AA=="],"tool_calls":[{}]}],"options":null}}` + "\n{"))
	for _, seed := range []string{"[\n" + talk + ",\n" + hello + `,"Hi"]`, `{"timestamp":5,"text_input":"Hi","output_length":3}`, "a,prompt\n1,Hi", "<a><b></b></a>"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for p, err := range Prompts(content, false) {
			if err == nil && (strings.TrimSpace(p.Text) == "" || p.MaxTokens < 0) {
				t.Errorf("accepted %v", p)
			}
		}
		r, err := Parse(content)
		if err != nil {
			return
		}
		want.Equal(t, "distinct names", len(lo.UniqBy(r.Requests, Request.Name)), len(r.Requests))
		for _, request := range r.Requests {
			for _, kind := range []engine.Kind{engine.Ollama, engine.MLXLM} {
				what := request.Body.Resend(request.Path, kind.Speaks, "m", 7, "1. ")
				body, err := json.Marshal(what.Body)
				if api := dialect.ForPath(what.Path); err != nil || api == nil || !dialect.ReadRequest(api, body).Stream {
					t.Errorf("%s %s: %v", what.Path, body, err)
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
		{engine.LlamaCpp, `{"path":"/infill","body":{"input_prefix":"a","prompt":"b"}}`, "1. ", `/infill {"input_prefix":"1. a","model":"m","n_predict":7,"prompt":"b",`},
		{engine.LMStudio, `{"path":"/api/v1/chat","body":{"system_prompt":"Be","input":"Hi"}}`, "1. ", `"max_output_tokens":7,"model":"m","stream":true,"system_prompt":"1. Be"}`},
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
		request, err := parseItem([]byte(test.line))
		if err != nil {
			t.Fatal(err)
		}
		what := request.Body.Resend(request.Path, test.kind.Speaks, "m", 7, test.opening)
		want.Says(t, what.Path+" "+want.JSON(t, what.Body), test.want)
	}
}

func TestRecorder(t *testing.T) {
	path := want.File(t, "traffic.jsonl", hello+"\n"+hello[:9])
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	recorder, err := NewRecorder(path, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	for _, body := range []string{
		"{\n" + `"api_key":"SECRET","X-Api-Key":"SECRET","mcp_servers":[{"authorization_token":"SECRET"}],` +
			`"tools":[{"type":"mcp","authorization":"SECRET"},{"type":"function"}],` + hello[1:],
		`not JSON`, `null`, `{"model":"only loads it"}`, `{"messages":"wrong"}`,
	} {
		rec := &record.Record{Request: record.Request{Route: "/v1/chat/completions"}}
		rec.Time, rec.CompletionTokens = time.Now(), new(17)
		if err := recorder.Write(rec, []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	want.Equal(t, "mode", info.Mode().Perm(), 0o600)
	want.Equal(t, "holds a key", strings.Contains(string(content), "SECRET"), false)
	r, err := Read(path)
	if err != nil || len(r.Requests) != 2 {
		t.Fatalf("%v in:\n%s", err, content)
	}
	want.Equal(t, "read back", fmt.Sprint(r.Torn, r.Requests[1].MaxTokens, string(r.Requests[1].Body["tools"])), `[2] 17[{"type":"function"}]`)
}
