// Package validate checks the measuring itself.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/stats"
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
	ProxyRatePercent  *float64 `json:"proxy_rate_difference_percent,omitempty"`
	ProxyNoisePercent *float64 `json:"proxy_rate_noise_percent,omitempty"`
	ProxyTTFTMs       *float64 `json:"proxy_ttft_difference_ms,omitempty"`
	WithinNoise       *bool    `json:"within_noise,omitempty"`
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

	measure func(context.Context, dialect.Message) (rate, ttftMs *float64, err error)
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
	s.LeavingAsFound(ctx, func() { s.InTurn(ctx, float64(o.Runs), examine) })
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

func (t turn) crossCheck(ctx context.Context) (*CrossCheck, error) {
	if _, err := t.WarmUp(ctx, t.c, 0); err != nil {
		return nil, err
	}
	methods := []*Method{
		{Method: "engine", measure: t.byEngine}, {Method: "direct", measure: t.directly}, {Method: "proxied", measure: t.throughProxy},
	}
	t.Tell(event.Resumed{})
	var failure error
	// The order turns with each run, so that no method always finds the machine warmer.
	for run := 0; run < t.Runs && ctx.Err() == nil && warning.CauseOf(failure) != warning.Silence; run++ {
		t.Tell(event.Running{Subject: result.Subject{Contender: t.c.Contender}, Run: run + 1, Of: t.Runs})
		for i := range methods {
			m := methods[(run+i)%len(methods)]
			rate, ttft, err := m.measure(ctx, dialect.User(workload.Fresh()+plan.StandardPrompts()[0].Text))
			if err != nil {
				failure = fmt.Errorf("the %s method failed: %w", m.Method, err)
			} else if rate != nil {
				m.Rates = append(m.Rates, *rate)
				if ttft != nil {
					m.TTFTs = append(m.TTFTs, *ttft)
				}
			}
		}
		t.Tell(event.Worked(1))
	}
	check := &CrossCheck{Contender: t.c.Contender, Methods: lo.Filter(methods, func(m *Method, _ int) bool { return len(m.Rates) > 0 })}
	if len(check.Methods) == 0 {
		return nil, errors.Join(failure, errors.New("no reply had a rate"))
	}
	if len(methods[0].Rates) == 0 && failure == nil {
		t.Warnings.Add(warning.NoEngineTimings.With(t.c.Engine))
	}
	check.summarize(methods[1], methods[2])
	return check, failure
}

func (c *CrossCheck) summarize(direct, proxied *Method) {
	var rate, ttft *float64
	for _, m := range c.Methods {
		m.MedianRate, m.MedianTTFTMs = result.Median(m.Rates), result.Median(m.TTFTs)
		m.RateDifferencePercent, m.TTFTDifferenceMs = result.PercentAbove(m.MedianRate, rate), above(m.MedianTTFTMs, ttft)
		rate, ttft = cmp.Or(rate, m.MedianRate), cmp.Or(ttft, m.MedianTTFTMs)
	}
	c.ProxyRatePercent, c.ProxyTTFTMs = result.PercentAbove(proxied.MedianRate, direct.MedianRate), above(proxied.MedianTTFTMs, direct.MedianTTFTMs)
	d := stats.Compare(stats.Groups{"": proxied.Rates}, stats.Groups{"": direct.Rates})
	c.ProxyNoisePercent = d.NoisePercent(result.Chance)
	if c.ProxyNoisePercent != nil {
		c.WithinNoise = new(d.Chance() >= result.Chance)
	}
}

func above(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}
