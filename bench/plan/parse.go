package plan

import (
	"math"
	"strconv"
	"strings"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/record"
)

// ParseContextSizes reads sizes such as 4096, 4k and 32K.
func ParseContextSizes(texts []string) (sizes []int, err error) {
	for _, given := range texts {
		digits, inKilo := strings.CutSuffix(strings.ToLower(strings.TrimSpace(given)), "k")
		size, err := strconv.ParseFloat(digits, 64)
		if inKilo {
			size *= result.Kilo
		}
		if err != nil || size < minContext || size > MaxContext || size != math.Trunc(size) {
			return nil, BadChoicef("--context-size %q: give tokens from 1k to 128k, such as 4k or 1k,8k,32k", given)
		}
		sizes = append(sizes, int(size))
	}
	return sizes, nil
}

// ParseSLO reads terms such as ttft=2s and tps=20.
func ParseSLO(terms []string) (slo result.SLO, err error) {
	for _, term := range terms {
		key, value, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(term, " ", "")), "=")
		wait, _ := time.ParseDuration(value) // what does not parse is 0, and refused
		speed, _ := strconv.ParseFloat(value, 64)
		switch {
		case key == "ttft" && wait >= time.Microsecond:
			slo.TTFTMs = record.Millis(wait)
		case key == "tps" && speed > 0 && !math.IsInf(speed, 0):
			slo.TokPerSec = speed
		default:
			return slo, BadChoicef("--slo %q: give ttft=TIME, tps=SPEED or both, such as ttft=2s,tps=20", term)
		}
	}
	return slo, nil
}
