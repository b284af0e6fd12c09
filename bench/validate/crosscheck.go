package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"asiai-proxy/bench/event"
	"asiai-proxy/bench/plan"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/session"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

// The methods, as JSON names them.
const byEngine, direct, proxied = "engine", "direct", "proxied"

var methods = []string{byEngine, direct, proxied}

// A round holds what each method measured, if that had a rate.
type round struct {
	rates, ttfts map[string]float64
	isDisturbed  bool
}

func (t turn) crossCheck(ctx context.Context) (*CrossCheck, error) {
	if _, err := t.WarmUp(ctx, t.c, 0); err != nil {
		return nil, err
	}
	t.Tell(event.Resumed{})
	var (
		rounds  []round
		failure error
	)
	isUndecided := func() bool {
		gap := proxyGap(counted(rounds))
		return failure == nil && gap.LeadInterval() != nil && !gap.IsClear() && !gap.IsTie()
	}
	for number := 1; (number <= t.Runs || number <= t.MostRuns && isUndecided()) && ctx.Err() == nil && warning.CauseOf(failure) != warning.Silence; number++ {
		if number > t.Runs {
			t.Tell(event.Extended{Work: 1, Why: event.Undecided})
		}
		var last round
		err := t.Undisturbed(ctx, t.c, func(int) (err error) {
			t.Tell(event.Running{Contender: t.c.Contender, Run: number, Of: max(t.Runs, number)})
			last, err = t.play(ctx, number)
			return err
		}, func(by result.Disturbance, _ bool) { last.isDisturbed = by != "" })
		rounds, failure = append(rounds, last), cmp.Or(err, failure)
		t.Tell(event.Worked(1))
	}
	check := summarize(t.c.Contender, counted(rounds))
	if len(check.Methods) == 0 {
		return nil, errors.Join(failure, errors.New("no reply had a rate"))
	}
	if check.Methods[0].Method != byEngine && failure == nil {
		t.Warnings.Add(warning.NoEngineTimings.With(t.c.Engine))
	}
	return check, failure
}

func (t turn) play(ctx context.Context, number int) (r round, failure error) {
	measures := map[string]func(context.Context, dialect.Message) (rate, ttftMs *float64, err error){
		byEngine: t.byEngine, direct: t.directly, proxied: t.throughProxy,
	}
	r = round{rates: map[string]float64{}, ttfts: map[string]float64{}}
	for _, method := range session.Alternate(number, methods) {
		// An engine that remembers its replies must not favour the method that comes second.
		prompt := workload.Fresh() + workload.Reword(plan.StandardPrompts()[0].Text, uint64(number*len(methods)+slices.Index(methods, method)))
		rate, ttft, err := measures[method](ctx, dialect.User(prompt))
		if err != nil {
			failure = fmt.Errorf("the %s method failed: %w", method, err)
		} else if rate != nil {
			r.rates[method], r.ttfts[method] = *rate, record.Or(ttft, 0)
		}
	}
	return r, failure
}

// counted leaves the disturbed rounds out, unless that is all of them.
func counted(rounds []round) []round {
	quiet := lo.Reject(rounds, func(r round, _ int) bool { return r.isDisturbed })
	return lo.Ternary(len(quiet) > 0, quiet, rounds)
}

func ratesOf(rounds []round, method string) []float64 {
	return lo.Map(rounds, func(r round, _ int) float64 { return r.rates[method] })
}

func proxyGap(rounds []round) result.Gap {
	return result.SideBySide(ratesOf(rounds, proxied), ratesOf(rounds, direct))
}

func summarize(of result.Contender, rounds []round) *CrossCheck {
	c := &CrossCheck{Contender: of, gap: proxyGap(rounds)}
	var rate, ttft *float64
	ttfts := map[string]*float64{}
	for _, method := range methods {
		m := &Method{Method: method, Rates: lo.Compact(ratesOf(rounds, method)), TTFTs: lo.Compact(lo.Map(rounds, func(r round, _ int) float64 { return r.ttfts[method] }))}
		if len(m.Rates) == 0 {
			continue
		}
		m.MedianRate, m.MedianTTFTMs = result.Median(m.Rates), result.Median(m.TTFTs)
		m.RateDifferencePercent, m.TTFTDifferenceMs = result.PercentAbove(m.MedianRate, rate), above(m.MedianTTFTMs, ttft)
		rate, ttft, ttfts[method] = cmp.Or(rate, m.MedianRate), cmp.Or(ttft, m.MedianTTFTMs), m.MedianTTFTMs
		c.Methods = append(c.Methods, m)
	}
	c.Rounds = lo.CountBy(rounds, func(r round) bool { return r.rates[direct] > 0 && r.rates[proxied] > 0 })
	if c.Rounds > 0 {
		c.ProxyRatePercent, c.ProxyTTFTMs = new(c.gap.Lead()), above(ttfts[proxied], ttfts[direct])
	}
	c.ProxyNoisePercent, c.ProxyInterval = c.gap.Noise(), c.gap.LeadInterval()
	if c.ProxyInterval != nil {
		c.WithinNoise = new(c.ProxyInterval.Low <= 0 && c.ProxyInterval.High >= 0)
	}
	return c
}

func above(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}
