package proxy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// offering is an engine's identity: it lists the models, to the origins that it allows.
func offering(allowedOrigin string, models ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", allowedOrigin)
		if r.URL.Path == "/v1/models" {
			fmt.Fprintf(w, `{"data":[{"id":"%s","extra":1}]}`, strings.Join(models, `"},{"id":"`))
		}
	})
}

func saying(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Answered", name+" "+r.RequestURI)
		fmt.Fprint(w, `{"done":true,"choices":[{"finish_reason":"stop"}]}`)
	}
}

func TestOnePortServesEveryEngine(t *testing.T) {
	r := start(t, "a="+serveEngine(t, offering("", "alpha", "both"), saying("a")), "b="+serveEngine(t, offering("", "both", "org/Beta"), saying("b")),
		serveEngine(t, captures.Ollama(t), saying("ollama")))
	for _, c := range []struct{ path, model, want, recorded string }{
		{chatPath, "org/beta", "b " + chatPath, "b org/Beta"},
		{chatPath, "both", "a " + chatPath, "a both"},
		{chatPath, "tiny:latest", "ollama " + chatPath, "ollama tiny"},
		{"/_asiai/to/B" + chatPath + "?x", "alpha", "b " + chatPath + "?x", "b alpha"},
		{"/api/chat", "unheard-of", "ollama /api/chat", "ollama unheard-of"},
		{"/api/pull", "alpha", "ollama /api/pull", ""},
		{"/v1/rerank", "org/Beta", "b /v1/rerank", ""},
	} {
		got := r.post(c.path, `{"messages":[{"model":"alpha"}],"model":"`+c.model+`"}`)
		equal(t, c.path+" for "+c.model, got.Header.Get("Answered"), c.want)
		if c.recorded != "" {
			rec := r.record(record.OK)
			equal(t, "record", rec.Engine+" "+rec.Model, c.recorded)
		}
	}
	equal(t, "one model", r.get("/v1/models/org%2FBeta").Header.Get("Answered"), "b /v1/models/org%2FBeta")
	equal(t, "a pinned root", r.get("/_asiai/to/ollama").Header.Get("Answered"), "ollama /")
	equal(t, "the ollama command's first call", r.send(r.request(http.MethodHead, "/", "")).Header.Get("Answered"), "ollama /")

	var list struct{ Data []struct{ ID, Extra any } }
	_ = json.Unmarshal([]byte(r.get("/v1/models").body), &list)
	equal(t, "merged list", fmt.Sprint(list.Data), "[{alpha <nil>} {both 1} {org/Beta 1} {tiny:latest <nil>}]")

	unknown := r.post(chatPath, `{"model":"gamma"}`)
	contains(t, unknown.Status+unknown.body, "404", `gamma`, "a has [alpha, both]", "/_asiai/to/NAME")
	r.record(record.Unreachable)
	contains(t, r.get("/_asiai/to/c/").body, "There are: a, b, ollama")
}

func TestMergingGivesAForeignPageNothingNew(t *testing.T) {
	const page = "https://app.example"
	r := start(t, serveEngine(t, offering("*", "public"), nil), serveEngine(t, offering(page, "private"), nil))
	preflight := func(origin string) answer {
		return r.send(r.request(http.MethodOptions, chatPath, "", "Origin", origin, "Access-Control-Request-Method", "POST"))
	}
	allowed, other := r.get("/v1/models", "Origin", page), r.get("/v1/models", "Origin", "https://evil.example")
	contains(t, allowed.Header.Get("Access-Control-Allow-Origin")+allowed.body, page, "public", "private")
	contains(t, other.body, "public")
	lacks(t, other.body, "private")
	equal(t, "allowed by all", preflight(page).StatusCode, http.StatusNoContent)
	equal(t, "allowed by one", preflight("https://evil.example").Header.Get("Access-Control-Allow-Origin"), "")
}

func TestOneEngineAnswersItsOwnPreflight(t *testing.T) {
	r := start(t, cannedEngine(t, "HTTP/1.1 204 No Content\r\nAccess-Control-Allow-Origin: http://localhost:3000\r\n\r\n"))
	got := r.send(r.request(http.MethodOptions, chatPath, "", "Origin", "http://localhost:3000", "Access-Control-Request-Method", "POST"))
	equal(t, "origin", got.Header.Get("Access-Control-Allow-Origin"), "http://localhost:3000")
}

func TestEnginesComeAndGo(t *testing.T) {
	// The port stays this test's throughout: while the engine is down, connections are closed at once.
	late := httptest.NewUnstartedServer(nil)
	running := make(chan http.Handler, 1)
	running <- nil
	late.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := <-running
		running <- handler
		if handler == nil {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	})
	late.Start()
	defer late.Close()
	become := func(handler http.Handler) {
		<-running
		running <- handler
		time.Sleep(300 * time.Millisecond) // past the least gap between two looks
	}
	r := startWith(t, setup{DetectPorts: []int{portOf(t, late.URL)}})
	const request = `{"model":"tiny"}`

	contains(t, r.post(chatPath, request).body, "No engine found on 127.0.0.1:", "--upstream")
	r.record(record.Unreachable)

	become(mockEngine(captures.Ollama(t), saying("ollama")))
	r.post(chatPath, request)
	equal(t, "once it has started", r.record(record.OK).EngineVersion, "0.24.0")

	become(nil)
	contains(t, r.post(chatPath, request).body, "No answer from ollama at "+late.URL)
	r.record(record.Unreachable)

	become(mockEngine(captures.LlamaCpp(t), saying("llama.cpp")))
	r.registry.Refresh(t.Context())
	r.post(chatPath, `{"model":"gpt-4"}`)
	rec := r.record(record.OK)
	equal(t, "another engine on the port", rec.Engine+" "+rec.Model, "llama.cpp tiny")
}

func TestAPathIsMeasuredHoweverItIsSpelled(t *testing.T) {
	r := start(t, serveEngine(t, captures.Ollama(t), saying("ollama")), serveEngine(t, offering("", "beta"), saying("b")))
	for target, route := range map[string]string{
		"/" + chatPath: chatPath, "/v1//chat/completions/": chatPath, "/v1/chat/%63ompletions?a": chatPath, "/v1/../v1/completions": "/v1/completions",
		"/upstream/org/beta" + chatPath: chatPath, "/v/chat/completions": chatPath,
	} {
		w := r.dial(rawPost(target, `{"model":"beta"}`))
		contains(t, w.until("\r\n\r\n"), "Answered: b "+target+"\r\n")
		equal(t, target, r.record(record.OK).Request.Route, route)
	}
	contains(t, r.dial(rawPost("//v1/chat/completions/?a=//", `{"model":"tiny"}`)).until("\r\n\r\n"), "Answered: ollama "+chatPath+"?a=//\r\n")
	r.record(record.OK)
	contains(t, r.dial("GET //v1/models HTTP/1.1\r\nHost: localhost\r\n\r\n").until("]"), "tiny", "beta")
}

func TestAPathGoesToTheEngineThatHasIt(t *testing.T) {
	having := func(name string, paths ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !slices.Contains(paths, r.URL.Path) {
				w.Header().Set("Answered", "404")
				w.WriteHeader(http.StatusNotFound)
				return
			}
			digesting(name)(w, r)
		}
	}
	r := start(t, serveEngine(t, captures.Ollama(t), having("ollama")), serveEngine(t, offering("", "alpha"), having("a", "/health")),
		serveEngine(t, captures.LlamaCpp(t), having("llama.cpp", "/health", "/tokenize", "/v1/rerank", "/api/blobs/x")))
	body := `{"content":"` + strings.Repeat("x", 1<<20) + `"}`
	for path, want := range map[string]string{
		"/health": "a " + digest(body), "/tokenize": "llama.cpp " + digest(body), "/v1/rerank": "llama.cpp " + digest(body),
		"/nowhere": "404", "/api/blobs/x": "404", "/_asiai/to/ollama/health": "404",
	} {
		equal(t, path, r.post(path, body).Header.Get("Answered"), want)
	}
}

func TestAWebSocketForTokensIsNotSentToAGuess(t *testing.T) {
	r := twoEngines(t, setup{})
	upgrade := func(target string) answer { return r.get(target, "Connection", "Upgrade", "Upgrade", "websocket") }
	refused := upgrade("/v1/responses")
	contains(t, refused.Status+refused.body, "426", "Use HTTP")
	contains(t, upgrade("/v1/responses?model=beta").Header.Get("Answered"), "b ")
	contains(t, upgrade("/_asiai/to/openai/v1/responses").Header.Get("Answered"), "a ")
}

func TestASilentEngineHoldsUpNoList(t *testing.T) {
	var stopped atomic.Bool
	r := start(t, serveEngine(t, offering("", "alpha"), nil), serveEngine(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stopped.Load() {
			<-r.Context().Done()
		}
		offering("", "beta").ServeHTTP(w, r)
	}), nil))
	stopped.Store(true)
	contains(t, r.get("/v1/models").body, "alpha", "beta") // which only an earlier answer can have told
}

func TestABenchmarksRequestsLeaveNoRecord(t *testing.T) {
	r := twoEngines(t, setup{})
	benchmark := must(engine.NewRegistry(engine.Options{Measured: true}))(t)
	contains(t, r.post(chatPath, `{"model":"beta"}`, "Via", benchmark.Via()).Header.Get("Answered"), "b ")
	r.post(chatPath, `{"model":"alpha"}`, "Via", "1.1 another-proxy")
	equal(t, "the only record's model", r.record(record.OK).Model, "alpha")
}

func TestTheRecordedPathHoldsNoKey(t *testing.T) {
	r := start(t, "mine="+serveEngine(t, captures.Ollama(t), saying("ollama")))
	for target, path := range map[string]string{
		chatPath + "?key=SECRET":                  chatPath,
		"http://localhost" + chatPath + "?SECRET": chatPath,
		"/SECRET/.." + chatPath:                   chatPath,
		"/SECRET" + chatPath:                      "/REDACTED" + chatPath,
		"/_asiai/to/mine" + chatPath + "?SECRET":  "/_asiai/to/mine" + chatPath,
		"/_asiai/to/mine/SECRET" + chatPath:       "/_asiai/to/mine/REDACTED" + chatPath,
	} {
		contains(t, r.dial(rawPost(target, `{"model":"tiny"}`)).until("\r\n\r\n"), "200 OK")
		got := r.record(record.OK).Request
		equal(t, target, got.Scheme+" "+got.Path, "http "+path)
	}
	r.post("/_asiai/to/SECRET"+chatPath, `{"model":"tiny"}`)
	equal(t, "no such engine", r.record(record.Unreachable).Request.Path, "/_asiai/to/REDACTED"+chatPath)
}
