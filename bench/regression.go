package bench

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/stats"
)

const (
	// leastLoss is the percentage that a regression must exceed, beside the noise.
	leastLoss = 5.0
	// leastDelayMs keeps a few milliseconds of scheduling from counting as a loss of TTFT.
	leastDelayMs = 25
)

// A Regression is a result that is clearly worse than an earlier one of its series.
type Regression struct {
	Subject
	Metric        string   `json:"metric"`
	Prompt        string   `json:"prompt,omitempty"` // set if only this one is slower
	BaselineID    int64    `json:"baseline_id"`
	Baseline      float64  `json:"baseline"`
	Current       float64  `json:"current"`
	ChangePercent float64  `json:"change_percent"`
	Changes       []string `json:"changes,omitempty"` // in the setup, since the baseline
	Message       string   `json:"message"`
}

// A baseline is what later benchmarks need of a result.
type baseline struct {
	ID      int64                   `json:"id"`
	Time    time.Time               `json:"time"`
	Setup   Setup                   `json:"setup"`
	Samples map[string]stats.Groups `json:"samples"` // by metric
}

// series names the results that compare with this one. The machine is known by its hardware,
// because a Mac's host name changes with the network. Prompts are matched within a series.
func (r *Report) series(result *Result) string {
	machine := result.EngineHost
	if machine == "" {
		machine = fmt.Sprint(r.Host.Chip, r.Host.Arch, math.Round(float64(r.Host.MemoryBytes)/(1<<30)))
	}
	return digest(machine, result.Engine, result.Model, result.ModelQuantization, r.Workload, r.Paced,
		result.ContextSize, result.Concurrency, result.Rate, result.TokensSource, r.MetricsVersion)
}

func digest(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%v\x00", part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func (r *Run) throttled() bool { return record.Or(r.ThermalSpeedLimit, 100) < 100 }

// baselineOf leaves out the runs that say more about the machine's state than about the engine.
func (r *Report) baselineOf(result *Result) *baseline {
	spoilt := map[int]bool{}
	for _, run := range result.Runs {
		// Under load the requests of a run make one value, so one that is throttled spoils the rest.
		spoilt[run.Run] = spoilt[run.Run] || run.throttled() && r.Workload == Concurrency
	}
	fair := keep(result.Runs, func(run *Run) bool { return !run.throttled() && !spoilt[run.Run] })
	if result.Forced || len(fair) == 0 {
		return nil
	}
	b := &baseline{ID: r.ID, Time: r.Time, Setup: result.Setup, Samples: map[string]stats.Groups{}}
	for _, m := range r.Workload.metrics() {
		b.Samples[m.name] = m.sample(fair)
	}
	return b
}

// A loss is the gap from one earlier result to the present one.
type loss struct {
	gap
	from   *baseline
	prompt string // empty over all prompts
}

// regressions checks a result against every earlier one, so that no decline can hide by being
// slow, and reports the greatest clear loss for each metric. checked is false if no earlier
// result that shows its own noise shares a prompt with it.
func (w Workload) regressions(subject Subject, now *baseline, history []*baseline) (found []Regression, checked bool) {
	for _, m := range w.metrics() {
		overall, single := w.losses(m, now, history)
		checked = checked || len(overall) > 0
		if worst := cmp.Or(worstClear(overall), worstClear(single)); worst != nil {
			found = append(found, m.describe(subject, now.Setup, worst))
		}
	}
	return found, checked
}

func (w Workload) losses(m metric, now *baseline, history []*baseline) (overall, single []loss) {
	current := now.Samples[m.name]
	var course []float64
	for _, earlier := range history {
		before := earlier.Samples[m.name]
		g := w.gap(m, before, current)
		// One run may have been a lucky one, so it is no baseline. A replay's repeats are its requests.
		if _, repeats := before.Pooled(); g.test.Freedom == 0 || repeats == 0 && w != Replay {
			continue
		}
		if overall, course = append(overall, loss{g, earlier, ""}), append(course, g.test.Log); w == Replay || g.test.Groups == 1 {
			continue
		}
		on := stats.Contrast(before, current)
		for _, prompt := range sharedPrompts(before, current) {
			single = append(single, loss{m.gapOn(before, current, on(prompt), prompt), earlier, promptName(prompt)})
		}
	}
	// A machine also varies from day to day, which the repeats within one benchmark cannot show.
	if between := math.Sqrt2 * stats.Scatter(course); between > 0 {
		for _, losses := range [][]loss{overall, single} {
			for i := range losses {
				losses[i].test.Error = max(losses[i].test.Error, between)
			}
		}
	}
	return overall, single
}

// worstClear shares the allowed chance among the losses, or a long history would find one by luck.
func worstClear(losses []loss) (worst *loss) {
	for i, l := range losses {
		large := l.lead() > 0 && math.Abs(l.change()) > leastLoss && (!l.isTime || l.b-l.a > leastDelayMs)
		if large && (worst == nil || l.lead() >= worst.lead()) && l.test.Log > 0 && l.test.Chance() < chance/float64(len(losses)) {
			worst = &losses[i]
		}
	}
	return worst
}

func (m metric) describe(subject Subject, now Setup, l *loss) Regression {
	r := Regression{
		Subject: subject, Metric: m.name, Prompt: l.prompt, BaselineID: l.from.ID,
		Baseline: l.a, Current: l.b, ChangePercent: l.change(), Changes: l.from.Setup.changesTo(now),
	}
	what, cause := m.title+l.scope, "No change of engine version, OS or power mode is known; look for other load, or changed engine settings."
	if len(r.Changes) > 0 {
		cause = "Changed since: " + strings.Join(r.Changes, "; ") + "."
	}
	r.Message = fmt.Sprintf("%s: %s is %+.1f%% against benchmark %d of %s (%s, now %s). %s", subject, what,
		r.ChangePercent, r.BaselineID, l.from.Time.Local().Format(time.DateOnly), m.format(r.Baseline), m.format(r.Current), cause)
	return r
}

// changesTo lists what is known on both sides and differs.
func (s Setup) changesTo(now Setup) (changes []string) {
	supply := func(s Setup) string {
		if s.OnBattery == nil {
			return ""
		}
		return map[bool]string{false: "mains", true: "battery"}[*s.OnBattery]
	}
	for _, field := range [][3]string{
		{"engine", s.EngineKind, now.EngineKind}, {"engine version", s.EngineVersion, now.EngineVersion}, {"runner", s.Runner, now.Runner},
		{"format", s.ModelFormat, now.ModelFormat}, {"quantization", s.ModelQuantization, now.ModelQuantization},
		{"chip", s.HWChip, now.HWChip}, {"OS", s.OSVersion, now.OSVersion},
		{"power mode", s.PowerMode, now.PowerMode}, {"power supply", supply(s), supply(now)},
	} {
		if name, before, after := field[0], field[1], field[2]; before != after && before != "" && after != "" {
			changes = append(changes, name+" from "+before+" to "+after)
		}
	}
	return changes
}
