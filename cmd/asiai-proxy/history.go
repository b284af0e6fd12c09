package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/settings"
	"asiai-proxy/internal/store"
)

// How many entries a person is shown unless they ask for more. JSON has them all.
const defaultShown = 50

type historyFlags struct {
	live    bool
	since   settings.Span
	filter  store.Filter
	summary summaryFlags
	exports exports
}

func (a *app) historyCommand() *cobra.Command {
	var f historyFlags
	command := &cobra.Command{
		Use:   "history [ID]",
		Short: "List stored benchmarks or live requests, or show one by its id",
		Example: `  asiai-proxy history
  asiai-proxy history 7 --export report.html
  asiai-proxy history --live --since 1h --model qwen3:8b
  asiai-proxy history --summary 24h --price 0.30
  asiai-proxy history --live --json | jq .decode_tok_per_sec`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, ids []string) error {
			if err := cmp.Or(f.check(ids), f.exports.check(a)); err != nil {
				return usage(err)
			}
			if len(ids) == 0 {
				a.tellOfSetFilters(command.Flags())
			}
			if !a.json && !command.Flags().Changed("limit") {
				f.filter.Newest = defaultShown
			}
			f.filter.Since, f.filter.Model = f.since.Start(), engine.ModelName(f.filter.Model)
			options, err := a.stackOptions()
			if err != nil {
				return err
			}
			db := options.NewStore()
			defer db.Close()
			if f.summary.span != 0 {
				return a.summarize(db, f.filter, f.summary)
			}
			if len(ids) == 1 && db.Exists() {
				if r, err := db.Request(ids[0]); err == nil {
					return a.print(r, func() string { return a.out.Line(r, time.DateTime) })
				}
			}
			if !f.live {
				return a.showBenchmarks(db, f.filter, ids, f.exports)
			}
			return a.listRequests(db, f.filter)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.live, "live", false, "list live requests, one a line")
	flags.Var(&f.since, "since", "only the last 90m, 24h, 7d, ...")
	flags.StringVar(&f.filter.Engine, "engine", "", "only this engine, by `name`")
	flags.StringVar(&f.filter.Model, "model", "", "only this model, by `name`")
	flags.StringVar(&f.filter.Client, "client", "", "only this client's requests, by `name`")
	flags.IntVarP(&f.filter.Newest, "limit", "n", 0, fmt.Sprintf("only the newest `N`; 0 for all (default %d, or all with --json)", defaultShown))
	flags.BoolVar(&a.demo, "demo", false, "read the simulated engine's database")
	f.summary.register(flags)
	f.exports.register(flags, true)
	settings.NotShared(flags, "model", "export")
	a.jsonFlag(flags)
	return command
}

func (f *historyFlags) check(ids []string) error {
	switch ofRequests := f.live || f.summary.span != 0; {
	case f.filter.Newest < 0:
		return fmt.Errorf("--limit is %d; give a count, or 0 for all", f.filter.Newest)
	case len(ids) > 0 && ofRequests:
		return errors.New("an ID does not go with --live or --summary")
	case len(ids) == 0 && len(f.exports.paths) > 0:
		return errors.New("--export writes one benchmark; give its ID")
	case f.filter.Client != "" && !ofRequests:
		return errors.New("--client selects live requests; add --live")
	}
	return nil
}

// tellOfSetFilters names each filter that the user did not just type, lest what it hides seem lost.
func (a *app) tellOfSetFilters(flags *pflag.FlagSet) {
	for _, name := range []string{"since", "engine", "model", "client", "limit"} {
		if flag := flags.Lookup(name); settings.Origin(flag) != "" {
			a.log.Info(fmt.Sprintf("Showing only --%s %s, as %s sets it.", name, flag.Value, settings.Origin(flag)))
		}
	}
}

func (a *app) listRequests(db *store.Store, filter store.Filter) error {
	out, shown := bufio.NewWriter(a.out), 0
	defer out.Flush()
	if db.Exists() {
		encoder := json.NewEncoder(out)
		for r, err := range db.Requests(filter) {
			if err == nil && a.json {
				err = encoder.Encode(r)
			} else if err == nil {
				_, err = out.WriteString(a.out.Line(r, time.DateTime))
			}
			shown++
			if err != nil {
				return err
			}
		}
	}
	if shown == 0 {
		a.log.Info("No stored request matches. They are stored while `asiai-proxy serve` runs, in " + db.Path + ".")
	}
	return out.Flush()
}
