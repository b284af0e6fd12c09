// Package wording puts benchmarks into words: what was decided, whole documents, and progress. It decides nothing.
package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// Conclusions gives a concluded report's verdicts and capacities their messages.
func Conclusions(r *result.Report) {
	for i, v := range r.Verdicts {
		r.Verdicts[i].Message = verdict(r, v)
	}
	for i, c := range r.Capacities {
		reach := "up to " + c.Point.String()
		if c.Point == (result.Point{}) {
			reach = "at no load tried"
		} else if c.IsHighest {
			reach += ", the highest load measured"
		}
		r.Capacities[i].Message = sheet.Label(r, c.Contender) + " meets the SLO " + reach + "."
	}
}

func verdict(r *result.Report, v result.Verdict) string {
	topic := listed(v.By.Title, v.Point.String()) + scope(v.Scope)
	first, second := sheet.Label(r, v.Leader), sheet.Label(r, v.Rival)
	switch {
	case v.Doubt == result.Estimated:
		return fmt.Sprintf("%s: cannot tell between %s and %s, since estimated token counts can be %d%% wrong.", topic, first, second, result.EstimateError)
	case v.Winner != nil:
		return fmt.Sprintf("%s: %s wins, %s %s%s.", topic, first, faster(v.Winner.LeadPercent), second, noiseRemark(v.NoisePercent))
	case v.IsTie:
		return fmt.Sprintf("%s: a tie between %s and %s. %s", topic, first, second, doubt(v))
	}
	return fmt.Sprintf("%s: cannot tell yet between %s and %s. %s", topic, first, second, doubt(v))
}

// scope names the prompts, if the medians are not those of the whole samples.
func scope(s result.Scope) string {
	switch {
	case s.IsWhole || len(s.Prompts) == 0:
		return ""
	case len(s.Prompts) == 1:
		return " on the prompt " + s.Prompts[0]
	}
	return fmt.Sprintf(" on the %d prompts in common", len(s.Prompts))
}

func faster(leadPercent float64) string {
	const readsBetterAsTimes = 1.5
	if times := 1 + leadPercent/100; times >= readsBetterAsTimes {
		return fmt.Sprintf("%.2f times as fast as", times)
	}
	return report.Percent(leadPercent) + " faster than"
}

func noiseRemark(percent *float64) string {
	if percent == nil {
		return ""
	}
	return " (noise " + sheet.Noise(*percent) + ")"
}

// doubt says what was seen, and what more runs would show.
func doubt(v result.Verdict) string {
	seen := "The medians are " + report.Percent(v.ApartPercent) + " apart" + noiseRemark(v.NoisePercent)
	switch {
	case v.Doubt == result.NoSharedPrompt:
		return "They finished no prompt in common."
	case v.Doubt == result.OneRun:
		return fmt.Sprintf("%s, but one run is too few to tell that from noise; use --runs %d.", seen, v.RunsToSettle)
	case v.Doubt == result.BelowLeastLead:
		return fmt.Sprintf("%s, and a lead must reach %.0f%%.", seen, result.LeastLead)
	case v.Doubt == result.NotOnEachPrompt:
		return seen + ", but a comparison prompt by prompt does not bear that lead out."
	case v.Doubt == result.NeedsRequests && v.NoisePercent == nil:
		return fmt.Sprintf("%s, but with %s there are too few to tell that from noise; replay more.", seen, report.Count(len(v.Scope.Prompts), "request"))
	case v.Doubt == result.NeedsRequests:
		return seen + "; more requests would narrow the noise."
	case v.NoisePercent == nil:
		seen += ", but the runs are too few to tell that from noise"
	}
	aim := "whether that lead is real"
	if v.ApartPercent < result.LeastLead {
		aim = fmt.Sprintf("a lead of %.0f%%, the least that counts", result.LeastLead)
	}
	if v.RunsToSettle == 0 {
		return fmt.Sprintf("%s; even --runs %d would not show %s.", seen, result.MaxRuns, aim)
	}
	return fmt.Sprintf("%s; about --runs %d would show %s.", seen, v.RunsToSettle, aim)
}

// Regression returns a regression with its changes and its message.
func Regression(r result.Regression) result.Regression {
	r.Changes = setupChanges(r.SetupChanges)
	cause := "No change of engine version, OS or power mode is known; look for other load, or changed engine settings."
	if len(r.Changes) > 0 {
		cause = "Changed since: " + strings.Join(r.Changes, "; ") + "."
	}
	format := sheet.ChartOf(r.By).Format
	r.Message = fmt.Sprintf("%s: %s is %s against benchmark %d of %s (%s, now %s). %s", r.Subject, r.By.Title+scope(r.Scope),
		report.SignedPercent(r.ChangePercent), r.BaselineID, r.BaselineTime.Local().Format(time.DateOnly), format(r.Baseline), format(r.Current), cause)
	return r
}

func setupChanges(changes []record.Change) []string {
	return lo.Map(changes, func(c record.Change, _ int) string { return c.What + " from " + c.From + " to " + c.To })
}

// Notices readies warnings for a document.
func Notices(warnings warning.List) []report.Notice {
	titles := warning.Titles()
	return lo.Map(warnings, func(w warning.Warning, _ int) report.Notice {
		return report.Notice{Code: w.Code, Title: titles[w.Code], Message: w.Message}
	})
}
