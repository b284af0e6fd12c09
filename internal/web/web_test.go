package web

import (
	"encoding/json"
	"html"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/internal/stack"
)

const chat = `{"model": "sim-fast", "stream": true, "max_tokens": 8, "messages": [{"role": "user", "content": "Hello"}]}`

// slowTurn is an agent's request that lost its prompt cache.
func slowTurn(at time.Time) *record.Record {
	r := storetest.Request(at, "qwen3:8b", "opencode")
	r.Tokens = record.Tokens{PromptTokens: new(20000), CachedTokens: new(5000), CompletionTokens: new(301), TokensSource: record.FromEngine}
	r.Timing = record.Timing{TTFTClientMs: new(14000.0), LoadMs: new(2000.0), PrefillMs: new(11000.0), DurationMs: 20000}
	r.Rates = record.Rates{DecodeTokPerSec: new(50.0), DecodeSource: record.FromClient, PrefillTokPerSec: new(1364.0), PrefillSource: record.FromServer}
	r.WattsByRail, r.EnergyJoules, r.ThermalLevel, r.ThermalSpeedLimit = map[string]float64{"gpu": 30.1}, new(602.0), "fair", new(80)
	r.Findings = []record.Finding{{Code: "prefix_changed", Message: "The system prompt changed.", LostMs: new(10500.0)}}
	return r
}

// guessed is a request whose tokens are estimated.
func guessed(at time.Time) *record.Record {
	r := storetest.Request(at, "gemma3", "curl")
	r.Tokens, r.DurationMs = record.Tokens{CompletionTokens: new(777), TokensSource: record.FromEstimate}, 1000
	r.Rates = record.Rates{DecodeTokPerSec: new(888.0), DecodeSource: record.FromClient}
	return r
}

func TestAnEmptyPageTellsHowToConnect(t *testing.T) {
	f := start(t, time.Now, "")
	page := f.get("")
	shows(t, page, "Nothing measured yet", "OPENAI_BASE_URL= "+f.url+" /v1", "demo")
	hides(t, page, "Authorization")
	shows(t, f.get("requests"), "No request here")
	shows(t, f.get("benchmarks"), "No benchmark yet")

	// The request that it offers is one that works.
	body := regexp.MustCompile(`(?s)-d '(.*?)'</pre>`).FindStringSubmatch(html.UnescapeString(page))[1]
	if a := f.do(http.MethodPost, "/v1/chat/completions", body, nil); a.status != http.StatusOK {
		t.Fatalf("status %d: %s", a.status, a.body)
	}
	f.await("", "The last hour")
	shows(t, f.get(""), "The last hour simulated", "Requests 1 none failed", "Tokens out 200")
}

func TestARequestShowsWhileItStreams(t *testing.T) {
	f := start(t, time.Now, "")
	shows(t, f.get("live"), "Idle")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, f.url+"/v1/chat/completions", strings.NewReader(chat))
	simengine.Script{Fault: simengine.Hang, After: 3}.Attach(request.Header)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	f.await("live", "3 chunks")
	shows(t, f.get("live"), "1 under way", "sim-fast", "TTFT")
	response.Body.Close()
	f.await("live", `data-revision="1"`)
	shows(t, f.get("requests"), "sim-fast", "cancelled simulated")
}

func TestOverview(t *testing.T) {
	f := start(t, evening, "")
	failure := storetest.Request(evening().Add(-5*time.Hour), "qwen3:8b", "curl")
	failure.Outcome, failure.Error = record.Unreachable, "connection refused"
	storetest.Add(t, f.Store, failure)
	shows(t, f.get(""), "The last 24 hours", "Median speed –", "Energy – not measured", "No power was measured")
	shows(t, f.get("?range=hour"), "No request in the last hour")

	storetest.Add(t, f.Store, slowTurn(evening().Add(-time.Minute)), guessed(evening()))
	page := f.get("")
	shows(t, page, "The last hour", "Median speed 50.0 tok/s", "Median TTFT 14.0 s", "Requests 2 none failed",
		"Tokens out 301 20,000 in, 5,000 known cached", "Energy 602 J GPU, 2.00 J a token", "prefix_changed 10.5 s 1 request The system prompt changed.",
		"gemma3 ollama 1 – – – – – – – – 0", "~888 – ~777", "leave out 1 request for which the engine gave no count")
	for _, tip := range []string{`"title":"Sat Mar 14, 19:37–19:38","rows":[["c1","qwen3:8b","50.0 tok/s"]]`, `["rail-gpu","GPU","30.1 W"]`} {
		if !strings.Contains(html.UnescapeString(page), tip) {
			t.Errorf("no chart has %s", tip)
		}
	}
	shows(t, f.get(linkTo(t, page, "The system prompt changed.")), "prefix_changed · 10.5 s lost")
	hides(t, f.get(linkTo(t, page, "1 request")), "gemma3")

	narrowed := f.get(linkTo(t, f.get(linkTo(t, page, "Month")), "curl"))
	shows(t, narrowed, "The last 30 days", "client: curl", "Requests 2 1 failed")
	hides(t, narrowed, "opencode")
	failures := f.get(linkTo(t, narrowed, "1 failed"))
	hides(t, failures, "gemma3")
	shows(t, f.get(linkTo(t, failures, "14:38:27")), "unreachable", "connection refused")
	shows(t, f.get(linkTo(t, narrowed, "client: curl ×")), "opencode")
}

func TestEnergyOverDifferentRailsIsShownApart(t *testing.T) {
	f := start(t, evening, "")
	wider := slowTurn(evening())
	wider.Model, wider.EnergyJoules, wider.WattsByRail["cpu"] = "gemma3", new(903.0), 15
	storetest.Add(t, f.Store, slowTurn(evening().Add(-2*time.Second)), slowTurn(evening().Add(-time.Second)), wider)
	shows(t, f.get(""), "Energy 1204 J GPU, 2.00 J a token; leaves out 1 request over other rails",
		"Energy and J/token GPU Energy and J/token GPU+CPU", "602 1204 J 2.00 – – 0", "301 – – 903 J 3.00 0", "903 1204 J 2.00 903 J 3.00 0")
}

func TestARequestNamesTheSourceOfEachFigure(t *testing.T) {
	f := start(t, evening, "")
	exact, estimated := slowTurn(evening()), guessed(evening().Add(-time.Second))
	exact.SystemWatts, exact.GPUClockMHz, exact.SwapInBytes, exact.ResidentBytes = new(55.0), new(1398.2), new(int64(3<<20)), new(int64(1<<30))
	storetest.Add(t, f.Store, exact, estimated)
	shows(t, f.get("requests/"+exact.ID), "load 2.00 s engine wait 1.00 s proxy prefill 11.0 s engine decode 6.00 s proxy",
		"First token 14.0 s proxy", "Decode speed 50.0 tok/s proxy", "Prefill speed 1364 tok/s engine", "of them cached 5,000 engine",
		"GPU power, mean 30.1 W sensor", "Speed limit 80% derived", "Energy (GPU), this request's share 602 J", "Whole machine's power, mean 55.0 W",
		"GPU clock, mean while busy 1398 MHz", "Swapped in, by the whole machine 3.00 MiB", "resident memory 1.00 GiB")
	hides(t, f.get("requests/"+exact.ID), "VRAM", "Swapped out")
	page := f.get("requests/" + estimated.ID)
	shows(t, page, "Decode speed ~888 tok/s estimate", "Completion tokens ~777 estimate")
	hides(t, page, "Machine", "First token", "Prompt tokens")
}

func TestRequestsArePaged(t *testing.T) {
	f := start(t, evening, "")
	storetest.Traffic{Requests: 60, Models: 1, Clients: 1, Until: evening(), Over: time.Minute}.Fill(t, f.Store, nil)
	first := f.get("requests")
	second := f.get(linkTo(t, first, "Older →"))
	if a, b := strings.Count(visible(first), "client-0"), strings.Count(visible(second), "client-0"); a != 50 || b != 10 {
		t.Errorf("pages of %d and %d requests", a, b)
	}
	hides(t, second, "Older")
}

func TestNamesStayText(t *testing.T) {
	const name = `"'><img src=x>&amp;{{.}}</script>`
	f := start(t, evening, "")
	r := slowTurn(evening())
	r.Engine, r.Model, r.Client, r.Error, r.FinishReason, r.Findings[0].Message = name, name, name, name, name, name
	storetest.Add(t, f.Store, r)
	for _, path := range []string{"", "requests", "requests/" + r.ID, linkTo(t, f.get(""), name)} {
		page := f.get(path)
		shows(t, page, name, "50.0")
		if strings.Contains(page, "<img") {
			t.Errorf("%q has markup from a name", path)
		}
	}
	body := exampleBody([]engine.Status{{State: &engine.State{Up: true, Models: []engine.Model{{ID: name}}}}})
	var sent struct{ Model string }
	if err := json.Unmarshal([]byte(body[1:len(body)-1]), &sent); err != nil || sent.Model != name || strings.Count(body, "'") != 2 {
		t.Errorf("the command's body is %s (%v)", body, err)
	}
}

func TestWrongAddressesSayWhatIsWrong(t *testing.T) {
	f := start(t, evening, "")
	for _, c := range []struct {
		path   string
		status int
		reason string
	}{
		{"nowhere", 404, "There is no page at /_asiai/nowhere"},
		{"?range=year", 400, "hour, day or month"},
		{"requests/abc", 404, `request "abc"`},
		{"requests?from=yesterday", 404, `request "yesterday"`},
		{"requests?outcome=ok", 400, "only failed"},
		{"benchmarks/7", 404, "benchmark 7"},
		{"benchmarks/first", 404, "they go by number"},
		{"compare?id=1", 400, "two benchmarks, not 1"},
	} {
		a := f.do(http.MethodGet, "/_asiai/"+c.path, "", nil)
		shows(t, a.body, c.reason)
		if a.status != c.status {
			t.Errorf("%s: status %d, want %d", c.path, a.status, c.status)
		}
	}
	if a := f.do(http.MethodPost, "/_asiai/", "", nil); a.status != http.StatusMethodNotAllowed {
		t.Errorf("POST: status %d", a.status)
	}
	shows(t, f.do(http.MethodGet, "/_asiai", "", nil).body, "Nothing measured yet")
}

func TestADatabaseThatCannotBeReadCostsOnlyTheHistory(t *testing.T) {
	f := start(t, evening, "", func(s *stack.Stack) {
		if err := os.Mkdir(s.Store.Path, 0o700); err != nil {
			t.Fatal(err)
		}
	})
	a := f.do(http.MethodGet, "/_asiai/", "", nil)
	shows(t, a.body, "The database cannot be read")
	if a.status != http.StatusServiceUnavailable {
		t.Errorf("status %d", a.status)
	}
	shows(t, f.get("live"), "Idle")
	shows(t, f.get("connect"), "OLLAMA_HOST")
}

func TestEveryRouteIsBehindTheChecks(t *testing.T) {
	f := start(t, evening, "sesame")
	withKey := func(r *http.Request) { r.SetBasicAuth("", "sesame") }
	for _, path := range []string{"", "live", "requests", "benchmarks", "connect", "metrics", "health"} {
		for name, c := range map[string]struct {
			change func(*http.Request)
			status int
		}{
			"no key":         {nil, http.StatusUnauthorized},
			"the key":        {withKey, http.StatusOK},
			"another host":   {func(r *http.Request) { withKey(r); r.Host = "elsewhere.example" }, http.StatusForbidden},
			"another origin": {func(r *http.Request) { withKey(r); r.Header.Set("Sec-Fetch-Site", "cross-site") }, http.StatusForbidden},
		} {
			if a := f.do(http.MethodGet, "/_asiai/"+path, "", c.change); a.status != c.status || strings.Contains(a.body, "sesame") {
				t.Errorf("%q with %s: status %d, want %d and no key in the body", path, name, a.status, c.status)
			}
		}
	}
	a := f.do(http.MethodGet, "/_asiai/", "", withKey)
	shows(t, a.body, "Bearer $ASIAI_API_KEY")
	policy := a.header.Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestMetricsAndHealthFollowTheTraffic(t *testing.T) {
	f := start(t, time.Now, "")
	f.do(http.MethodPost, "/v1/chat/completions", chat, nil)
	f.await("metrics", `gen_ai_request_model="sim-fast"`)
	a := f.do(http.MethodGet, "/_asiai/metrics", "", nil)
	count := regexp.MustCompile(`(?m)^gen_ai_server_time_to_first_token_seconds_count\{.*"sim-fast".*\} 1$`)
	f.await("metrics", "time_to_first_token_seconds_count")
	if !count.MatchString(f.get("metrics")) || !strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") {
		t.Errorf("as %s:\n%s", a.header.Get("Content-Type"), a.body)
	}

	var got health
	if err := json.Unmarshal([]byte(f.get("health")), &got); err != nil {
		t.Fatal(err)
	}
	if dropped, listed := got.Dropped["database"]; got.Status != "ok" || got.Version != "test" || len(got.Engines) != 1 || !got.Engines[0].Up || !listed || dropped != 0 {
		t.Errorf("health: %+v", got)
	}
}
