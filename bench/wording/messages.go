// Package wording puts benchmarks into words: what was decided, whole documents, and progress. It decides nothing.
package wording

import (
	"fmt"
	"strconv"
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

// Regression returns a regression with its changes and its message.
func Regression(r result.Regression) result.Regression {
	r.Changes = setupChanges(r.SetupChanges)
	cause := "No change of the engine's version or settings, the OS or the power mode is known."
	if len(r.Changes) > 0 {
		cause = "Changed since: " + strings.Join(r.Changes, "; ") + "."
	}
	format := sheet.ChartOf(r.By).Format
	r.Message = fmt.Sprintf("%s: %s is %s against benchmark %s of %s (%s, now %s; %s), and was worse again when measured anew. %s",
		r.Subject, r.By.Title+scope(r.Scope), report.SignedPercent(r.ChangePercent), labelled(r.BaselineID, r.BaselineLabel),
		r.BaselineTime.Local().Format(time.DateOnly), format(r.Baseline), format(r.Current), sheet.Interval(*r.Interval, sheet.Range), cause)
	return r
}

// labelled names a benchmark by its id and its label.
func labelled(id int64, label string) string {
	if label == "" {
		return strconv.FormatInt(id, 10)
	}
	return fmt.Sprintf(`%d "%s"`, id, label)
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
