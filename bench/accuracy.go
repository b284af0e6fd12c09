package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"asiai-proxy/internal/report"
	"asiai-proxy/internal/simengine"
)

const (
	accuracyTokens   = 256
	accuracyInterval = 10 * time.Millisecond
	accuracyTTFT     = 50 * time.Millisecond
	// Streams start one by one, as clients do. All have begun long before the first ends.
	accuracyStagger = 2510 * time.Microsecond
)

// Accuracy sets the proxy's records against what the reference engine really did in the same requests.
type Accuracy struct {
	Streams  int `json:"streams"`
	Requests int `json:"requests"`
	Tokens   int `json:"tokens"` // in each reply
	// Unmeasured counts the requests whose record gave no rate, as on a machine so busy that tokens came in bursts.
	Unmeasured             int      `json:"unmeasured"`
	TTFTErrorMs            *float64 `json:"median_ttft_error_ms,omitempty"`
	DecodeRateErrorPercent *float64 `json:"median_decode_rate_error_percent,omitempty"`
	TTFTLimitMs            float64  `json:"ttft_limit_ms"`
	DecodeRateLimitPercent float64  `json:"decode_rate_limit_percent"`
	WithinLimits           bool     `json:"within_limits"`
}

func (s *session) checkAccuracy(ctx context.Context, c *contender) (checked []Accuracy, err error) {
	for _, a := range []Accuracy{
		{Streams: 1, Requests: s.Runs, TTFTLimitMs: 0.25, DecodeRateLimitPercent: 0.01},
		{Streams: 200, Requests: 200, TTFTLimitMs: 2, DecodeRateLimitPercent: 1},
	} {
		s.progress.show("Checking against the true timings with " + report.Count(a.Streams, "stream"))
		var (
			mu                     sync.Mutex
			ttftErrors, rateErrors []float64
		)
		due := func(i int) time.Duration { return time.Duration(i) * accuracyStagger }
		err := dispatch(ctx, a.Requests, a.Streams, due, func(ctx context.Context, _ int) error {
			ttftError, rateError, err := s.errorsOfOne(ctx, c)
			mu.Lock()
			defer mu.Unlock()
			if ttftError != nil {
				ttftErrors, rateErrors = append(ttftErrors, *ttftError), append(rateErrors, *rateError)
			}
			return err
		})
		if err != nil {
			return checked, err
		}
		a.Tokens, a.TTFTErrorMs, a.DecodeRateErrorPercent = accuracyTokens, median(ttftErrors), median(rateErrors)
		a.Unmeasured = a.Requests - len(rateErrors)
		a.WithinLimits = a.Unmeasured == 0 && *a.TTFTErrorMs <= a.TTFTLimitMs && *a.DecodeRateErrorPercent <= a.DecodeRateLimitPercent
		if !a.WithinLimits {
			s.warn("inaccurate", "With %s an error is beyond its limit, or a reply got no rate. Other work on the machine delays the clock's readings; close it and run again.",
				report.Count(a.Streams, "stream"))
		}
		checked = append(checked, a)
	}
	return checked, nil
}

// errorsOfOne returns how far one record lies from the truth, whichever way. Both are nil if it has no rate.
func (s *session) errorsOfOne(ctx context.Context, c *contender) (ttftMs, ratePercent *float64, err error) {
	what, script := openAICall(c.Model, accuracyTokens, user(fresh())), simengine.Script{ID: rand.Text(), TTFT: new(accuracyTTFT), Interval: new(accuracyInterval)}
	what.header = http.Header{}
	script.Attach(what.header)
	rec, err := s.ask(ctx, c, what)
	if err != nil {
		return nil, nil, err
	}
	truth := s.stack.Reference.Truth(script.ID)
	if rec.TTFTClientMs == nil || rec.DecodeTokPerSec == nil {
		return nil, nil, nil
	}
	trueTTFT := truth.FirstToken.Sub(truth.Received).Seconds() * 1e3
	trueRate := float64(truth.Tokens-1) / truth.LastToken.Sub(truth.FirstToken).Seconds()
	return new(math.Abs(*rec.TTFTClientMs - trueTTFT)), new(100 * math.Abs(*rec.DecodeTokPerSec/trueRate-1)), nil
}

func accuracyTable(rows []Accuracy) Table {
	return tableOf("Median error against the true timings, over 256 tokens", rows,
		right("Streams", func(a Accuracy) string { return strconv.Itoa(a.Streams) }),
		right("TTFT error", func(a Accuracy) string { return millis(a.TTFTErrorMs) }),
		right("Limit", func(a Accuracy) string { return fmt.Sprintf("%v ms", a.TTFTLimitMs) }),
		right("Rate error", func(a Accuracy) string {
			return report.Optional(a.DecodeRateErrorPercent, func(percent float64) string { return report.Number(percent) + "%" })
		}),
		right("Limit", func(a Accuracy) string { return fmt.Sprintf("%v%%", a.DecodeRateLimitPercent) }),
		left("Within limits", func(a Accuracy) string { return map[bool]string{false: "no", true: "yes"}[a.WithinLimits] }),
	)
}
