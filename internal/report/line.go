package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"asiai-proxy/internal/record"
)

// Line describes a request in one line, and each finding in one more. "~" marks an estimate.
func (t Terminal) Line(r *record.Record, timeLayout string) string {
	parts := make([]string, 0, 12)
	add := func(known bool, part string) {
		if known {
			parts = append(parts, part)
		}
	}
	add(r.Engine != "", r.Engine)
	add(r.Model != "", r.Model)
	add(r.TTFTClientMs != nil, "TTFT "+t.Paint(Bold, Optional(r.TTFTClientMs, Millis)))
	add(r.DecodeTokPerSec != nil, t.Paint(Bold, About(Optional(r.DecodeTokPerSec, Number), r.TokensSource))+" tok/s")
	if share := r.DraftAcceptance(); share != nil {
		add(true, "("+Share(*share)+" of draft accepted)")
	}
	if cached := record.Or(r.CachedTokens, 0); cached > 0 {
		add(true, Optional(r.PromptTokens, strconv.Itoa)+" in ("+strconv.Itoa(cached)+" cached)")
	} else {
		add(r.PromptTokens != nil, Optional(r.PromptTokens, strconv.Itoa)+" in")
	}
	add(r.CompletionTokens != nil, About(Optional(r.CompletionTokens, strconv.Itoa), r.TokensSource)+" out")
	add(true, Millis(r.DurationMs))
	add(r.PowerWatts != nil, Optional(r.PowerWatts, Number)+" W GPU")
	add(r.EnergyJoules != nil, Optional(r.EnergyJoules, Number)+" J "+Rails(r.EnergyRails()))
	add(r.Client != "", t.Paint(Faint, r.Client))
	for _, caveat := range r.Caveats {
		add(true, t.Paint(Faint, "("+string(caveat)+")"))
	}
	if r.Outcome != record.OK {
		style := Red
		if r.Outcome == record.Cancelled {
			style = Yellow
		}
		add(true, t.Paint(style, string(r.Outcome))+": "+cmp.Or(r.Error, Absent))
	}
	line := t.Wrap(t.Paint(Faint, r.Time.Local().Format(timeLayout))+"  ", strings.Join(parts, "  "))
	for _, finding := range r.Findings {
		line += t.Wrap("    ", t.Paint(Yellow, finding.Code)+": "+finding.Message)
	}
	return line
}

// WriteLines writes the records for a person, in one write.
func (t Terminal) WriteLines(records []*record.Record) error {
	var out bytes.Buffer
	for _, r := range records {
		out.WriteString(t.Line(r, "15:04:05"))
	}
	_, err := out.WriteTo(t)
	return err
}

// WriteJSONLines writes each record as one line of JSON, in one write.
func WriteJSONLines(w io.Writer, records []*record.Record) error {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	for _, r := range records {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteJSON writes one value, indented.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
