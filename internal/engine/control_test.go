package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
)

// A controlled engine has one model, m, and obeys a load or an unload only after two more looks.
type controlled struct {
	unloadedPages, loadedPages routes // the second has only what differs

	mu             sync.Mutex
	loaded, wanted bool
	looks          int
	calls          []string
}

func (c *controlled) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body)
		c.calls = append(c.calls, r.URL.Path+string(body))
		c.wanted, c.looks = strings.HasSuffix(r.URL.Path, "/load"), 0
		fmt.Fprint(w, "{}")
		return
	}
	if r.URL.Path == "/v1/models" {
		c.looks++
		if c.looks > 2 {
			c.loaded = c.wanted
		}
	}
	if c.loaded {
		lo.Assign(c.unloadedPages, c.loadedPages).ServeHTTP(w, r)
		return
	}
	c.unloadedPages.ServeHTTP(w, r)
}

func TestAModelThatIsNotLoadedNeedsNoCallToUnloadIt(t *testing.T) {
	r := detect(t, new(bytes.Buffer), routes{"/v1/models": `{"data":[{"id":"m","owned_by":"vllm-mlx"}]}`, "/health": `{"model_loaded":false,"model_name":"m"}`})
	want.NoError(t, r.Engines()[0].Unload(t.Context(), "m"))
}

func TestARoutersModelThatSleepsOrFails(t *testing.T) {
	for status, outcome := range map[string]string{
		`{"value":"sleeping"}`: "0 calls: <nil>", `{"value":"loading"}`: "0 calls: <nil>",
		`{"value":"unloaded","failed":true,"exit_code":1}`: "1 calls: its server ended with exit code 1",
	} {
		fake := &controlled{unloadedPages: routes{"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp","status":` + status + `}]}`, "/props": `{"role":"router"}`}}
		_, err := detect(t, new(bytes.Buffer), fake).Engines()[0].Load(t.Context(), "m", 0)
		want.Says(t, fmt.Sprintf("%d calls: %v", len(fake.calls), err), outcome)
	}
}

func TestLoadAndUnload(t *testing.T) {
	const routed = `{"data":[{"id":"m","owned_by":"llamacpp","status":{"value":"%s"}}]}`
	for name, test := range map[string]struct {
		unloaded, loaded routes
		calls            string
	}{
		"ollama": {
			fakeengine.OllamaPages("1", fakeengine.Model{Name: "m"}), fakeengine.OllamaPages("1", fakeengine.Model{Name: "m", Loaded: true}),
			`/api/generate{"keep_alive":0,"model":"m"}`,
		},
		"router": {
			routes{"/v1/models": fmt.Sprintf(routed, "unloaded"), "/props": `{"role":"router"}`}, routes{"/v1/models": fmt.Sprintf(routed, "loaded")},
			`/models/unload{"model":"m"} /models/load{"model":"m"}`,
		},
		"llama-swap": {
			routes{"/v1/models": `{"data":[{"id":"m","owned_by":"llama-swap"}]}`, "/running": `{"running":[]}`},
			routes{"/running": `{"running":[{"model":"m","state":"ready"}]}`}, `/api/models/unload/m`,
		},
		"lmstudio": {
			routes{"/v1/models": `{"data":[{"id":"m","owned_by":"organization_owner"}]}`, "/api/v1/models": `{"models":[{"key":"m"}]}`},
			routes{"/api/v1/models": `{"models":[{"key":"m","loaded_instances":[{"id":"m:2","config":{"context_length":4096}}]}]}`},
			`/api/v1/models/unload{"instance_id":"m:2"} /api/v1/models/load{"context_length":8192,"model":"m"}`,
		},
		"omlx": {
			routes{"/v1/models": `{"data":[{"id":"nick","owned_by":"omlx"}]}`, "/v1/models/status": `{"models":[{"id":"m","model_alias":"nick"}]}`},
			routes{"/v1/models/status": `{"models":[{"id":"m","model_alias":"nick","loaded":true}]}`}, `/v1/models/m/unload /v1/models/m/load`,
		},
		"llama.cpp": {routes{"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp"}]}`}, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			fake := &controlled{unloadedPages: test.unloaded, loadedPages: test.loaded, loaded: true, wanted: true}
			server := httptest.NewServer(fake)
			defer server.Close()
			upstream, _ := ParseUpstream(server.URL)
			registry, _ := NewRegistry(Options{Upstreams: []Upstream{upstream}, Log: slog.New(slog.DiscardHandler)})
			e := registry.Only()
			if loading, err := e.Load(t.Context(), "m", 4096); loading != nil || err != nil {
				t.Errorf("a model that is ready was loaded again: %v, %v", loading, err)
			}
			err := e.Unload(t.Context(), "m")
			if cannot := test.calls == ""; errors.Is(err, ErrCannotUnload) != cannot || e.State().Find("m").IsLoaded() != cannot {
				t.Errorf("after unloading: %v, %+v", err, e.State().Models)
			}
			if mayLoad := e.State().MayLoad(nil); mayLoad != (test.calls != "") {
				t.Errorf("a model that is not listed yet may have to be loaded: %v", mayLoad)
			}
			if loading, err := e.Load(t.Context(), "m", 8192); err != nil || (loading != nil) != strings.Contains(test.calls, "/load") {
				t.Errorf("loading: %v, %v", loading, err)
			}
			if got := strings.Join(fake.calls, " "); got != test.calls {
				t.Errorf("called %s, want %s", got, test.calls)
			}
		})
	}
}
