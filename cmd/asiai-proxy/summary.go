package main

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"asiai-proxy/internal/settings"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

type summaryFlags struct {
	span  settings.Span
	price *float64
}

func (f *summaryFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.span, "summary", "add up the live requests of the last 90m, 24h, 7d, ... and rank what slowed them")
	flags.Func("price", "the `price` of a kWh, to give the cost of the energy in a summary", func(text string) error {
		price, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(price) || price < 0 || price > 1e9 {
			return errors.New("give the price of a kWh as a plain number, such as 0.30")
		}
		f.price = &price
		return nil
	})
}

func (a *app) summarize(db *store.Store, filter store.Filter, f summaryFlags) (err error) {
	if !filter.Since.IsZero() {
		return usage(errors.New("--summary takes its own length of time; leave out --since"))
	}
	filter.Since = f.span.Start()
	now, used := time.Now(), &store.Usage{Since: filter.Since}
	if db.Exists() {
		if used, err = db.Usage(store.UsageQuery{Filter: filter, Now: now, Groups: summary.Groups}); err != nil {
			return err
		}
	}
	s := summary.New(used, now, f.price)
	return a.print(s, func() string { return s.Text(a.out) })
}
