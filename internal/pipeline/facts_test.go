package pipeline

import (
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

func filled(t *testing.T, url string) *record.Record {
	t.Helper()
	upstream, _ := engine.ParseUpstream(url)
	registry, err := engine.NewRegistry(engine.Options{Upstreams: []engine.Upstream{upstream}, Log: slog.New(slog.DiscardHandler)})
	want.NoError(t, err)
	defer registry.Close()
	rec := &record.Record{Model: "m:1b", Time: time.Now(), HWChip: "M4", Outcome: record.OK}
	rec.EnergyJoules = new(1.0)
	new(engineFacts).fill(t.Context(), rec, registry.Only())
	return rec
}

func TestAnEngineThatAnswersBeforeItIsKnownIsLookedAt(t *testing.T) {
	rec := filled(t, fakeengine.Ollama("o", 0).Start(t))
	want.Equal(t, "quantization and chip", rec.ModelQuantization+" "+rec.HWChip, "Q4_0 M4")
}

func ollamaWith(t *testing.T, tags, running string) string {
	t.Helper()
	server := httptest.NewServer(lo.Assign(fakeengine.OllamaPages("1"), fakeengine.Pages{
		"/api/tags": `{"models":[` + tags + `]}`, "/api/ps": `{"models":[` + running + `]}`,
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAModelThatTurnsOutToRunElsewhereLosesTheReadings(t *testing.T) {
	rec := filled(t, ollamaWith(t, `{"name":"m:1b","remote_host":"https://far.example"}`, ""))
	want.Equal(t, "has readings", rec.HWChip != "" || rec.EnergyJoules != nil, false)
}

func TestTheRunnerThatOllamaNames(t *testing.T) {
	want.Equal(t, "runner", filled(t, ollamaWith(t, `{"name":"m:1b"}`, `{"name":"m:1b","runner":"mlx"}`)).Runner, "mlx")
}
