package wording

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
)

// History lists benchmarks, a row for each contender. Its first columns are the id, the time and the workload.
func History(reports []*result.Report) report.Table {
	type row struct {
		of             *result.Report
		*result.Result // the contender's last
	}
	var rows []row
	for _, r := range reports {
		if len(r.Results) == 0 {
			rows = append(rows, row{r, &result.Result{}})
		}
		for _, results := range r.ByContender() {
			rows = append(rows, row{r, results[len(results)-1]})
		}
	}
	return report.TableOf("", rows,
		report.Right("ID", func(x row) string { return strconv.FormatInt(x.of.ID, 10) }),
		report.Left("When", func(x row) string { return x.of.Time.Local().Format(report.Minutes) }),
		report.Left("Workload", func(x row) string { return listed(string(x.of.Kind()), x.Point.String()) }),
		report.Left("Engine", func(x row) string { return listed(x.Engine, x.Variant) }),
		report.Left("Model", func(x row) string { return x.Model }),
		report.Right("tok/s", func(x row) string { return sheet.TokPerSec.Cell(x.Result) }),
		report.Right("TTFT", func(x row) string { return sheet.TTFT.Cell(x.Result) }),
		report.Left("Label", func(x row) string { return x.of.Label }),
		report.Left("Notes", func(x row) string { return remarks(x.of, x.Result) }),
	)
}

// listed joins the parts that are not empty.
func listed(parts ...string) string { return strings.Join(lo.Compact(parts), ", ") }

func remarks(r *result.Report, of *result.Result) string {
	if len(r.Results) == 0 {
		return listed("no results", state(r))
	}
	var remarks []string
	add := func(applies bool, remark string) {
		if applies {
			remarks = append(remarks, remark)
		}
	}
	add(r.Winner != nil && r.Winner.Contender == of.Contender, "winner")
	add(slices.ContainsFunc(r.Regressions, func(x result.Regression) bool { return x.Contender == of.Contender }), "regression")
	add(slices.ContainsFunc(r.Failed, func(x *result.Result) bool { return x.Contender == of.Contender }), "a step failed")
	add(of.Forced, "forced")
	add(record.Or(of.ThermalSpeedLimit, 100) < 100, "throttled")
	add(of.Disturbed != "", "disturbed")
	remarks = append(remarks, state(r))
	add(r.Simulated, "simulated")
	return listed(remarks...)
}
