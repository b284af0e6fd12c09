package workload

import (
	"context"

	"github.com/samber/lo"

	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

const depthTokens = 256

// depth fills each context size with filler, and asks for a reply that fills the rest.
func depth() Workload {
	return Workload{
		Name: "depth", Title: "context depth", PointTitle: "Context", Script: depthScript, Describe: describeDepth,
		isFor:   func(p plan.Plan) bool { return len(p.ContextSizes) > 0 },
		made:    func(at result.Point, _ *result.Run) bool { return at.ContextSize > 0 },
		Metrics: []result.Metric{speed, ttft}, Drops: []result.Check{cut, noRate}, Doubts: []result.Check{earlyStop, uncounted}, Review: result.ReviewNoise,
	}
}

func depthScript(p plan.Plan) Script {
	retell := plan.Prompt{Name: "context_fill", Text: "\n\nRetell the notes above as a long story, leaving out no detail.", MaxTokens: depthTokens}
	prompts := promptsOr(p, []plan.Prompt{retell}, depthTokens)
	prepare := func(ctx context.Context, t Trial) (_ Measure, err error) {
		passages := make([]passage, len(prompts))
		for i, prompt := range prompts {
			passages[i], err = t.fill(ctx, prompt.MaxTokens, func(filler string) []dialect.Message {
				return []dialect.Message{dialect.User(Fresh() + filler + prompt.Text)}
			})
			if err != nil {
				return nil, err
			}
		}
		return oneByOne(prompts, passages), nil
	}
	return Script{Points: steps(p.ContextSizes, ofContext), Tokens: tokensOf(prompts), Prepare: prepare}
}

func describeDepth(s *sheet.Sheet) {
	energy := s.EnergyFields("J/request", func(x *result.Result) string { return sheet.Number(x.MedianEnergyJoules) })
	s.Add(s.Overview(append([]sheet.Field{sheet.PromptTokens, sheet.Prefill, sheet.TTFT, sheet.TokPerSec, sheet.Drafts, sheet.CV}, energy...)...))
	const axis = "Context (tokens)"
	s.DrawLines(sheet.Times("Time to first token"), axis, func(x *result.Result) *float64 { return x.MedianTTFTClientMs })
	s.DrawLines(sheet.Speeds("Prefill speed"), axis, func(x *result.Result) *float64 { return x.MedianPrefillTokPerSec })
	s.DrawLines(sheet.Speeds("Generation speed"), axis, func(x *result.Result) *float64 { return x.MedianTokPerSec })
	mebibytes := func(size *int64) *float64 { return lo.EmptyableToPtr(float64(lo.FromPtr(size)) / (1 << 20)) }
	isEstimate := lo.SomeBy(s.Results, func(x *result.Result) bool { return x.VRAMSource == record.FromEstimate })
	s.DrawLines(sheet.Costs(lo.Ternary(isEstimate, "VRAM (est.)", "VRAM"), "MiB"), axis, func(x *result.Result) *float64 { return mebibytes(x.VRAMBytes) })
	s.DrawLines(sheet.Costs("Resident memory", "MiB"), axis, func(x *result.Result) *float64 { return mebibytes(x.ResidentBytes) })
	s.DrawEnergy("Energy for one request", axis, func(x *result.Result) *float64 { return x.MedianEnergyJoules })
	s.Note("Prompt and reply together fill the context. Figures are medians, on prompts that no cache has seen.")
}
