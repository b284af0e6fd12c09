package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
	"asiai-proxy/internal/stats"
	"asiai-proxy/probes"
)

const validationTokens = 200

// A Validation checks the measuring itself.
type Validation struct {
	MetricsVersion int           `json:"metrics_version"`
	Host           probes.Host   `json:"host"`
	Simulated      bool          `json:"simulated,omitempty"`
	Results        []*CrossCheck `json:"results"`
	Accuracy       []Accuracy    `json:"accuracy,omitempty"` // with the reference engine
	Warnings       []Warning     `json:"warnings"`
}

// A CrossCheck measures one contender in three ways.
type CrossCheck struct {
	Contender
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

	measure func(context.Context, *contender, message) (rate, ttftMs *float64, err error)
}

// Validate runs the cross-check on a stack that is open but not started. Nothing is stored.
func Validate(ctx context.Context, s *stack.Stack, o Options) (*Validation, error) {
	notes := &Report{Warnings: []Warning{}}
	se, err := openSession(ctx, s, o, "", notes.warn)
	if err != nil {
		return nil, err
	}
	ctx, span := s.Telemetry.StartBench(ctx, "validate")
	defer span.End()
	v := &Validation{MetricsVersion: record.MetricsVersion, Host: s.Sampler.Host(), Simulated: s.Demo, Results: []*CrossCheck{}}
	se.progress.expect(float64(len(se.contenders)*o.Runs), time.Duration(len(se.contenders)-1)*o.Cooldown)
	examine := func(c *contender) {
		check, err := se.crossCheck(ctx, c)
		if check != nil {
			v.Results = append(v.Results, check)
		}
		if err == nil && s.Reference != nil && v.Accuracy == nil {
			v.Accuracy, err = se.checkAccuracy(ctx, c)
		}
		if err != nil && ctx.Err() == nil {
			se.warn("engine_failed", "%s could not be measured in full: %v. %s", c, err, advice(err.Error()))
		}
	}
	se.leavingAsFound(ctx, func() { se.inTurn(ctx, examine) })
	if ctx.Err() != nil {
		se.warn("interrupted", "The validation was interrupted; these are the runs that had finished. Run it again for the rest.")
	}
	v.Warnings = notes.Warnings
	return v, nil
}

func (s *session) crossCheck(ctx context.Context, c *contender) (*CrossCheck, error) {
	if _, err := s.warmUp(ctx, c, 0); err != nil {
		return nil, err
	}
	methods := []*Method{
		{Method: "engine", measure: s.byEngine}, {Method: "direct", measure: s.directly}, {Method: "proxied", measure: s.throughProxy},
	}
	s.progress.resume()
	var failure error
	// The order turns with each run, so that no method always finds the machine warmer.
	for run := 0; run < s.Runs && ctx.Err() == nil && !errors.Is(failure, errSilent); run++ {
		s.progress.show(fmt.Sprintf("%s: run %d of %d", c, run+1, s.Runs))
		for i := range methods {
			m := methods[(run+i)%len(methods)]
			rate, ttft, err := m.measure(ctx, c, user(fresh()+standardPrompts()[0].Text))
			if err != nil {
				failure = fmt.Errorf("the %s method failed: %w", m.Method, err)
			} else if rate != nil {
				if m.Rates = append(m.Rates, *rate); ttft != nil {
					m.TTFTs = append(m.TTFTs, *ttft)
				}
			}
		}
		s.progress.advance(1)
	}
	check := &CrossCheck{Contender: c.Contender, Methods: keep(methods, func(m *Method) bool { return len(m.Rates) > 0 })}
	if len(check.Methods) == 0 {
		return nil, errors.Join(failure, errors.New("no reply had a rate"))
	}
	if len(methods[0].Rates) == 0 && failure == nil {
		s.warn("no_engine_timings", "%s reports no timings of its own, so the direct stream is the reference.", c.Engine)
	}
	check.summarize(methods[1], methods[2])
	return check, failure
}

func (c *CrossCheck) summarize(direct, proxied *Method) {
	var rate, ttft *float64
	for _, m := range c.Methods {
		m.MedianRate, m.MedianTTFTMs = median(m.Rates), median(m.TTFTs)
		m.RateDifferencePercent, m.TTFTDifferenceMs = percentAbove(m.MedianRate, rate), above(m.MedianTTFTMs, ttft)
		if rate == nil {
			rate = m.MedianRate
		}
		if ttft == nil {
			ttft = m.MedianTTFTMs
		}
	}
	c.ProxyRatePercent, c.ProxyTTFTMs = percentAbove(proxied.MedianRate, direct.MedianRate), above(proxied.MedianTTFTMs, direct.MedianTTFTMs)
	d := stats.Compare(stats.Groups{"": proxied.Rates}, stats.Groups{"": direct.Rates})
	if c.ProxyNoisePercent = d.NoisePercent(chance); c.ProxyNoisePercent != nil {
		c.WithinNoise = new(d.Chance() >= chance)
	}
}

func above(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}

func percentAbove(a, b *float64) *float64 {
	if times := ratio(a, b); times != nil {
		return new(100 * (*times - 1))
	}
	return nil
}

// byEngine asks for a whole reply, so that only the engine's clock is involved.
func (s *session) byEngine(ctx context.Context, c *contender, prompt message) (rate, ttftMs *float64, err error) {
	what := c.chat(s.limit(validationTokens), 0, prompt)
	what.body["stream"] = false
	if delete(what.body, "stream_options"); c.kind == engine.LMStudio {
		what.path = "/api/v0/chat/completions" // which has its stats
	}
	rec, err := s.ask(ctx, c, what)
	return rec.DecodeTokPerSec, rec.PrefillMs, err
}

func (s *session) throughProxy(ctx context.Context, c *contender, prompt message) (rate, ttftMs *float64, err error) {
	rec, err := s.ask(ctx, c, openAICall(c.Model, s.limit(validationTokens), prompt))
	if !rec.Exact() {
		return nil, nil, err
	}
	return rec.DecodeTokPerSec, rec.TTFTClientMs, err
}

// directly times a stream as any client would. It shares no code with the relay or the meter,
// which is what makes it a check on them.
func (s *session) directly(ctx context.Context, c *contender, prompt message) (rate, ttftMs *float64, err error) {
	var sent, first, finish time.Time
	var tokens int
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent = time.Now() }})
	what := openAICall(c.Model, s.limit(validationTokens), prompt)
	status, err := s.post(ctx, c.engine.URL.String()+what.path, c.engine.Key(), http.Header{"Via": {s.stack.Registry.Via()}}, what.body, s.Timeout, func(body io.Reader) error {
		return readEvents(body, func(e *event) {
			now := time.Now()
			if first.IsZero() && e.delta() != (delta{}) {
				first = now
			}
			if finish.IsZero() && len(e.Choices) > 0 && e.Choices[0].FinishReason != "" {
				finish = now
			}
			tokens = max(tokens, e.Usage.CompletionTokens)
		})
	})
	if err == nil && (status != http.StatusOK || finish.IsZero()) {
		err = fmt.Errorf("the reply did not finish (status %d)", status)
	}
	if err != nil || first.IsZero() {
		return nil, nil, err
	}
	return record.PerSecond(tokens-1, record.Millis(finish.Sub(first))), new(record.Millis(first.Sub(sent))), nil
}

// Document words the validation.
func (v *Validation) Document() Document {
	d := Document{Title: "Validation", Warnings: v.Warnings}
	if v.Simulated {
		d.Title += " (simulated)"
	}
	type row struct {
		Contender
		*Method
	}
	var rows []row
	for _, check := range v.Results {
		for _, m := range check.Methods {
			rows = append(rows, row{check.Contender, m})
		}
		if check.ProxyRatePercent != nil {
			remark := "too few runs to tell that from noise"
			if check.WithinNoise != nil {
				remark = map[bool]string{false: "beyond", true: "within"}[*check.WithinNoise] + " the noise, " + noise(*check.ProxyNoisePercent)
			}
			d.Verdicts = append(d.Verdicts, fmt.Sprintf("%s: through the proxy, speed is %s (%s) and TTFT %s.",
				check.Contender, signedPercent(*check.ProxyRatePercent), remark, report.Optional(check.ProxyTTFTMs, signedMillis)))
		}
	}
	ways := map[string]string{"engine": "engine's own timings", "direct": "direct stream", "proxied": "proxied stream"}
	d.Tables = append(d.Tables, tableOf("", rows,
		left("Engine", func(x row) string { return x.String() }),
		left("Measured by", func(x row) string { return ways[x.Method.Method] }),
		right("tok/s", func(x row) string { return number(x.MedianRate) }),
		right("Difference", func(x row) string { return report.Optional(x.RateDifferencePercent, signedPercent) }),
		right("TTFT", func(x row) string { return millis(x.MedianTTFTMs) }),
		right("Difference", func(x row) string { return report.Optional(x.TTFTDifferenceMs, signedMillis) }),
	), accuracyTable(v.Accuracy))
	d.Notes = []string{"Medians on cold prompts; differences are from the first row. An engine's own TTFT is its prompt time alone, without queueing, tokenizing or HTTP."}
	return d
}

func signedMillis(ms float64) string {
	if ms < 0 {
		return "-" + report.Millis(-ms)
	}
	return "+" + report.Millis(ms)
}
