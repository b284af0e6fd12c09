package validate

import (
	"fmt"
	"strconv"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/sheet"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/report"
)

// Document words the validation.
func (v *Validation) Document() report.Document {
	d := report.Document{Title: "Validation", Warnings: wording.Notices(v.Warnings)}
	if v.Simulated {
		d.Title += " (simulated)"
	}
	type row struct {
		result.Contender
		*Method
	}
	var rows []row
	for _, check := range v.Results {
		for _, m := range check.Methods {
			rows = append(rows, row{check.Contender, m})
		}
		if check.ProxyRatePercent != nil {
			d.Verdicts = append(d.Verdicts, fmt.Sprintf("%s: through the proxy, speed is %s (%s) and TTFT %s.",
				check.Contender, report.SignedPercent(*check.ProxyRatePercent), check.againstNoise(), report.Optional(check.ProxyTTFTMs, signedMillis)))
		}
	}
	ways := map[string]string{byEngine: "engine's own timings", direct: "direct stream", proxied: "proxied stream"}
	d.Tables = append(d.Tables, report.TableOf("", rows,
		report.Left("Engine", func(x row) string { return x.String() }),
		report.Left("Measured by", func(x row) string { return ways[x.Method.Method] }),
		report.Right("tok/s", func(x row) string { return sheet.Number(x.MedianRate) }),
		report.Right("Difference", func(x row) string { return report.Optional(x.RateDifferencePercent, report.SignedPercent) }),
		report.Right("TTFT", func(x row) string { return sheet.Millis(x.MedianTTFTMs) }),
		report.Right("Difference", func(x row) string { return report.Optional(x.TTFTDifferenceMs, signedMillis) }),
	), accuracyTable(v.Accuracy))
	d.Notes = []string{"Medians on cold prompts; differences are from the first row. An engine's own TTFT is its prompt time alone, without queueing, tokenizing or HTTP."}
	return d
}

func (c *CrossCheck) againstNoise() string {
	if c.ProxyInterval == nil {
		return "too few runs to tell that from noise"
	}
	verdict := "cannot tell yet whether that matters"
	if c.gap.IsTie() {
		verdict = fmt.Sprintf("the same within ±%.0f%%", result.Matters)
	} else if c.gap.IsClear() {
		verdict = "a real difference"
	}
	return fmt.Sprintf("%s, %s: %s", sheet.Interval(*c.ProxyInterval, sheet.Range), report.Count(c.Rounds, "round"), verdict)
}

func signedMillis(ms float64) string {
	if ms < 0 {
		return "-" + report.Millis(-ms)
	}
	return "+" + report.Millis(ms)
}

func accuracyTable(rows []Accuracy) report.Table {
	return report.TableOf("Median error against the true timings, over 256 tokens", rows,
		report.Right("Streams", func(a Accuracy) string { return strconv.Itoa(a.Streams) }),
		report.Right("TTFT error", func(a Accuracy) string { return sheet.Millis(a.TTFTErrorMs) }),
		report.Right("Limit", func(a Accuracy) string { return fmt.Sprintf("%v ms", a.TTFTLimitMs) }),
		report.Right("Rate error", func(a Accuracy) string {
			return report.Optional(a.DecodeRateErrorPercent, func(percent float64) string { return report.Number(percent) + "%" })
		}),
		report.Right("Limit", func(a Accuracy) string { return fmt.Sprintf("%v%%", a.DecodeRateLimitPercent) }),
		report.Left("Within limits", func(a Accuracy) string {
			if a.WithinLimits {
				return "yes"
			}
			return "no"
		}),
	)
}
