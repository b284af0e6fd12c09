package pipeline

import (
	"log/slog"
	"testing"
	"time"

	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

func TestAnEngineThatAnswersBeforeItIsKnownIsLookedAt(t *testing.T) {
	upstream, _ := engine.ParseUpstream(fakeengine.Ollama("o", 0).Start(t))
	registry, err := engine.NewRegistry(engine.Options{Upstreams: []engine.Upstream{upstream}, Log: slog.New(slog.DiscardHandler)})
	want.NoError(t, err)
	defer registry.Close()
	rec := &record.Record{What: record.What{Model: "m:1b", Time: time.Now()}, End: record.End{Outcome: record.OK}}
	new(engineFacts).fill(t.Context(), rec, registry.Only())
	want.Equal(t, "quantization", rec.ModelQuantization, "Q4_0")
}
