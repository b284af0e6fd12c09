package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	"asiai-proxy/internal/dev/e2e/rig"
)

func TestBenchLeavesOllamaAsItWas(t *testing.T) {
	b := newBenchRig(t, rig.Tiny)
	// The proxy has Ollama's place, as when it has taken over its port.
	proxy := rig.Serve(t, rig.Upstream("ollama", b.ollama))
	for keepAlive, length := range map[string]time.Duration{"-1": math.MaxInt64, `"20m"`: 20 * time.Minute} {
		if _, err := rig.Post(b.ollama.URL+"/api/generate", `{"model":"tiny","options":{"num_ctx":1024},"keep_alive":`+keepAlive+`}`); err != nil {
			t.Fatal(err)
		}
		expires := time.Now().Add(length)
		// Ollama sets the expiry a moment after it has replied.
		isAsLoaded := func() error {
			running, err := rig.Get(b.ollama.URL + "/api/ps")
			if err != nil {
				return err
			}
			// It is later by the time of a load. With the default of five minutes it would be much earlier.
			off := running.Get("models.0.expires_at").Time().Sub(expires).Abs()
			if running.Get("models.#.context_length").Raw != "[1024]" || off > rig.Patience {
				return fmt.Errorf("it holds %s, want a context of 1024 until %s", running, expires)
			}
			return nil
		}
		rig.Eventually(t, isAsLoaded)
		b.start("bench --quick --max-tokens 8", rig.Args("--upstream", proxy.URL, "--upstream", b.llama.URL)).Output()
		rig.Eventually(t, isAsLoaded)
	}
	proxy.Stop()
	if live := proxy.Records(t); len(live) > 0 {
		t.Errorf("the benchmark left live records: %v", live)
	}
}
