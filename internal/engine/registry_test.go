package engine

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/logging"
)

// The shapes of the pages are those in each engine's source or manual.
type routes = fakeengine.Pages

func http10(inner http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		inner.ServeHTTP(answer, r)
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.0 %d X\r\n\r\n%s", answer.Code, answer.Body)
		conn.Close()
	})
}

func detect(t *testing.T, log *bytes.Buffer, handlers ...http.Handler) *Registry {
	t.Helper()
	o := Options{Log: logging.New(log)}
	for _, handler := range handlers {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		o.DetectPorts = append(o.DetectPorts, server.Listener.Addr().(*net.TCPAddr).Port)
	}
	r, err := NewRegistry(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	r.Refresh(t.Context())
	return r
}

func describe(r *Registry) (text string) {
	for _, e := range r.Engines() {
		s := e.State()
		text += fmt.Sprint(s.Kind, " ", s.Version)
		if s.Router {
			text += " router"
		}
		for _, m := range s.Models {
			loaded := ""
			if m.IsLoaded() {
				loaded = "loaded"
			} else if m.Loaded != nil {
				loaded = "unloaded"
			}
			text += fmt.Sprint("; ", m.ID, " ", m.Format, " ", m.Quantization, " ", loaded, " ", m.ContextLength, m.VRAMBytes)
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

func TestEnginesAreToldApart(t *testing.T) {
	owned := func(owner string) string { return `{"data":[{"id":"org/M-4bit","owned_by":"` + owner + `"}]}` }
	const unknownPath = `{"error":"Unexpected endpoint or method."}`
	for want, handler := range map[string]http.Handler{
		"ollama 0.24.0; tiny gguf Q8_0 loaded 4096 0":          captures.Ollama(t),
		"ollama 0.24.0; tiny gguf Q8_0 unloaded 0 0":           captures.Engine(t, "ollama/root", "ollama/api-version", "ollama/api-tags", "ollama/api-ps-empty"),
		"llama.cpp b1-3c585b3; tiny gguf loaded 2048 0":        captures.LlamaCpp(t),
		"llama.cpp b1-3c585b3 router; tiny gguf loaded 2048 0": captures.Engine(t, "llamacpp/router-models", "llamacpp/router-props"),
		"llama.cpp b1-3c585b3 router; tiny gguf unloaded 0 0":  captures.Engine(t, "llamacpp/router-models-unloaded", "llamacpp/router-props"),
		"llama.cpp b9; m gguf Q4_K_M unloaded 0 0": routes{
			"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp"}]}`, "/props": `{"build_info":"b9","model_path":"/f16/M-q4_k_m.gguf","is_sleeping":true}`,
		},
		"lmstudio ; g/m mlx 4bit loaded 8192 0; e gguf F16 unloaded 0 0": routes{"*": unknownPath, "/v1/models": owned("organization_owner"), "/api/v1/models": `{"models":[
			{"key":"g/m","format":"mlx","quantization":{"name":"4bit"},"loaded_instances":[{"id":"g/m:2","config":{"context_length":8192}}]},
			{"key":"e","type":"embedding","format":"gguf","quantization":{"name":"F16"},"loaded_instances":[]}]}`},
		"lmstudio ; m gguf Q8_0 loaded 0 0": routes{"*": unknownPath, "/api/v0/models": `{"data":[{"id":"m","compatibility_type":"gguf","quantization":"Q8_0","state":"loaded"}]}`},
		"mlx-lm ; org/M-4bit mlx 4bit 0 0":  http10(routes{"/v1/models": `{"data": [{"id": "org/M-4bit"}]}`, "/health": `{"status": "ok"}`}),
		"vllm-mlx ; org/M-4bit mlx 4bit loaded 0 2500000000": routes{
			"/v1/models": owned("vllm-mlx"), "/health": `{"status":"healthy","model_loaded":true,"model_name":"org/M-4bit"}`,
			"/openapi.json": `{"info":{"version":"0.4.1"}}`, "/v1/status": `{"metal":{"active_memory_gb":2.5}}`,
		},
		"vllm 0.9; org/M-4bit loaded 0 0": routes{"/v1/models": owned("vllm"), "/version": `{"version":"0.9"}`},
		"omlx ; org/M-4bit mlx 4bit 0 0":  routes{"/v1/models": owned("omlx")},
		"exo ; org/M-4bit 0 0":            routes{"/v1/models": owned("exo")},
		"llama-swap 250; org/M-4bit loaded 0 0": routes{
			"/v1/models": owned("llama-swap"), "/api/version": `{"version":"250"}`, "/running": `{"running":[{"model":"org/M-4bit","state":"ready"}]}`,
		},
		"openai ; org/M-4bit 0 0": routes{"/v1/models": owned("someone"), "/health": `{"status":"ok"}`},
		"":                        routes{"*": "<html>a web app on the same port</html>"},
	} {
		if got := describe(detect(t, new(bytes.Buffer), handler)); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestChangesAreLoggedOnce(t *testing.T) {
	var (
		log     bytes.Buffer
		version atomic.Value
	)
	version.Store("1")
	r := detect(t, &log, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if version.Load() == "" {
			panic(http.ErrAbortHandler)
		}
		fakeengine.OllamaPages(version.Load().(string)).ServeHTTP(w, req)
	}))
	for _, v := range []string{"1", "", "", "1", "2", "2"} {
		version.Store(v)
		r.Refresh(t.Context())
	}
	got := strings.ReplaceAll(log.String(), r.Engines()[0].URL.String(), "URL")
	want := "Found ollama at URL: ollama 1, 0 models\nwarning: No answer from ollama at URL: it closed the connection without answering\n" +
		"Found ollama at URL: ollama 1, 0 models\nFound ollama at URL: ollama 2, 0 models\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTwoOfAKind(t *testing.T) {
	r := detect(t, new(bytes.Buffer), captures.Engine(t, "llamacpp/router-models-unloaded", "llamacpp/router-props"), captures.LlamaCpp(t))
	names := r.Names()
	if len(names) != 2 || names[0] == names[1] || !strings.HasPrefix(names[1], "llama.cpp") {
		t.Errorf("the names are %q", names)
	}
	if e, _ := r.Route(dialect.OpenAI, "tiny"); e != r.Engines()[1] {
		t.Errorf("routed to %v, which would have to load the model", e)
	}
}

func TestParseUpstream(t *testing.T) {
	for spec, want := range map[string]string{
		"localhost:11434":               " http://localhost:11434",
		" HTTP://localhost:11434/ ":     " http://localhost:11434",
		"a.b=localhost:1/v1":            "a.b http://localhost:1",
		"far=https://h.example/a=b/v1/": "far https://h.example/a=b",
		"[::1]:8080":                    " http://[::1]:8080",
		"h/v1/chat/completions":         "leave out /v1/chat/completions",
		"ftp://h":                       "must be http or https",
		"h:99999":                       "from 1 to 65535",
		"h:port":                        `invalid port ":port"`,
		"11434":                         "has no host",
		"":                              "has no host",
		"a b=h":                         `name "a b"`,
		"http://me:SECRET@h":            "--upstream-key",
		"http://h:port?key=SECRET":      "--upstream-key",
		"h?SECRET=1":                    "--upstream-key",
		"http://h?key=SECRET":           "--upstream-key",
	} {
		u, err := ParseUpstream(spec)
		got := fmt.Sprint(u.Name, " ", u.URL)
		if err != nil && strings.Contains(err.Error(), want) && !strings.Contains(err.Error(), "SECRET") {
			continue
		}
		if got != want {
			t.Errorf("%q gave %q, %v; want %q", spec, got, err, want)
		}
	}
}

func TestOnlyThisMachineIsLocal(t *testing.T) {
	for host, want := range map[string]bool{"localhost": true, "::1": true, "0.0.0.0": true, "203.0.113.9": false, "studio.example": false} {
		if isThisMachine(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestQuantizationIn(t *testing.T) {
	for name, want := range map[string]string{
		"Qwen3-8B-Q4_K_M.gguf": "Q4_K_M", "m.IQ2_XXS.gguf": "IQ2_XXS", "qwen3:8b-fp16": "fp16", "x/Llama-8bit": "8bit", "gpt-oss-MXFP4": "MXFP4",
		"qwen3:8b": "", "seq2seq": "", "Llama-3.1-8B": "",
	} {
		if got := QuantizationIn(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestALostAnswerDoesNotSettleWhatAnEngineIs(t *testing.T) {
	var lost atomic.Bool
	ollama := captures.Ollama(t)
	r := detect(t, new(bytes.Buffer), http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/" && !lost.Swap(true) {
			panic(http.ErrAbortHandler)
		}
		ollama.ServeHTTP(w, req)
	}))
	r.Refresh(t.Context())
	if r.Names()[0] != "ollama" {
		t.Error(r.Names())
	}
}

func TestEnginesAreAddedAndRemovedWhileInUse(t *testing.T) {
	r := detect(t, new(bytes.Buffer), captures.LlamaCpp(t))
	inUse, done := context.WithCancel(t.Context())
	var users sync.WaitGroup
	users.Go(func() {
		for inUse.Err() == nil {
			r.Refresh(inUse)
			r.Route(dialect.OpenAI, "tiny")
		}
	})
	defer users.Wait()
	defer done()
	upstream, _ := ParseUpstream(fakeengine.Ollama("new", 0).Start(t))
	for range 10 {
		added, err := r.Add(upstream, "")
		want.NoError(t, err)
		want.Equal(t, "its kind", added.Refresh(t.Context(), 0).Kind, Ollama)
		routed, _ := r.Route(dialect.OpenAI, "m:1b")
		want.Equal(t, "routed to it", routed, added)
		for _, taken := range r.Names() {
			_, err = r.Add(Upstream{taken, upstream.URL}, "")
			want.Says(t, fmt.Sprint(err), "two upstreams are named")
		}
		r.Remove(added)
		want.Equal(t, "the names left", fmt.Sprint(r.Names()), "[llama.cpp]")
	}
}

// Restore calls a kind's reload without asking whether it has one.
func TestAKindThatCanUnloadCanReload(t *testing.T) {
	for kind, traits := range knownKinds() {
		if canUnload := traits.unload != nil; canUnload != (traits.reload != nil) || traits.swaps && !canUnload {
			t.Errorf("%s would not be left as it was found", kind)
		}
	}
}

func TestTwoUpstreamsCannotShareANameThatIsAHost(t *testing.T) {
	upstream, _ := ParseUpstream("localhost=localhost") // it is never called
	_, err := NewRegistry(Options{Upstreams: []Upstream{upstream, upstream}})
	want.Says(t, fmt.Sprint(err), `two upstreams are named "localhost"`)
}
