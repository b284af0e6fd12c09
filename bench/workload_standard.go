package bench

import "context"

// standardWorkload is the methodology's: each prompt several times, one request at a time.
type standardWorkload struct{ *Plan }

func (standardWorkload) kind() Workload  { return Standard }
func (standardWorkload) points() []Point { return []Point{{}} }

func (w standardWorkload) tokens(Point) int {
	return w.Runs * totalTokens(w.promptsOr(standardPrompts(), maxContext))
}

func (w standardWorkload) prepare(_ context.Context, t *trial) (func(context.Context) error, error) {
	return func(ctx context.Context) error {
		for _, prompt := range w.promptsOr(standardPrompts(), maxContext) {
			if err := t.repeat(ctx, prompt, passage{}); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// promptsOr returns the user's prompts or else the workload's own, with their limits capped.
func (p *Plan) promptsOr(own []Prompt, mostTokens int) (prompts []Prompt) {
	if len(p.Prompts) > 0 {
		own = p.Prompts
	}
	for _, prompt := range own {
		prompt.MaxTokens = p.limit(min(prompt.MaxTokens, mostTokens))
		prompts = append(prompts, prompt)
	}
	return prompts
}

func totalTokens(prompts []Prompt) (tokens int) {
	for _, prompt := range prompts {
		tokens += prompt.MaxTokens
	}
	return tokens
}

func (p Prompt) run(number int) *Run {
	return &Run{Prompt: p.Name, PromptDigest: digest(p.Text, p.MaxTokens), Run: number, MaxTokens: p.MaxTokens}
}

// repeat makes all the runs of one prompt, which follows the passage.
func (t *trial) repeat(ctx context.Context, prompt Prompt, before passage) error {
	for number := 1; number <= t.runner.Runs; number++ {
		run := prompt.run(number)
		run.ExpectedPromptTokens = before.promptTokens
		if err := t.measure(ctx, run, t.chat(prompt.MaxTokens, user(fresh()+before.text+prompt.Text)), true); err != nil {
			return err
		}
	}
	return nil
}
