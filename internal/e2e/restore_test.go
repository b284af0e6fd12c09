package e2e

import (
	"testing"
	"time"

	"asiai-proxy/internal/e2e/rig"
)

func TestBenchLeavesOllamaAsItWas(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	// The proxy has Ollama's place, as when it has taken over its port.
	proxy := rig.Serve(t, rig.Upstream("ollama", b.ollama))
	for _, keepAlive := range []string{"-1", `"20m"`} {
		if _, err := rig.Post(b.ollama.URL+"/api/generate", `{"model":"tiny","options":{"num_ctx":1024},"keep_alive":`+keepAlive+`}`); err != nil {
			t.Fatal(err)
		}
		held := func() (contextLength string, expires time.Time) {
			running, err := rig.Get(b.ollama.URL + "/api/ps")
			if err != nil {
				t.Fatal(err)
			}
			return running.Get("models.#.context_length").Raw, running.Get("models.0.expires_at").Time()
		}
		_, before := held()
		b.start("bench --quick --max-tokens 8", rig.Args("--upstream", proxy.URL, "--upstream", b.llama.URL)).Output()
		// It is later by the time of the load. With the default of five minutes it would be much earlier.
		if contextLength, after := held(); contextLength != "[1024]" || after.Sub(before).Abs() > 2*time.Minute {
			t.Errorf("with keep_alive %s it has the context %s until %s, and had 1024 until %s", keepAlive, contextLength, after, before)
		}
	}
	proxy.Stop()
	if live := proxy.Records(t); len(live) > 0 {
		t.Errorf("the benchmark left live records: %v", live)
	}
}
