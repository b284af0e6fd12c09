package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"asiai-proxy/internal/dev/fakeengine"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

func TestABodyTravelsWithItsFlightAndIsAlwaysFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			log      bytes.Buffer
			recorded []string
		)
		sampler := probes.Open(probetest.NewFake().Config())
		defer sampler.Close()
		p := Start(sampler, logging.New(&log), Outlets{Record: func(rec *record.Record, body []byte) error {
			recorded = append(recorded, rec.ID+string(body))
			if rec.ID == "fails" {
				return errors.New("disk full")
			}
			return nil
		}})
		begin := func(id, operation string, body []byte) *Flight {
			defer clear(body) // as the relay reuses it
			return p.Begin(&record.Record{ID: id, Kind: record.Live, Request: record.Request{Operation: operation}}, nil, body)
		}
		early, late := begin("early", dialect.OpChat, []byte("1")), begin("late", dialect.OpChat, []byte("2"))
		late.End()
		early.End()
		begin("embeds", dialect.OpEmbeddings, []byte("3")).End()
		p.held.Add(maxHeld)
		begin("no room", dialect.OpChat, []byte("4")).End()
		p.held.Add(-maxHeld)
		begin("fails", dialect.OpChat, []byte("5")).End()
		for range queueLimit { // more than the pipeline takes at once
			begin("flood", dialect.OpChat, []byte("6")).End()
		}
		p.Close(t.Context())
		want.Equal(t, "recorded", fmt.Sprint(recorded), "[late2 early1 fails5]")
		want.Equal(t, "bytes still held", p.held.Load(), 0)
		synctest.Wait() // for the warnings, which are written in the background
		want.Says(t, log.String(), "missing from the recording", "disk full", "pipeline is not keeping up")
	})
}

type benchSender struct{}

func (benchSender) Sent(rec *record.Record) { rec.Kind = record.Bench }
func (benchSender) Ended(*record.Record)    {}

func TestABenchmarksPromptsAreNoConversation(t *testing.T) {
	sampler := probes.Open(probetest.NewFake().Config())
	defer sampler.Close()
	upstream, _ := engine.ParseUpstream(fakeengine.Plain("e").Start(t))
	registry, err := engine.NewRegistry(engine.Options{Upstreams: []engine.Upstream{upstream}, Log: slog.New(slog.DiscardHandler)})
	want.NoError(t, err)
	defer registry.Close()
	for sender, findings := range map[Sender]int{nil: 1, benchSender{}: 0} {
		p, rec := Start(sampler, slog.New(slog.DiscardHandler), Outlets{Sender: sender}), new(record.Record)
		for turn := range 2 { // the same prompt, read in full each time
			rec = &record.Record{Kind: record.Live, Time: time.Now().Add(time.Duration(turn) * time.Minute)}
			rec.Outcome, rec.DurationMs, rec.PrefillMs, rec.PromptTokens, rec.CachedTokens = record.OK, 2000, new(1900.0), new(2000), new(0)
			p.Begin(rec, registry.Only(), []byte(`{"prompt":"the same"}`)).End()
		}
		p.Close(t.Context())
		want.Equal(t, fmt.Sprintf("findings with the sender %T", sender), len(rec.Findings), findings)
	}
}
