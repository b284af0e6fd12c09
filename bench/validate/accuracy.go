package validate

import (
	"context"
	"crypto/rand"
	"math"
	"net/http"
	"sync"
	"time"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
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

func (t turn) checkAccuracy(ctx context.Context) (checked []Accuracy, err error) {
	for _, a := range []Accuracy{
		{Streams: 1, Requests: t.Runs, TTFTLimitMs: 0.25, DecodeRateLimitPercent: 0.01},
		{Streams: 200, Requests: 200, TTFTLimitMs: 2, DecodeRateLimitPercent: 1},
	} {
		t.Tell(event.CheckingTruth{Streams: a.Streams})
		var (
			mu                     sync.Mutex
			ttftErrors, rateErrors []float64
		)
		due := func(i int) time.Duration { return time.Duration(i) * accuracyStagger }
		err := workload.Dispatch(ctx, a.Requests, a.Streams, due, func(ctx context.Context, _ int) error {
			ttftError, rateError, err := t.errorsOfOne(ctx)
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
		a.Tokens, a.TTFTErrorMs, a.DecodeRateErrorPercent = accuracyTokens, result.Median(ttftErrors), result.Median(rateErrors)
		a.Unmeasured = a.Requests - len(rateErrors)
		a.WithinLimits = a.Unmeasured == 0 && *a.TTFTErrorMs <= a.TTFTLimitMs && *a.DecodeRateErrorPercent <= a.DecodeRateLimitPercent
		if !a.WithinLimits {
			t.Warnings.Add(warning.Inaccurate.With(warning.Streams(a.Streams)))
		}
		checked = append(checked, a)
	}
	return checked, nil
}

// errorsOfOne returns how far one record lies from the truth, whichever way. Both are nil if it has no rate.
func (t turn) errorsOfOne(ctx context.Context) (ttftMs, ratePercent *float64, err error) {
	header, script := http.Header{}, simengine.Script{ID: rand.Text(), TTFT: new(accuracyTTFT), Interval: new(accuracyInterval)}
	script.Attach(header)
	rec, err := t.Ask(ctx, t.c, dialect.OpenAIChat(t.c.Model, accuracyTokens, dialect.User(workload.Fresh())), header)
	if err != nil {
		return nil, nil, err
	}
	truth := t.Stack.Reference.Truth(script.ID)
	if rec.TTFTClientMs == nil || rec.DecodeTokPerSec == nil {
		return nil, nil, nil
	}
	trueTTFT := truth.FirstToken.Sub(truth.Received).Seconds() * 1e3
	trueRate := float64(truth.Tokens-1) / truth.LastToken.Sub(truth.FirstToken).Seconds()
	return new(math.Abs(*rec.TTFTClientMs - trueTTFT)), new(100 * math.Abs(*rec.DecodeTokPerSec/trueRate-1)), nil
}
