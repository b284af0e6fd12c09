package wording

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"asiai-proxy/bench/result"
)

// csvColumns are JSON names: a run's, or else its result's.
const csvColumns = `benchmark workload time engine engine_version runner model model_format model_quantization
	context_size concurrency rate prompt run outcome dropped error finish_reason prompt_tokens cached_tokens completion_tokens tokens_source
	tok_per_sec decode_tok_per_sec prefill_tok_per_sec ttft_client_ms ttft_ms ttft_source duration_ms itl_p50_ms itl_p99_ms itl_max_ms
	power_watts power_source energy_joules joules_per_token tok_per_sec_per_watt vram_bytes vram_source resident_bytes
	thermal_level thermal_speed_limit memory_pressure power_mode hw_chip os_version metrics_version simulated forced
	label recorded_client draft_tokens accepted_draft_tokens disturbed recalled set_aside
	energy_rails system_watts gpu_clock_mhz swap_in_bytes swap_out_bytes`

// WriteCSV writes a row for each run, those dropped or set aside too. What is unknown is empty.
func WriteCSV(w io.Writer, r *result.Report) error {
	out, columns := csv.NewWriter(w), strings.Fields(csvColumns)
	if slices.ContainsFunc(r.AllResults(), func(x *result.Result) bool { return x.Variant != "" }) {
		columns = append(columns, "variant")
	}
	_ = out.Write(columns) // Error reports any failure
	for _, x := range r.AllResults() {
		for _, run := range x.All() {
			fields := map[string]any{"workload": string(r.Kind()), "forced": x.Forced, "label": r.Label, "energy_rails": string(run.EnergyRails())}
			if r.ID > 0 {
				fields["benchmark"] = float64(r.ID)
			}
			// The subject comes last: its concurrency is the one asked for, the run's the one seen.
			for _, part := range []any{run, x.Subject} {
				encoded, err := json.Marshal(part)
				if err = cmp.Or(err, json.Unmarshal(encoded, &fields)); err != nil {
					return err
				}
			}
			row := make([]string, len(columns))
			for i, column := range columns {
				row[i] = csvCell(fields[column])
			}
			_ = out.Write(row)
		}
	}
	out.Flush()
	return out.Error()
}

func csvCell(value any) string {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	case string:
		if strings.IndexAny(strings.TrimLeft(v, " "), "=+-@\t\r") == 0 { // a spreadsheet would run it as a formula
			return "'" + v
		}
		return v
	}
	return ""
}
