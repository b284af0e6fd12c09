package validate

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/bench/result"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/session"
	"asiai-proxy/internal/dev/benchtest"
	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/stack"
)

func TestValidateAgainstTheReference(t *testing.T) {
	parts, err := stack.Open(stack.Options{Demo: true, DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Sensors: probetest.NewFake().Config()})
	want.NoError(t, err)
	defer parts.Close(t.Context())
	v, err := Run(t.Context(), parts, plan.Options{Runs: 1, MaxTokens: 200, Timeout: time.Minute}, session.Hooks{Tell: func(event.Event) {}})
	want.NoError(t, err)
	if len(v.Results) != 1 || len(v.Results[0].Methods) != 3 || len(v.Accuracy) != 2 {
		t.Fatal(v.Warnings, want.JSON(t, v))
	}
	// How close they come is for a quiet machine to say; here they must measure the same thing.
	for _, m := range v.Results[0].Methods {
		want.Equal(t, m.Method+" runs", len(m.Rates), 1)
		want.Near(t, m.Method, m.MedianRate, 400, 0.75)
	}
	for i, a := range v.Accuracy {
		if a.Streams != []int{1, 200}[i] || a.Tokens != 256 || a.Unmeasured < a.Requests && (*a.TTFTErrorMs <= 0 || *a.DecodeRateErrorPercent <= 0) {
			t.Error(want.JSON(t, a))
		}
	}
	want.Equal(t, "one stream's rate is within 25%", record.Or(v.Accuracy[0].DecodeRateErrorPercent, 100) < 25, true)
	want.Says(t, v.Document().Text(report.Terminal{}), "engine's own timings", "direct stream", "proxied stream", "true timings")
	want.Equal(t, "a database", parts.Store.Exists(), false)
	benchtest.WellFormed(t, v.Warnings)
}

func TestAValidationSaysWhenItsRunsAreTooFew(t *testing.T) {
	v := &Validation{Results: []*CrossCheck{{ProxyRatePercent: new(3.0)}}}
	want.Says(t, fmt.Sprint(v.Document().Verdicts), "+3.0% (too few runs to tell")
}

func TestTheProxyIsSetAgainstTheDirectStream(t *testing.T) {
	for says, rates := range map[string][]float64{
		"+0.0% (95% interval +0.0% to +0.0%, 3 rounds: the same within ±5%)":  {100, 80, 60, 1},
		"-20.0% (95% interval -20.0% to -20.0%, 3 rounds: a real difference)": {80, 64, 48, 1},
		"cannot tell yet": {90, 88, 60, 1},
	} {
		rounds := lo.Map(rates, func(rate float64, i int) round {
			return round{map[string]float64{direct: 100 - 20*float64(i), proxied: rate}, map[string]float64{direct: 10, proxied: 12}, i == 3}
		})
		v := &Validation{Results: []*CrossCheck{summarize(result.Contender{}, counted(rounds))}}
		want.Says(t, fmt.Sprint(v.Document().Verdicts), says, "TTFT +2.00 ms")
	}
}
