package workload

import (
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/want"
)

func TestFillerDoesNotRepeat(t *testing.T) {
	const run, sentencesIn128k = 6, 12_000
	words, seen := strings.Fields(filler(sentencesIn128k, 0)), map[[run]string]bool{}
	want.Equal(t, "words", len(words), sentencesIn128k*wordsPerSentence)
	for i := range len(words) - run {
		seen[[run]string(words[i:])] = true
	}
	want.Near(t, "share of distinct runs", new(float64(len(seen))/float64(len(words))), 1, 0.01)
	want.Says(t, filler(firstSample, 0), "ferry", "bridge", "market")
}

func TestNewNotesHaveTheSameWords(t *testing.T) {
	p := passage{text: filler(31, 0), sentences: 31}
	bag := func(text string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ") }
	want.Equal(t, "words", bag(p.anew(1)), bag(p.text))
	want.Equal(t, "the same text", p.anew(1) == p.text, false)
	want.Equal(t, "seed 0", p.anew(0), p.text)
	want.Equal(t, "no passage", passage{}.anew(1), "")
}
