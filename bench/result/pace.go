package result

import (
	"math"

	"github.com/samber/lo"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

// pacesOf returns the machine's pace in each round that has one.
func pacesOf(runs []*Run) (paces []float64) {
	for _, run := range lo.UniqBy(runs, func(run *Run) int { return run.Run }) {
		if run.MachinePace > 0 {
			paces = append(paces, run.MachinePace)
		}
	}
	return paces
}

// allowForPace widens a gap between two benchmarks by as much as the machine's own pace has surely moved the same way.
func (g *Gap) allowForPace(a, b []float64, setupA, setupB record.Setup) {
	// These move the pace too, but are the very change that the user wants to see.
	isChosen := setupA.HWChip != setupB.HWChip || setupA.PowerMode != setupB.PowerMode || setupA.Supply() != setupB.Supply()
	if isChosen || min(len(a), len(b)) < 2 {
		return
	}
	if pace := stats.Unpaired(a, b); pace.Log*g.test.Log > 0 {
		g.slack += max(math.Abs(pace.Log)-pace.Margin(Chance), 0)
	}
}
