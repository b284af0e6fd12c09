package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/summary"
)

type requestDetail struct {
	*record.Record
	Name, When, JSON string
	Notes            []string
	Timeline         timeline
	Sheets           []factSheet
}

type timeline struct {
	Phases     []phaseRow
	Ticks      []chart.Mark
	FirstToken chart.Percent // 0 if there was none
}

type phaseRow struct {
	span
	Length, Origin string
}

// A factSheet lists the figures of one kind that are known.
type factSheet struct {
	Title string
	Facts []fact
}

type fact struct{ Label, Value, Origin string }

func (s *factSheet) add(label, value, origin string) {
	if value != absent && value != "" {
		s.Facts = append(s.Facts, fact{label, value, origin})
	}
}

// Where a figure came from, in the page's words.
const (
	byEngine   = "engine"
	byProxy    = "proxy"
	byEstimate = "estimate"
	bySensor   = "sensor"
	derived    = "derived"
)

func origin(source record.Source) string {
	return map[record.Source]string{
		record.FromEngine: byEngine, record.FromServer: byEngine, record.FromClient: byProxy, record.FromEstimate: byEstimate,
	}[source]
}

// resting returns the origin of a figure that also rests on the token counts.
func resting(r *record.Record, otherwise string) string {
	if r.TokensSource == record.FromEstimate {
		return byEstimate
	}
	return otherwise
}

func explain(caveat record.Caveat) string {
	return cmp.Or(map[record.Caveat]string{
		record.Batched:        "Several tokens came at once at the start, so TTFT includes making them. The rates allow for that.",
		record.Burst:          "The engine held its output back and sent it at once, so the proxy's clock could not time the tokens.",
		record.SlowClient:     "The proxy had to wait for the client to read, so its clock could not time the tokens.",
		record.SeveralChoices: "Several choices were generated side by side, so there is no one speed.",
		record.ClockJump:      "The machine slept, or its clock was set, during the request.",
		record.Unreadable:     "The reply could not be read for measuring. It was relayed unchanged.",
	}[caveat], string(caveat))
}

func (s *site) request(request *http.Request) (view, error) {
	r, err := s.Store.Request(request.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	var encoded strings.Builder
	err = report.WriteJSON(&encoded, r)
	d := requestDetail{
		Record: r, Name: cmp.Or(r.Model, summary.Unnamed), When: r.Time.In(s.now().Location()).Format("Mon Jan 2 2006, 15:04:05"),
		JSON: encoded.String(), Timeline: timelineOf(r),
		Sheets: slices.DeleteFunc([]factSheet{timeSheet(r), tokenSheet(r), machineSheet(r), aboutSheet(r)}, func(s factSheet) bool { return s.Facts == nil }),
	}
	for _, caveat := range r.Caveats {
		d.Notes = append(d.Notes, explain(caveat))
	}
	return view{Template: "request", Title: d.Name + ", " + d.When, Tab: "requests", Data: d}, err
}

func timelineOf(r *record.Record) (t timeline) {
	for _, tick := range chart.Linear(r.DurationMs, false).Ticks {
		if tick <= r.DurationMs {
			t.Ticks = append(t.Ticks, chart.Mark{At: part(tick, r.DurationMs), Label: roundMillis(tick)})
		}
	}
	for _, s := range spans(r, r.DurationMs) {
		t.Phases = append(t.Phases, phaseRow{s, report.Millis(s.EndMs - s.StartMs), origin(s.Source)})
	}
	t.FirstToken = part(record.Or(r.TTFTClientMs, 0), r.DurationMs)
	return t
}

func timeSheet(r *record.Record) factSheet {
	s, millis := factSheet{Title: "Time"}, optional(report.Millis)
	s.add("First byte", millis(r.FirstByteMs), byProxy)
	s.add("First token", millis(r.TTFTClientMs), byProxy)
	if record.Or(r.FirstAnswerMs, 0) != record.Or(r.TTFTClientMs, 0) {
		s.add("First token after reasoning", millis(r.FirstAnswerMs), byProxy)
	}
	s.add("Whole request", report.Millis(r.DurationMs), byProxy)
	s.add("Model load", millis(r.LoadMs), byEngine)
	s.add("Prefill", millis(r.PrefillMs), byEngine)
	s.add("Decode", millis(r.DecodeMs), byEngine)
	s.add("Median chunk gap", millis(r.ITLP50Ms), byProxy)
	s.add("99th percentile gap", millis(r.ITLP99Ms), byProxy)
	s.add("Longest gap", millis(r.ITLMaxMs), byProxy)
	return s
}

func tokenSheet(r *record.Record) factSheet {
	s, source := factSheet{Title: "Tokens and speed"}, origin(r.TokensSource)
	s.add("Decode speed", counted(r, r.DecodeTokPerSec, tokPerSec), resting(r, origin(r.DecodeSource)))
	if share := r.DraftAcceptance(); share != nil {
		s.add("Draft tokens accepted", fmt.Sprintf("%s (%s of %s)", report.Share(*share), count(*r.AcceptedDraftTokens), count(*r.DraftTokens)), origin(record.FromEngine))
	}
	s.add("Prefill speed", counted(r, r.PrefillTokPerSec, tokPerSec), resting(r, origin(r.PrefillSource)))
	s.add("Prompt tokens", counted(r, r.PromptTokens, count), source)
	s.add("of them cached", counted(r, r.CachedTokens, count), source)
	s.add("Completion tokens", counted(r, r.CompletionTokens, count), source)
	s.add("of them reasoning", counted(r, r.ReasoningTokens, count), source)
	if r.Concurrency > 0 {
		s.add("Most requests at once", count(r.Concurrency), byProxy)
	}
	return s
}

func machineSheet(r *record.Record) factSheet {
	s, energy := factSheet{Title: "Machine"}, optional(summary.Energy)
	for _, rail := range record.RailNames(r.WattsByRail) {
		s.add(strings.ToUpper(rail)+" power, mean", watts(r.WattsByRail[rail]), bySensor)
	}
	s.add("Whole machine's power, mean", optional(watts)(r.SystemWatts), bySensor)
	s.add(report.Covering("Energy", r.EnergyRails())+", this request's share", energy(r.EnergyJoules), derived)
	s.add("in the prefill", energy(r.PrefillJoules), derived)
	s.add("in the decode", energy(r.DecodeJoules), derived)
	s.add("above idle", energy(r.AboveIdleJoules), derived)
	s.add(report.Covering("Energy a token", r.EnergyRails()), counted(r, r.JoulesPerToken, summary.Energy), resting(r, derived))
	s.add("tok/s a GPU watt", counted(r, r.TokPerSecPerWatt, report.Number), resting(r, derived))
	s.add("GPU clock, mean while busy", optional(report.Clock)(r.GPUClockMHz), bySensor)
	s.add("Heat", r.ThermalLevel, bySensor)
	s.add("Speed limit", optional(func(limit int) string { return fmt.Sprint(limit, "%") })(r.ThermalSpeedLimit), derived)
	s.add("Memory pressure", r.MemoryPressure, bySensor)
	s.add("Swapped in, by the whole machine", optional(report.Bytes)(r.SwapInBytes), bySensor)
	s.add("Swapped out, by the whole machine", optional(report.Bytes)(r.SwapOutBytes), bySensor)
	s.add("Power mode", r.PowerMode, bySensor)
	s.add("Power supply", r.Setup().Supply(), bySensor)
	s.add("VRAM", optional(report.Bytes)(r.VRAMBytes), origin(r.VRAMSource))
	s.add("Engine's resident memory", optional(report.Bytes)(r.ResidentBytes), bySensor)
	return s
}

func aboutSheet(r *record.Record) factSheet {
	s := factSheet{Title: "About"}
	words := func(parts ...string) string { return strings.Join(strings.Fields(strings.Join(parts, " ")), " ") }
	s.add("Client", r.Client, "")
	form := "(whole reply)"
	if r.Stream {
		form = "(streamed)"
	}
	s.add("API", words(r.API, form), "")
	s.add("Engine", words(cmp.Or(r.EngineKind, r.Engine), r.EngineVersion), "")
	s.add("Runner", r.Runner, "")
	s.add("Model format", words(r.ModelFormat, r.ModelQuantization), "")
	if r.Status != 0 {
		s.add("HTTP status", strconv.Itoa(r.Status), "")
	}
	s.add("Finish reason", r.FinishReason, "")
	s.add("Chip", r.HWChip, "")
	s.add("System", r.OSVersion, "")
	s.add("Power sensors", r.PowerSource, "")
	s.add("Trace", r.TraceID, "")
	s.add("Id", r.ID, "")
	return s
}
