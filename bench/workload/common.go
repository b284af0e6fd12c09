package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
	"asiai-proxy/internal/text"
)

// What several workloads share.

var (
	speed = result.Metric{Name: "tok_per_sec", Title: "tok/s", Sample: result.Each(result.FullLengthRate), CountsTokens: true}
	// measuredSpeed is for charts, which show what the tables do.
	measuredSpeed = result.Metric{Title: speed.Title, Sample: result.Each(result.TokPerSec)}
	ttft          = result.Metric{Name: "ttft_client_ms", Title: "TTFT", IsTime: true, Sample: result.Each(result.ClientTTFT)}
	// Where requests differ widely, a median would hide the few long waits that make up most of the waiting.
	meanTTFT = result.Metric{Name: ttft.Name, Title: "Mean TTFT", IsTime: true, Sample: ttft.Sample, Total: stats.Mean}
)

// timeForSameWork is a metric of the whole time that requests take.
func timeForSameWork(name, title string, total func([]float64) float64) result.Metric {
	return result.Metric{
		Name: name, Title: title, IsTime: true, Total: total, CountsTokens: true, NeedsField: true,
		Sample: func(runs, field []*result.Run) result.Sample {
			return result.SampleOf(runs, result.SameWork(runs, field))
		},
	}
}

const (
	wholePrompt = 0.95 // a prompt that counts less than this share of what it was sized to was cut
	fullReply   = 0.5  // a reply shorter than this share of its limit stopped early
)

var (
	cut = result.Check{
		Warning: warning.ContextCut, Applies: func(r *result.Run) bool { return r.CountsUnder(wholePrompt) },
		Facts: func(x *result.Result, first *result.Run) []any {
			return []any{*first.PromptTokens, first.ExpectedPromptTokens, x.ContextSize}
		},
	}
	uncounted = result.Check{Warning: warning.ContextUnverified, Applies: func(r *result.Run) bool { return r.PromptTokens == nil }}
	noRate    = result.Check{Warning: warning.NoRate, Applies: func(r *result.Run) bool { return record.Or(r.TokPerSec, 0) <= 0 }}
	earlyStop = result.Check{Warning: warning.EarlyStop, Applies: func(r *result.Run) bool {
		return !r.ReachedLimit() && float64(record.Or(r.CompletionTokens, 0)) < fullReply*float64(r.MaxTokens)
	}}
)

// Fresh returns a new opening for a prompt, which keeps every prompt cache from matching what
// follows. It is all digits, so that it always counts about the same number of tokens.
func Fresh() string { return fmt.Sprintf("%09d. ", rand.IntN(1e9)) }

// promptsOr returns the user's prompts or else the workload's own, with their limits capped.
func promptsOr(p plan.Plan, own []plan.Prompt, mostTokens int) []plan.Prompt {
	if len(p.Prompts) > 0 {
		own = p.Prompts
	}
	return lo.Map(own, func(prompt plan.Prompt, _ int) plan.Prompt {
		prompt.MaxTokens = p.Limit(min(prompt.MaxTokens, mostTokens))
		return prompt
	})
}

func newRun(name, prompt string, maxTokens, number int) *result.Run {
	return &result.Run{Prompt: name, PromptDigest: text.Digest(prompt, maxTokens), Run: number, MaxTokens: maxTokens}
}

// coldChat sends one message behind a fresh opening.
func (t Trial) coldChat(maxTokens int, message string) Request {
	return Request{Call: t.chat(maxTokens, dialect.User(Fresh()+message)), Cold: true}
}

// oneByOne makes a run of each prompt, one request at a time. Each prompt follows its passage.
func oneByOne(prompts []plan.Prompt, before []passage) Measure {
	return func(ctx context.Context, t Trial) error {
		for i, prompt := range prompts {
			run := newRun(prompt.Name, prompt.Text, prompt.MaxTokens, t.Round)
			run.ExpectedPromptTokens = before[i].promptTokens
			if err := t.Measure(ctx, run, t.coldChat(prompt.MaxTokens, before[i].anew(t.Seed)+Reword(prompt.Text, t.Seed))); err != nil {
				return err
			}
		}
		return nil
	}
}

func tokensOf(prompts []plan.Prompt) func(result.Point) int {
	return func(result.Point) int { return lo.SumBy(prompts, func(p plan.Prompt) int { return p.MaxTokens }) }
}

// steps returns the points of a sweep in rising order, each once.
func steps[T cmp.Ordered](values []T, point func(T) result.Point) []result.Point {
	return lo.Map(slices.Compact(slices.Sorted(slices.Values(values))), func(value T, _ int) result.Point { return point(value) })
}

func ofContext(size int) result.Point { return result.Point{ContextSize: size} }
