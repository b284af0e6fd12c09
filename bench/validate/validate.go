// Package validate checks the measuring itself.
package validate

import (
	"context"
	"time"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stack"
	"asiai-proxy/probes"
)

const validationTokens = 200

// A Validation is what one check found.
type Validation struct {
	MetricsVersion int           `json:"metrics_version"`
	Host           probes.Host   `json:"host"`
	Simulated      bool          `json:"simulated,omitempty"`
	Results        []*CrossCheck `json:"results"`
	Accuracy       []Accuracy    `json:"accuracy,omitempty"` // with the reference engine
	Warnings       warning.List  `json:"warnings"`
}

// A CrossCheck measures one contender in three ways.
type CrossCheck struct {
	result.Contender
	Methods []*Method `json:"methods"`
	// What the proxied stream differs by from the direct one.
	ProxyRatePercent  *float64         `json:"proxy_rate_difference_percent,omitempty"`
	ProxyNoisePercent *float64         `json:"proxy_rate_noise_percent,omitempty"`
	ProxyInterval     *result.Interval `json:"proxy_rate_interval_percent,omitempty"`
	ProxyTTFTMs       *float64         `json:"proxy_ttft_difference_ms,omitempty"`
	WithinNoise       *bool            `json:"within_noise,omitempty"` // the interval holds zero
	Rounds            int              `json:"rounds"`                 // that count

	gap result.Gap
}

// A Method is one way of measuring. Every rate is tokens after the first over the time they took.
// The differences are from the first method that has the figure.
type Method struct {
	Method                string    `json:"method"` // engine, direct or proxied
	Rates                 []float64 `json:"decode_tok_per_sec"`
	TTFTs                 []float64 `json:"ttft_ms"` // for the engine, its prompt time
	MedianRate            *float64  `json:"median_decode_tok_per_sec,omitempty"`
	MedianTTFTMs          *float64  `json:"median_ttft_ms,omitempty"`
	RateDifferencePercent *float64  `json:"rate_difference_percent,omitempty"`
	TTFTDifferenceMs      *float64  `json:"ttft_difference_ms,omitempty"`
}

// Run makes the cross-check on a stack that is open but not started. Nothing is stored.
func Run(ctx context.Context, parts *stack.Stack, o plan.Options, hooks session.Hooks) (*Validation, error) {
	v := &Validation{MetricsVersion: record.MetricsVersion, Host: parts.Sampler.Host(), Simulated: parts.Demo, Results: []*CrossCheck{}, Warnings: warning.List{}}
	s, err := session.Open(ctx, parts, o, hooks, "", &v.Warnings)
	if err != nil {
		return nil, err
	}
	ctx, span := parts.Telemetry.StartBench(ctx, "validate")
	defer span.End()
	examine := func(c *session.Contender) {
		t := turn{s, c}
		check, err := t.crossCheck(ctx)
		if check != nil {
			v.Results = append(v.Results, check)
		}
		if err == nil && parts.Reference != nil && v.Accuracy == nil {
			v.Accuracy, err = t.checkAccuracy(ctx)
		}
		if err != nil && ctx.Err() == nil {
			v.Warnings.Add(warning.EngineFailed.Because(warning.CauseOf(err)).With(c, err))
		}
	}
	s.Tell(event.Planned{Work: float64(len(s.Contenders) * o.Runs), Pauses: time.Duration(len(s.Contenders)-1) * o.Cooldown})
	s.LeavingAsFound(ctx, func() { s.Round(ctx, 1, s.Contenders, examine) }) // it is the methods that take turns
	if ctx.Err() != nil {
		v.Warnings.Add(warning.Interrupted.With("validation"))
	}
	return v, nil
}

// A turn is one contender's.
type turn struct {
	*session.Session
	c *session.Contender
}
