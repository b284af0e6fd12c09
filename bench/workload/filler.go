package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// fillerRows give the words of filler. Any word may stand in for the one above or below it, and the
// rows are of much the same length, so that a part of them counts its share of the tokens.
var fillerRows = [...]string{
	"Anna quietly loaded seven heavy crates beside the early ferry.",
	"Peter slowly carried four broken chairs across the old bridge.",
	"Maria gladly sold twelve green baskets at the crowded market.",
	"David often counted nine empty bottles behind the dark mill.",
	"Helen finally found three wooden boxes under the north tower.",
	"Oscar rarely painted six narrow boards outside the new school.",
	"Laura nearly dropped twenty clean plates near the busy harbor.",
	"Simon calmly weighed eight brown sacks inside the cold barn.",
	"Clara proudly showed five silver rings around the small town.",
	"Henry later mended thirty torn blankets by the quiet river.",
	"Julia always stored forty yellow candles in the stone church.",
	"Frank once ordered eleven spare wheels from the lower garage.",
	"Alice quickly packed fifty fresh apples for the distant farm.",
	"Jacob simply left sixteen rusty nails on the western road.",
	"Nora secretly moved two large barrels into the damp cellar.",
	"Victor soon brought sixty cheap lamps to the nearest station.",
	"Emma kindly washed fifteen white shirts within the main hall.",
	"Martin then dragged ten thick ropes along the southern beach.",
	"Grace also hid several golden coins beneath the ruined castle.",
	"Louis never pushed many loaded carts through the upper gate.",
	"Irene gently placed some little stones upon the garden wall.",
	"Thomas twice hauled eighty dry logs past the village bakery.",
	"Sarah barely saw ninety black horses beyond the muddy field.",
	"Robert just stacked thirteen red bricks against the low shed.",
}

// filler returns so many sentences of notes. Text that repeats would flatter a drafter that copies from the prompt,
// so each column of words is shuffled. The seed changes only their order, and with it hardly the count of tokens.
func filler(sentences int, seed uint64) string {
	if sentences == 0 {
		return ""
	}
	rows := make([][]string, sentences)
	for i := range rows {
		rows[i] = strings.Fields(fillerRows[i%len(fillerRows)])
	}
	order := rand.New(rand.NewPCG(seed, 1))
	for column := range wordsPerSentence {
		order.Shuffle(sentences, func(a, b int) { rows[a][column], rows[b][column] = rows[b][column], rows[a][column] })
	}
	return strings.Join(slices.Concat(rows...), " ") + " "
}

// A passage is filler, and the tokens that the whole prompt around it should count (0 if unknown).
type passage struct {
	text         string
	sentences    int
	promptTokens int
}

// anew returns other notes in the same words, and so of the same length. Seed 0 gives the passage's own text.
func (p passage) anew(seed uint64) string { return filler(p.sentences, seed) }

const (
	// The margin allows for the error of the estimate, and for an opening that counts a token more.
	marginShare, leastMargin = 0.01, 32
	// The second sample of filler has this share of what is needed, and at most so many tokens.
	sampleShare, largestSample = 0.25, 2 * result.Kilo
	// The first has so many sentences, which fit the smallest context even at a token a letter.
	firstSample = 5
	// Where the context is too small for all the rows, the second leaves room for the error of the first.
	safeShare        = 0.75
	wordsPerSentence = 10
)

// fill sizes filler so that the prompt built around it leaves just reserve tokens of the trial's
// context free. The engine counts: once without filler, then with a little, then with a larger sample.
func (t Trial) fill(ctx context.Context, reserve int, build func(filler string) []dialect.Message) (passage, error) {
	if loaded := t.BeginSizing(ctx); loaded > 0 && loaded < t.ContextSize {
		return passage{}, warning.SmallContext.Errorf("its context holds %d tokens, not %d", loaded, t.ContextSize)
	}
	count := func(sentences int) (int, error) {
		tokens, err := t.Count(ctx, t.chat(1, build(filler(sentences, 0))...))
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
	const round = len(fillerRows)
	perSentence := float64(len(filler(round, 0))) / float64(round) / record.CharsPerToken // what stands if the engine counts nothing
	for sample := firstSample; bare > 0; {
		tokens, err := count(sample)
		if err != nil {
			return passage{}, err
		}
		if tokens-bare < (wordsPerSentence-1)*sample { // a word is a token at least, so this sample was cut, and the runs will show it
			break
		}
		perSentence = float64(tokens-bare) / float64(sample)
		larger := max(int(min(room*sampleShare, largestSample)/perSentence)/round*round, min(round, int(room*safeShare/perSentence)))
		if sample > firstSample || larger <= firstSample {
			break
		}
		sample = larger
	}
	sentences := int(room / perSentence)
	p := passage{text: filler(sentences, 0), sentences: sentences}
	if bare > 0 {
		p.promptTokens = bare + int(float64(sentences)*perSentence)
	}
	return p, nil
}
