package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
)

// Unnamed stands for a client or a model that gave no name.
const Unnamed = "(unnamed)"

// Energy gives joules, or watt-hours once there is one.
func Energy(joules float64) string {
	switch wattHours := joules / 3600; {
	case wattHours < 1:
		return report.Number(joules) + " J"
	case wattHours < 999.5:
		return report.Number(wattHours) + " Wh"
	}
	return report.Number(joules/joulesPerKWh) + " kWh"
}

// Lost gives a time that may be anything from milliseconds to days.
func Lost(seconds float64) string {
	switch {
	case seconds < 120:
		return report.Millis(seconds * 1e3)
	case seconds < 7200:
		return report.Number(seconds/60) + " min"
	}
	return report.Number(seconds/3600) + " h"
}

// cost keeps two significant digits, since a day's energy is often worth less than a cent.
func cost(amount float64) string {
	decimals := 2
	if amount > 0 {
		decimals = max(decimals, 1-int(math.Floor(math.Log10(amount))))
	}
	return strconv.FormatFloat(amount, 'f', decimals, 64)
}

// Notes says what the figures of a usage leave out.
func Notes(total store.Figures, simulatedLeftOut int64) (notes []string) {
	if total.Estimated > 0 {
		notes = append(notes, "Tokens and speeds leave out "+report.Count(total.Estimated, "request")+" for which the engine gave no count.")
	}
	if total.Metered > 0 && total.Metered < total.Requests {
		notes = append(notes, fmt.Sprintf("Energy was measured for %s of %s requests.", humanize.Comma(total.Metered), humanize.Comma(total.Requests)))
	}
	if len(total.EnergyByRails) > 1 {
		notes = append(notes, "Energy over different rails is shown apart, since it neither compares nor adds up.")
	}
	if total.EnergyOver("").Metered > 0 {
		notes = append(notes, "Energy with rails unknown was added up by an earlier version, and may mix different ones.")
	}
	if simulatedLeftOut > 0 {
		notes = append(notes, "All figures leave out "+report.Count(simulatedLeftOut, "simulated request")+".")
	}
	return notes
}

// Text words the summary for a person.
func (s Summary) Text(t report.Terminal) string {
	noun := "request"
	if s.Simulated {
		noun = "simulated request"
	}
	text := t.Wrap("", t.Paint(report.Bold, report.Count(s.Total.Requests, noun))+" since "+s.Since.Local().Format(report.Minutes))
	if s.Total.Requests == 0 {
		return text
	}
	clients := s.ByClient
	if len(clients) > 1 {
		total := s.Total
		total.Client = t.Paint(report.Bold, "Total")
		clients = append(slices.Clone(clients), total)
	}
	text += "\n" + s.table(t, "Client", clients) + "\n" + s.table(t, "Model", s.ByModel) + "\n" + s.causes(t)
	notes := Notes(s.Total.Figures, s.LeftOut)
	if s.Total.Metered == 0 {
		notes = append(notes, "No energy was measured; `asiai-proxy doctor` says why.")
	} else if s.PricePerKWh == nil {
		notes = append(notes, "Give --price, the price of a kWh, to see what the energy cost.")
	}
	for i, note := range notes {
		if i == 0 {
			text += "\n"
		}
		text += t.Wrap("", note)
	}
	return text
}

func (s Summary) table(t report.Terminal, of string, rows []Row) string {
	fields := []report.Field[Row]{
		report.Left(of, func(r Row) string { return cmp.Or(r.Client, r.Model, Unnamed) }),
		report.Left("Engine", func(r Row) string { return r.Engine }),
		report.Right("Requests", func(r Row) string { return humanize.Comma(r.Requests) }),
		report.Right("Failed", func(r Row) string { return humanize.Comma(r.Failed) }),
		report.Right("Tokens in", func(r Row) string { return report.Optional(r.PromptTokens, humanize.Comma) }),
		report.Right("Cached", func(r Row) string { return report.Optional(r.CacheShare, report.Share) }),
		report.Right("Tokens out", func(r Row) string { return report.Optional(r.CompletionTokens, humanize.Comma) }),
		report.Right("Median TTFT", func(r Row) string { return report.Optional(r.MedianTTFTMs, report.Millis) }),
		report.Right("Median tok/s", func(r Row) string { return report.Optional(r.MedianTokPerSec, report.Number) }),
	}
	for _, over := range s.Total.EnergyByRails {
		joules := func(r Row) *float64 { return r.EnergyOver(over.Rails).Joules }
		fields = append(fields,
			report.Right(report.Covering("Energy", over.Rails), func(r Row) string { return report.Optional(joules(r), Energy) }),
			report.Right("Cost", func(r Row) string { return report.Optional(costOf(joules(r), s.PricePerKWh), cost) }))
	}
	return t.Table(report.TableOf("", rows, fields...))
}

func (s Summary) causes(t report.Terminal) string {
	if len(s.Causes) == 0 {
		return t.Wrap("", "No request had a finding.")
	}
	return t.Table(report.TableOf("", s.Causes,
		report.Left("Cause", func(c store.Cause) string { return t.Paint(report.Yellow, c.Code) }),
		report.Right("Time lost", func(c store.Cause) string { return report.Optional(c.LostSeconds, Lost) }),
		report.Right("Requests", func(c store.Cause) string { return humanize.Comma(c.Requests) }),
		report.Left("Worst request", func(c store.Cause) string { return c.WorstID }),
	))
}
