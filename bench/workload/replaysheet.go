package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/internal/report"
)

// mostRequestsShown keeps the table of a long replay readable. JSON and CSV have every request.
const mostRequestsShown = 50

func describeReplay(s *sheet.Sheet) {
	work := lo.SliceToMap(s.Results, func(x *result.Result) (*result.Result, *result.WorkFigures) {
		return x, result.WorkFiguresOf(x, s.Results, anyRun)
	})
	s.Add(s.Overview(append(timeFields(func(x *result.Result) *result.WorkFigures { return work[x] }), sheet.TokPerSec, sheet.Drafts, sheet.TTFT,
		report.Right("Answered", func(x *result.Result) string { return fmt.Sprintf("%d of %d", len(x.Runs), len(x.Runs)+len(x.Dropped)) }),
	)...))
	describeClients(s)
	describeRequests(s)
	chart := sheet.ChartOf(totalTime)
	for _, x := range s.Results {
		chart.AddBar(s.Label(x), "", lo.Compact([]float64{work[x].TotalMs}))
	}
	s.Draw(chart)
	s.DrawBars(measuredSpeed)
	s.Note("Times are for one round of the %s that all answered; waiting is for first tokens. tok/s and TTFT are medians.", report.Count(work[s.Results[0]].Requests, "request"))
	if len(s.Results) > 1 {
		s.Note("A reply that stopped early counts as if it had gone on as long as the longest, so that all did the same work.")
	}
	if s.Paced {
		s.Note("Requests may have overlapped. An engine that queues them shows that in its waiting, and not in tok/s.")
	}
}

func timeFields[Row any](of func(Row) *result.WorkFigures) []report.Field[Row] {
	field := func(title string, pick func(*result.WorkFigures) float64) report.Field[Row] {
		return report.Right(title, func(row Row) string { return sheet.Millis(lo.EmptyableToPtr(pick(of(row)))) })
	}
	return []report.Field[Row]{
		field("Total time", func(f *result.WorkFigures) float64 { return f.TotalMs }),
		field("Waiting", func(f *result.WorkFigures) float64 { return f.WaitingMs }),
		field("Writing", func(f *result.WorkFigures) float64 { return f.WritingMs }),
	}
}

func describeClients(s *sheet.Sheet) {
	type row struct {
		client, label string
		work          *result.WorkFigures
	}
	clients := lo.Uniq(lo.Map(result.RunsOf(s.Results...), func(run *result.Run, _ int) string { return run.RecordedClient }))
	if len(clients) < 2 {
		return
	}
	var rows []row
	for _, client := range lo.Slice(clients, 0, mostRequestsShown) {
		for _, x := range s.Results {
			rows = append(rows, row{client, s.Label(x), result.WorkFiguresOf(x, s.Results, func(run *result.Run) bool { return run.RecordedClient == client })})
		}
	}
	s.Add(report.TableOf("By client", rows, append([]report.Field[row]{
		report.Left("Client", func(x row) string { return x.client }), report.Left(s.LabelTitle(), func(x row) string { return x.label }),
		report.Right("Requests", func(x row) string { return strconv.Itoa(x.work.Requests) }),
	}, timeFields(func(x row) *result.WorkFigures { return x.work })...)...))
}

// describeRequests shows each request's middle round, or its first if none was answered.
func describeRequests(s *sheet.Sheet) {
	type row struct {
		*result.Run
		of *result.Result
	}
	var rows []row
	for _, x := range s.Results {
		for _, rounds := range lo.PartitionBy(x.Attempts(), func(run *result.Run) string { return run.Prompt }) {
			shown := rounds[0]
			if kept := lo.Filter(rounds, func(run *result.Run, _ int) bool { return run.Dropped == "" }); len(kept) > 0 {
				slices.SortFunc(kept, func(a, b *result.Run) int { return cmp.Compare(a.DurationMs, b.DurationMs) })
				shown = kept[len(kept)/2]
			}
			rows = append(rows, row{shown, x})
		}
	}
	requests := lo.PartitionBy(rows, func(x row) string { return x.Prompt })
	if len(requests) > mostRequestsShown {
		s.Note("The table shows the first %d of %d requests; --json and a .csv export have them all.", mostRequestsShown, len(requests))
	}
	count := func(n *int) string { return report.Optional(n, strconv.Itoa) }
	s.Add(report.TableOf("Request by request", slices.Concat(requests[:min(len(requests), mostRequestsShown)]...),
		report.Left("Request", func(x row) string { return x.Prompt }),
		report.Left("Client", func(x row) string { return x.RecordedClient }),
		report.Left(s.LabelTitle(), func(x row) string { return s.Label(x.of) }),
		report.Right("In", func(x row) string { return count(x.PromptTokens) }),
		report.Right("Cached", func(x row) string { return count(x.CachedTokens) }),
		report.Right("Out", func(x row) string { return count(x.CompletionTokens) }),
		report.Right("TTFT", func(x row) string { return sheet.Millis(x.TTFTClientMs) }),
		report.Right("tok/s", func(x row) string { return sheet.Speed(x.of, x.TokPerSec) }),
		report.Right("Time", func(x row) string { return report.Millis(x.DurationMs) }),
		report.Left("Problem", func(x row) string { return x.Dropped }),
	))
}
