package proxy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/captures"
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
		if equal(t, c.path+" for "+c.model, got.Header.Get("Answered"), c.want); c.recorded != "" {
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
		if running <- handler; handler == nil {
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
	r := startWith(t, setup{Options: engine.Options{DetectPorts: []int{portOf(t, late.URL)}}})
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
