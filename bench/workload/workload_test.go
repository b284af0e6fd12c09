package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/report"
)

// A script's requests go to a stand-in that counts each word as a token, up to its context.
type standIn struct {
	context, loadedWith int
	uncounted           bool
	takes               time.Duration

	mu             sync.Mutex
	runs           []*result.Run
	requests       []Request
	sent           []time.Time
	active, atOnce int
}

func promptOf(call dialect.Call) string {
	messages, _ := call.Body["messages"].([]dialect.Message)
	prompt, _ := call.Body["prompt"].(string)
	return prompt + strings.Join(lo.Map(messages, func(m dialect.Message, _ int) string { return m.Content }), " ")
}

func (s *standIn) BeginSizing(context.Context) int { return s.loadedWith }

func (s *standIn) Count(_ context.Context, call dialect.Call) (int, error) {
	if s.uncounted {
		return 0, nil
	}
	return min(len(strings.Fields(promptOf(call))), cmp.Or(s.context, math.MaxInt)), nil
}

func (s *standIn) Measure(ctx context.Context, run *result.Run, what Request) error {
	tokens, _ := s.Count(ctx, what.Call)
	run.Outcome, run.PromptTokens, run.TokPerSec, run.TTFTClientMs, run.FinishReason = record.OK, lo.EmptyableToPtr(tokens), new(50.0), new(9.0), "length"
	run.EnergyJoules, run.VRAMBytes, run.PrefillTokPerSec = new(3.0), new(int64(1<<30)), new(500.0)
	if what.Reply != nil {
		what.Reply.WriteString("reply")
	}
	s.mu.Lock()
	s.runs, s.requests, s.sent = append(s.runs, run), append(s.requests, what), append(s.sent, time.Now())
	s.active++
	s.atOnce = max(s.atOnce, s.active)
	s.mu.Unlock()
	time.Sleep(s.takes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active--
	return nil
}

// play takes the stand-in, as an Ollama, through every point of a plan.
func (s *standIn) play(t *testing.T, p plan.Plan) (*result.Report, error) {
	w := For(p)
	r, script := &result.Report{Workload: w.Name, Paced: p.Paced}, w.Script(p)
	for _, point := range script.Points {
		x, earlier := &result.Result{Engine: "e", Model: "m", Point: point}, len(s.runs)
		x.GPUWatts = new(10.0)
		trial := Trial{Subject: x.Subject, Kind: engine.Ollama, Runner: s}
		measure, err := script.Prepare(t.Context(), trial)
		if err != nil {
			return nil, err
		}
		for round := 1; round <= p.Runs; round++ {
			trial.Round, trial.Seed = round, uint64(round)
			want.NoError(t, measure(t.Context(), trial))
		}
		for _, run := range s.runs[earlier:] {
			run.Dropped = w.ReasonToDrop(run)
			x.Add(run)
		}
		want.Equal(t, "tokens foreseen", p.Runs*script.Tokens(point), lo.SumBy(x.All(), func(run *result.Run) int { return run.MaxTokens }))
		want.Equal(t, "the workload that a first run shows", ThatMade(point, s.runs[earlier]).Name, w.Name)
		r.Results = append(r.Results, x)
	}
	w.Conclude(r)
	w.Warn(r)
	return r, nil
}

func (s *standIn) run(t *testing.T, p plan.Plan) *result.Report {
	r, err := s.play(t, p)
	want.NoError(t, err)
	return r
}

func (s *standIn) offsets() string {
	return fmt.Sprint(lo.Map(s.sent, func(at time.Time, _ int) time.Duration { return at.Sub(s.sent[0]) }))
}

func described(r *result.Report) string {
	s := &sheet.Sheet{Report: r, PointTitle: Of(r).PointTitle}
	Of(r).Describe(s)
	return s.Doc.Text(report.Terminal{})
}

func runs(n int) plan.Options { return plan.Options{Runs: n} }

func TestDepthIsSizedByTheEngineAndVerified(t *testing.T) {
	p, whole := plan.Plan{Options: runs(1), ContextSizes: []int{128 * result.Kilo, result.Kilo, result.Kilo}}, &standIn{}
	r := whole.run(t, p)
	want.Equal(t, "steps", fmt.Sprint(r.Results[0].Point, r.Results[1].Point, len(r.Results), r.Warnings), "1k 128k 2 []")
	for _, x := range r.Results {
		if room := float64(x.ContextSize - depthTokens); *x.MedianPromptTokens < 0.94*room || *x.MedianPromptTokens > room {
			t.Errorf("%s has %v prompt tokens", x.Subject, *x.MedianPromptTokens)
		}
	}
	want.Says(t, want.JSON(t, whole.requests[1].Body), `"num_ctx":131072`, `"truncate":false`)
	want.Says(t, described(r), "Context", "Generation speed (higher is better)", "e, 128k", "Prefill speed", "Energy for one request", "1024 MiB")

	r = (&standIn{context: 4000}).run(t, p)
	want.Equal(t, "failed", r.Failed[0].String(), "e m (128k)")
	want.Says(t, fmt.Sprint(r.Warnings), "context_cut", "read only 4000 of about", "at least 131072")
	want.Says(t, fmt.Sprint((&standIn{uncounted: true}).run(t, p).Warnings), "context_unverified e m: in 2 of 2 runs")

	_, err := (&standIn{loadedWith: 2048}).play(t, p)
	want.Equal(t, "refusal", fmt.Sprint(err, warning.CauseOf(err) == warning.SmallContext), "its context holds 2048 tokens, not 131072 true")
}

func TestCacheConversation(t *testing.T) {
	s := &standIn{}
	r := s.run(t, plan.Plan{Options: runs(2), Cache: true})
	want.Equal(t, "runs", len(s.requests), 2*4)
	for i := 1; i < len(s.requests); i++ {
		continues := strings.HasPrefix(promptOf(s.requests[i].Call), promptOf(s.requests[i-1].Call)+" reply")
		want.Equal(t, fmt.Sprint("request ", i, " continues the one before, or is cold"), fmt.Sprint(continues, s.requests[i].Cold), fmt.Sprint(i != 4, i == 4))
	}
	if promptOf(s.requests[0].Call) == promptOf(s.requests[4].Call) || *r.Results[0].MedianPromptTokens < 3000 {
		t.Errorf("the conversations open alike, or are short: %v tokens", *r.Results[0].MedianPromptTokens)
	}
	want.Says(t, described(r), "~0%", "e is timed as if it reads the whole prompt again on each turn", "e, later turns")
}

func TestConcurrencyKeepsThatManyRequestsWithTheEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &standIn{takes: time.Second}
		s.run(t, plan.Plan{Options: runs(2), Concurrency: []int{3}})
		want.Equal(t, "at once", s.atOnce, 3)
		want.Equal(t, "sent", s.offsets(), "[0s 0s 0s 1s 1s 1s 2s 2s 2s 3s 3s 3s]")
	})
}

func TestASlowEngineCannotDelayArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &standIn{takes: time.Hour}
		s.run(t, plan.Plan{Options: runs(1), Rates: []float64{20}, Requests: 4})
		want.Equal(t, "sent", s.offsets(), "[0s 50ms 100ms 150ms]")
	})
}

func TestAScheduleEndsWhenTheEngineFallsHopelesslyBehind(t *testing.T) {
	var sent atomic.Int32
	err := Dispatch(t.Context(), 10*plan.MaxConcurrency, 0, func(int) time.Duration { return 0 }, func(ctx context.Context, _ int) error {
		sent.Add(1)
		<-ctx.Done()
		return errors.New("cancelled")
	})
	want.Equal(t, "outcome", fmt.Sprint(sent.Load(), " ", err), "512 it fell 512 requests behind")
}

func TestAPacedReplayKeepsItsTimesAndOneOpening(t *testing.T) {
	var lines string
	for _, second := range []int{0, 2, 59} {
		lines += fmt.Sprintf(`{"time":"2027-01-01T10:00:%02dZ","body":{"prompt":"words"}}`+"\n", second)
	}
	traffic, err := recording.Parse([]byte(lines + `{"url":"/v1/embeddings","body":{"input":"x"}}`))
	want.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		s, p := &standIn{takes: time.Hour}, plan.Plan{Options: runs(1), Recording: traffic, Paced: true, Cold: true, MaxGap: 5 * time.Second}
		want.Equal(t, "tok/s/W with pauses", s.run(t, p).Results[0].TokPerSecPerWatt, nil)
		want.Equal(t, "sent", s.offsets(), "[0s 2s 7s]")
		first, last := want.JSON(t, s.requests[0].Body), want.JSON(t, s.requests[2].Body)
		want.Equal(t, "one fresh opening", first, last)
		want.Says(t, first, `. words"`, `"max_tokens":256`)
		want.Says(t, fmt.Sprint(For(p).Script(p).Warnings), "Left out 1 request for embeddings, from line 4 on")
		p.Paced = false
		want.Near(t, "tok/s/W without", s.run(t, p).Results[0].TokPerSecPerWatt, 5, 0)
	})
}

func TestEveryRoundAsksForNewText(t *testing.T) {
	for name, p := range map[string]plan.Plan{
		"standard": {Options: runs(11)},
		"load":     {Options: runs(4), Concurrency: []int{8}},
		"depth":    {Options: runs(3), ContextSizes: []int{result.Kilo}},
	} {
		s := &standIn{}
		s.run(t, p)
		texts := lo.UniqBy(s.requests, func(q Request) string { return promptOf(q.Call)[len(Fresh()):] })
		want.Equal(t, name+": different prompts", len(texts), len(s.requests))
		want.Equal(t, name+": one digest a prompt", len(lo.UniqBy(s.runs, func(r *result.Run) string { return r.Prompt + r.PromptDigest })), len(lo.UniqBy(s.runs, func(r *result.Run) string { return r.Prompt })))
	}
	want.Equal(t, "a user's prompt", Reword("Tell me of Lyon.", 1), "Tell me of Lyon.")
	for phrase := range rewordings {
		want.Equal(t, "prompts with "+phrase, lo.CountBy(plan.StandardPrompts(), func(p plan.Prompt) bool { return strings.Contains(p.Text, phrase) }), 1)
	}
}

func TestLaterRoundsOfAReplayAreNewToTheCache(t *testing.T) {
	traffic, err := recording.Parse([]byte(`{"client":"aider","body":{"prompt":"one"}}` + "\n" + `{"client":"zed","body":{"prompt":"two"}}`))
	want.NoError(t, err)
	s := &standIn{}
	want.Says(t, described(s.run(t, plan.Plan{Options: runs(3), Recording: traffic})), "By client", "line 2   zed")
	bodies := lo.Map(s.requests, func(q Request, _ int) string { return want.JSON(t, q.Body) })
	want.Says(t, bodies[0], `"one"`)
	want.Equal(t, "different requests", len(lo.Uniq(bodies)), 6)
}
