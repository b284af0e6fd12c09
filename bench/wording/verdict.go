package wording

import (
	"fmt"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
)

func verdict(r *result.Report, v result.Verdict) string {
	topic := listed(v.By.Title, v.Point.String()) + scope(v.Scope)
	first, second := sheet.Label(r, v.Leader), sheet.Label(r, v.Rival)
	switch {
	case v.Doubt == result.NothingInCommon:
		return fmt.Sprintf("%s: cannot tell between %s and %s. No round has a usable run of the same prompt from both.", topic, first, second)
	case v.Winner != nil:
		return fmt.Sprintf("%s: %s wins, %s.", topic, first, lead(v, second))
	case v.IsTie:
		return fmt.Sprintf("%s: a tie, within ±%.0f%%. %s was %s.", topic, result.Matters, first, lead(v, second))
	}
	yet := lo.Ternary(v.Doubt >= result.TooFewRounds, " yet", "")
	return fmt.Sprintf("%s: cannot tell%s. %s was %s%s.", topic, yet, first, lead(v, second), doubt(v))
}

// lead words how far the leader is ahead, and how surely.
func lead(v result.Verdict, rival string) string {
	const readsBetterAsTimes = 50
	times := func(percent float64) string { return fmt.Sprintf("%.2f", 1+percent/100) }
	by, ends := report.Percent(*v.LeadPercent)+" faster than ", sheet.Range
	if *v.LeadPercent >= readsBetterAsTimes {
		by, ends = times(*v.LeadPercent)+" times as fast as ", func(i result.Interval) string { return times(i.Low) + " to " + times(i.High) }
	}
	grounds := report.Count(v.Rounds, "round")
	if v.Interval != nil {
		grounds = sheet.Interval(*v.Interval, ends) + ", " + grounds
	}
	if v.IsBusy {
		grounds += " on a busy machine"
	}
	return by + rival + " (" + grounds + ")"
}

// doubt says what stands in the way, and what more rounds would show.
func doubt(v result.Verdict) string {
	switch {
	case v.Doubt == result.Disturbed:
		return ", but other work on the machine may have slowed one more than the other"
	case v.Doubt == result.LeaderFailed:
		return ", but it failed more often"
	case v.Doubt == result.UnequalReplies:
		return ", but their replies differ in length, which may explain it"
	case v.Doubt == result.Estimated:
		return ", but one of them has only estimated token counts"
	case v.Doubt == result.TooFewNew:
		return ", but in the other rounds replies were recalled"
	case v.Doubt == result.TooFewQuiet:
		return ", but in the other rounds the machine had other work"
	case v.Doubt == result.TooFewRounds:
		return fmt.Sprintf(", and a verdict takes %d", result.LeastRounds)
	case v.RunsToSettle == 0:
		return fmt.Sprintf("; even --runs %d would hardly settle it", result.MaxRuns)
	}
	return fmt.Sprintf("; about --runs %d would settle it", v.RunsToSettle)
}
