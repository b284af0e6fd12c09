package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// fillerSentences make up one round of filler. Every round has the same ones in a new order, so
// each counts the same number of tokens, and yet no long stretch repeats.
func fillerSentences() []string {
	return []string{
		"The ferry left the north pier before dawn. ", "Rain had filled the lower field by noon. ",
		"A clerk counted forty crates of apples. ", "Nobody could find the key to the mill. ",
		"The bridge was closed for three days. ", "Two letters arrived from the coast. ",
		"Smoke rose slowly behind the school. ", "The doctor took the long road home. ",
		"Prices at the market fell again. ", "A new bell was hung in the tower. ",
	}
}

// filler returns the given number of sentences, the same each time.
func filler(sentences int) string {
	var out strings.Builder
	round, order := fillerSentences(), rand.New(rand.NewPCG(1, 1))
	for i := range sentences {
		if i%len(round) == 0 {
			order.Shuffle(len(round), func(a, b int) { round[a], round[b] = round[b], round[a] })
		}
		out.WriteString(round[i%len(round)])
	}
	return out.String()
}

// A passage is filler, and the tokens that the whole prompt around it should count (0 if unknown).
type passage struct {
	text         string
	promptTokens int
}

const (
	// The margin allows for the error of the estimate, and for an opening that counts a token more.
	marginShare, leastMargin = 0.01, 32
	// The second sample of filler has this share of what is needed, and at most so many tokens.
	sampleShare, largestSample = 0.25, 2 * result.Kilo
	// No sentence has fewer tokens than words.
	fewestWords = 6
)

// fill sizes filler so that the prompt built around it leaves just reserve tokens of the trial's
// context free. The engine counts: once without filler, then with a little, then with a larger sample.
func (t Trial) fill(ctx context.Context, reserve int, build func(filler string) []dialect.Message) (passage, error) {
	if loaded := t.BeginSizing(ctx); loaded > 0 && loaded < t.ContextSize {
		return passage{}, warning.SmallContext.Errorf("its context holds %d tokens, not %d", loaded, t.ContextSize)
	}
	count := func(sentences int) (int, error) {
		tokens, err := t.Count(ctx, t.chat(1, build(filler(sentences))...))
		if err != nil {
			err = fmt.Errorf("sizing the prompt failed: %w", err)
		}
		return tokens, err
	}
	bare, err := count(0)
	if err != nil {
		return passage{}, err
	}
	room := float64(t.ContextSize - reserve - bare - max(int(marginShare*float64(t.ContextSize)), leastMargin))
	if room < 0 {
		return passage{}, warning.SmallContext.Errorf("the prompt alone has %d tokens, too many for this context", bare)
	}
	round := len(fillerSentences())
	perSentence := float64(len(filler(round))) / float64(round) / record.CharsPerToken // what stands if the engine counts nothing
	for sample := round; bare > 0; {
		tokens, err := count(sample)
		if err != nil {
			return passage{}, err
		}
		if tokens-bare < fewestWords*sample { // this sample was cut already, and the runs will show it
			break
		}
		perSentence = float64(tokens-bare) / float64(sample)
		larger := int(min(room*sampleShare, largestSample)/perSentence) / round * round
		if sample > round || larger <= round {
			break
		}
		sample = larger
	}
	sentences := int(room / perSentence)
	p := passage{text: filler(sentences)}
	if bare > 0 {
		p.promptTokens = bare + int(float64(sentences)*perSentence)
	}
	return p, nil
}
