package bench

import "context"

// depthWorkload fills each context size with filler, and asks for a reply that fills the rest.
type depthWorkload struct{ *Plan }

const depthTokens = 256

func (depthWorkload) kind() Workload    { return Depth }
func (w depthWorkload) points() []Point { return contextPoints(w.ContextSizes) }

func contextPoints(sizes []int) (points []Point) {
	for _, size := range sizes {
		points = append(points, Point{ContextSize: size})
	}
	return points
}

func (w depthWorkload) prompts() []Prompt {
	return w.promptsOr([]Prompt{{"context_fill", "\n\nRetell the notes above as a long story, leaving out no detail.", depthTokens}}, depthTokens)
}

func (w depthWorkload) tokens(Point) int { return w.Runs * totalTokens(w.prompts()) }

func (w depthWorkload) prepare(ctx context.Context, t *trial) (func(context.Context) error, error) {
	prompts := w.prompts()
	passages := make([]passage, len(prompts))
	for i, prompt := range prompts {
		var err error
		passages[i], err = t.fill(ctx, prompt.MaxTokens, func(filler string) []message { return []message{user(fresh() + filler + prompt.Text)} })
		if err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error {
		for i, prompt := range prompts {
			if err := t.repeat(ctx, prompt, passages[i]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}
