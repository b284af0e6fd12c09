package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/fakeengine"
)

// A changing engine answers with its first pages, then with the second, and notes what it is told.
// A call that contains undoneBy brings the first back.
type changing struct {
	mu            sync.Mutex
	first, second routes
	changed       bool
	calls         []string
	undoneBy      string
}

func (c *changing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Method == http.MethodPost || strings.HasPrefix(r.URL.Path, "/upstream/") {
		body, _ := io.ReadAll(r.Body)
		call := r.URL.Path + string(body)
		c.calls, c.changed = append(c.calls, call), c.changed && !strings.Contains(call, c.undoneBy)
		if strings.Contains(call, `generate{"keep_alive":-1,"model":"embedder"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, "{}")
		return
	}
	if page := c.second[r.URL.Path]; c.changed && page != "" {
		fmt.Fprint(w, page)
		return
	}
	c.first.ServeHTTP(w, r)
}

// restoreAfter lets the engine change, as by a benchmark of the model m, and returns the calls that undo that.
func restoreAfter(t *testing.T, pause time.Duration, fake *changing) string {
	e := detect(t, new(bytes.Buffer), fake).Engines()[0]
	found := e.State()
	fake.mu.Lock()
	fake.changed = true
	fake.mu.Unlock()
	time.Sleep(pause)
	if err := e.Restore(t.Context(), found, []string{"m"}, func(string) {}); err != nil {
		t.Error(err)
	}
	return strings.Join(fake.calls, " ")
}

func ollamaHolding(running ...fakeengine.Model) routes {
	all := slices.Concat(running, []fakeengine.Model{{Name: "m"}, {Name: "embedder"}})
	return fakeengine.OllamaPages("1", lo.UniqBy(all, func(m fakeengine.Model) string { return m.Name })...)
}

func held(name string, context int, expires time.Time) fakeengine.Model {
	return fakeengine.Model{Name: name, Loaded: true, Context: context, Expires: expires}
}

func TestRestore(t *testing.T) {
	pinned, soon := time.Now().AddDate(292, 0, 0), time.Now().Add(5*time.Minute)
	router := func(m, other string) routes {
		const entry = `{"id":%q,"owned_by":"llamacpp","status":{"value":%q}}`
		return routes{"/props": `{"role":"router"}`, "/v1/models": fmt.Sprintf(`{"data":[`+entry+","+entry+`]}`, "m", m, "other", other)}
	}
	swap := func(running string) routes {
		return routes{"/v1/models": `{"data":[{"id":"m","owned_by":"llama-swap"}]}`, "/running": `{"running":[` + running + `]}`}
	}
	studio := func(m, other string) routes {
		return routes{"/api/v1/models": `{"models":[{"key":"m","loaded_instances":[` + m + `]},{"key":"other","loaded_instances":[` + other + `]}]}`}
	}
	const tuned = `{"id":"m","config":{"context_length":8192,"flash_attention":true,"parallel":4}}`
	for name, test := range map[string]struct {
		first, second  routes
		undoneBy, want string
	}{
		"pinned, and still so": {ollamaHolding(held("m", 4096, pinned)), ollamaHolding(held("m", 4096, pinned.Add(time.Minute))), "", ""},
		"pinned, with another context": {ollamaHolding(held("m", 8192, pinned)), ollamaHolding(held("m", 4096, soon)), "",
			`/api/generate{"keep_alive":-1,"model":"m","options":{"num_ctx":8192},"stream":false}`},
		"nearly expired, and renewed": {ollamaHolding(held("m", 4096, soon.Add(-4*time.Minute))), ollamaHolding(held("m", 4096, soon)), "", ""},
		"not loaded":                  {ollamaHolding(), ollamaHolding(held("m", 4096, soon)), "", `/api/generate{"keep_alive":0,"model":"m"}`},
		"another's, in use meanwhile": {ollamaHolding(held("embedder", 512, soon)), ollamaHolding(held("embedder", 512, soon.Add(time.Minute))), "", ""},
		"another's, evicted": {ollamaHolding(held("embedder", 0, pinned)), ollamaHolding(), "/api/embed",
			`/api/generate{"keep_alive":-1,"model":"embedder","stream":false} /api/embed{"keep_alive":-1,"model":"embedder","stream":false}`},
		"a router's, evicted":    {router("unloaded", "loaded"), router("unloaded", "unloaded"), "", `/models/load{"model":"other"}`},
		"unlisted, swapped out":  {swap(`{"model":"hidden","state":"ready"}`), swap(""), "", "/upstream/hidden/health"},
		"LM Studio's, untouched": {studio(tuned, `{"id":"other"}`), studio(tuned, ""), "", ""},
		"LM Studio's, unloaded": {studio(tuned, ""), studio("", ""), "",
			`/api/v1/models/load{"context_length":8192,"flash_attention":true,"model":"m"}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := restoreAfter(t, 0, &changing{first: test.first, second: test.second, undoneBy: test.undoneBy}); got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestAModelExpiresWhenItWouldHave(t *testing.T) {
	expires := time.Now().Add(time.Hour)
	call := restoreAfter(t, 0, &changing{first: ollamaHolding(held("m", 0, expires)), second: ollamaHolding()})
	var told struct {
		KeepAlive string `json:"keep_alive"`
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(call, "/api/generate")), &told)
	if left, _ := time.ParseDuration(told.KeepAlive); left < time.Until(expires)-time.Millisecond || left > time.Hour {
		t.Errorf("told %s", call)
	}

	const brief = 2 * time.Second
	if call := restoreAfter(t, brief, &changing{first: ollamaHolding(held("m", 0, time.Now().Add(brief))), second: ollamaHolding()}); call != "" {
		t.Errorf("one that has expired meanwhile: %s", call)
	}
}
