package sheet

import (
	"math"
	"strconv"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/report"
)

// Number words a figure that may be unknown.
func Number(value *float64) string { return report.Optional(value, report.Number) }

// Millis words a time that may be unknown.
func Millis(value *float64) string { return report.Optional(value, report.Millis) }

// Speed marks a rate that rests on estimated counts.
func Speed(x *result.Result, rate *float64) string { return report.About(Number(rate), x.TokensSource) }

// Range words the ends of an interval.
func Range(i result.Interval) string {
	return report.SignedPercent(i.Low) + " to " + report.SignedPercent(i.High)
}

// Interval words how sure an interval is, and its ends.
func Interval(i result.Interval, ends func(result.Interval) string) string {
	return strconv.FormatFloat(min(math.Round(1e4*i.Confidence), 9999)/100, 'f', -1, 64) + "% interval " + ends(i)
}

// The fields that several workloads show.
var (
	TokPerSec    = report.Right("tok/s", func(x *result.Result) string { return Speed(x, x.MedianTokPerSec) })
	Drafts       = report.Right("Drafts accepted", func(x *result.Result) string { return report.Optional(x.DraftAcceptance, report.Share) })
	TTFT         = report.Right("TTFT", func(x *result.Result) string { return Millis(x.MedianTTFTClientMs) })
	Prefill      = report.Right("Prefill tok/s", func(x *result.Result) string { return Number(x.MedianPrefillTokPerSec) })
	CV           = report.Right("CV", func(x *result.Result) string { return report.Optional(x.CVPercent, report.Percent) })
	PromptTokens = report.Right("Prompt tokens", func(x *result.Result) string {
		return report.Optional(x.MedianPromptTokens, func(n float64) string { return strconv.Itoa(int(math.Round(n))) })
	})
)
