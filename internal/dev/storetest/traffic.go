// Package storetest makes up live traffic for the tests and benchmarks of what reads the store.
package storetest

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/store"
)

// New returns an empty store, which is closed when the test ends.
func New(t testing.TB) *store.Store {
	t.Helper()
	s := &store.Store{Path: filepath.Join(t.TempDir(), "asiai.db"), Log: slog.New(slog.DiscardHandler)}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Add stores records as one batch.
func Add(t testing.TB, s *store.Store, records ...*record.Record) {
	t.Helper()
	if err := s.AddRequests(records); err != nil {
		t.Fatal(err)
	}
}

// Request returns a request that ended well and of which nothing else is known. Its id follows from its time.
func Request(at time.Time, model, client string) *record.Record {
	return &record.Record{
		ID: strconv.FormatInt(record.FirstKey(at), 16), Time: at, Kind: record.Live, API: "openai", Stream: true,
		Engine: "ollama", Model: model, Client: client, MetricsVersion: record.MetricsVersion,
		Outcome: record.OK, Status: 200,
	}
}

// Traffic is requests at even intervals, with random figures. The same Traffic gives the same requests.
type Traffic struct {
	Requests, Models, Clients int
	Until                     time.Time
	Over                      time.Duration
}

// Fill stores the traffic, and shows each request to see, if that is not nil.
func (tr Traffic) Fill(t testing.TB, s *store.Store, see func(*record.Record)) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var batch []*record.Record
	for i := range tr.Requests {
		at := tr.Until.Add(-tr.Over / time.Duration(tr.Requests) * time.Duration(tr.Requests-i))
		model := random.IntN(tr.Models)
		r := Request(at, fmt.Sprint("model-", model), fmt.Sprint("client-", random.IntN(tr.Clients)))
		measure(r, random, 20+float64(model%7)*15)
		if see != nil {
			see(r)
		}
		batch = append(batch, r)
		if len(batch) == 700 || i == tr.Requests-1 {
			Add(t, s, batch...)
			batch = nil
		}
	}
}

func measure(r *record.Record, random *rand.Rand, usualSpeed float64) {
	if random.IntN(50) == 0 {
		r.End = record.End{Outcome: record.EngineError, Status: 500, Error: "out of memory"}
		return
	}
	prompt, completion := 20+random.IntN(8000), 2+random.IntN(600)
	ttft, speed := 300*math.Exp(random.NormFloat64()), usualSpeed*math.Exp(random.NormFloat64()/10)
	r.Tokens = record.Tokens{PromptTokens: &prompt, CompletionTokens: &completion, TokensSource: record.FromEngine}
	if random.IntN(3) > 0 {
		r.CachedTokens = new(random.IntN(prompt))
	}
	if random.IntN(20) == 0 {
		r.Tokens = record.Tokens{CompletionTokens: &completion, TokensSource: record.FromEstimate}
	}
	r.Timing = record.Timing{
		TTFTMs: &ttft, TTFTSource: record.FromClient, TTFTClientMs: &ttft, FirstByteMs: &ttft, FirstAnswerMs: &ttft,
		DurationMs: ttft + float64(completion-1)/speed*1e3, ITLP50Ms: new(1e3 / speed), ITLP99Ms: new(2e3 / speed), ITLMaxMs: new(3e3 / speed),
	}
	r.Rates = record.Rates{TokPerSec: &speed, DecodeTokPerSec: &speed, DecodeSource: record.FromClient, Concurrency: 1}
	if random.IntN(10) > 0 {
		gpu, cpu := 25+10*random.Float64(), 4+3*random.Float64()
		r.Machine = record.Machine{
			PowerWatts: &gpu, PowerSource: "ioreport", WattsByRail: map[string]float64{"gpu": gpu, "cpu": cpu},
			EnergyJoules: new((gpu + cpu) * r.DurationMs / 1e3), ThermalLevel: "nominal", MemoryPressure: "normal",
		}
	}
	if ttft > 2000 {
		code := []string{"prefix_changed", "model_loaded", "queued"}[random.IntN(3)]
		r.Findings = []record.Finding{{Code: code, Message: "The first token came late.", LostMs: new(ttft - 300)}}
	}
}
