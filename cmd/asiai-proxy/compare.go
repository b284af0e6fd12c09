package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"asiai-proxy/bench/history"
	"asiai-proxy/bench/result"
	"asiai-proxy/bench/wording"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/settings"
	"asiai-proxy/internal/store"
)

func (a *app) compareCommand() *cobra.Command {
	var e exports
	command := &cobra.Command{
		Use:   "compare A B",
		Short: "Set two stored benchmarks side by side",
		Long:  "Shows how benchmark B differs from benchmark A, figure by figure, and in its engines' settings. 'history' lists the ids.",
		Example: `  asiai-proxy compare 3 7
  asiai-proxy compare 3 7 --export upgrade.md`,
		Args: takes(2, "the ids of two benchmarks, as in `compare 3 7`; `asiai-proxy history` lists them"),
		RunE: func(_ *cobra.Command, ids []string) error {
			options, err := a.stackOptions()
			if err = errors.Join(err, e.check(a)); err != nil {
				return usage(err)
			}
			db := options.NewStore()
			defer db.Close()
			var reports [2]*result.Report
			for i, id := range ids {
				if reports[i], err = loadBenchmark(db, id); err != nil {
					return err
				}
			}
			c := workload.Of(reports[0]).Compare(reports[0], reports[1])
			return a.present(outcome{c, wording.Comparison(c)}, e)
		},
	}
	command.Flags().BoolVar(&a.demo, "demo", false, "read the simulated engine's database")
	e.register(command.Flags(), false)
	settings.NotShared(command.Flags(), "export")
	a.jsonFlag(command.Flags())
	return command
}

func loadBenchmark(db *store.Store, given string) (*result.Report, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(given, "#"), 10, 64)
	if err != nil {
		return nil, usage(fmt.Errorf("%q is no benchmark's id; `asiai-proxy history` lists them", given))
	}
	r, err := history.Load(db, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, usage(fmt.Errorf("%s has no benchmark %d; `asiai-proxy history` lists them", db.Path, id))
	}
	return r, err
}

// showBenchmarks is history without --live: the list, or with an id that one in full.
func (a *app) showBenchmarks(db *store.Store, filter store.Filter, ids []string, e exports) error {
	if len(ids) == 1 {
		r, err := loadBenchmark(db, ids[0])
		if err != nil {
			return err
		}
		return a.present(outcome{r, wording.Benchmark(r)}, e)
	}
	reports, err := history.List(db, filter)
	if err == nil && len(reports) == 0 {
		a.log.Info("No stored benchmark matches. `asiai-proxy bench` makes one, and `history --live` lists live requests.")
	} else if err == nil && !a.json {
		_, err = io.WriteString(a.out, report.Document{Title: "Benchmarks", Tables: []report.Table{wording.History(reports)}}.Text(a.out))
	}
	for i := len(reports) - 1; i >= 0 && err == nil && a.json; i-- { // oldest first, as requests are
		err = json.NewEncoder(a.out).Encode(reports[i])
	}
	return err
}
