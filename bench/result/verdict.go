package result

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

const (
	// LeastRounds is the methodology's number of runs a prompt. Fewer give no verdict.
	LeastRounds = 3
	// MostRounds is where a benchmark stops adding rounds by itself.
	MostRounds = 8
	MaxRuns    = 100
)

// A Winner surely leads every other contender.
type Winner struct {
	Contender
	Metric      string    `json:"metric"`
	LeadPercent float64   `json:"lead_percent"` // over the next best; in a sweep, the smallest
	Interval    *Interval `json:"interval_percent,omitempty"`
}

// A Verdict ranks the contenders at one point by one metric.
type Verdict struct {
	Point
	Metric       string    `json:"metric"`
	Winner       *Winner   `json:"winner,omitempty"` // absent on a tie, and if it is too soon to tell
	IsTie        bool      `json:"tie,omitempty"`
	Leader       Contender `json:"leader,omitzero"`
	Rival        Contender `json:"rival,omitzero"`
	LeadPercent  *float64  `json:"lead_percent,omitempty"`
	Interval     *Interval `json:"interval_percent,omitempty"`
	Rounds       int       `json:"rounds,omitempty"` // that count for both
	NoisePercent *float64  `json:"noise_percent,omitempty"`
	RunsToSettle int       `json:"runs_to_settle,omitempty"`
	Message      string    `json:"message"`
	Grounds      `json:"-"`
}

// Grounds are what else a verdict's message is worded from.
type Grounds struct {
	By     Metric
	Scope  Scope
	IsBusy bool // other programs were at work in all of its rounds
	Doubt  Doubt
}

// A Doubt is what keeps a verdict from being a win or a tie.
type Doubt uint8

// The doubts. More rounds can mend only the last three.
const (
	NoDoubt         Doubt = iota
	NothingInCommon       // no prompt in any one round
	Disturbed             // by live traffic, or one side more than the other
	LeaderFailed          // more often than its rival
	UnequalReplies        // their lengths may explain the figures
	Estimated             // the lead is within the error of an estimated count
	TooFewNew             // the replies of the other rounds were recalled
	TooFewRounds
	TooFewQuiet // the other rounds were disturbed
	TooNoisy
)

// Undecided returns the points at which more rounds could settle who wins by the metric that decides.
func (rules Rules) Undecided(r *Report, goesOn func(Subject) bool) []Point {
	points := lo.FilterMap(r.Verdicts, func(v Verdict, _ int) (Point, bool) {
		return v.Point, v.Metric == rules.Metrics[0].Name && v.Doubt >= TooFewRounds && goesOn(Subject{v.Leader, v.Point}) && goesOn(Subject{v.Rival, v.Point})
	})
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Size(), b.Size()) })
	return points
}

// judge ranks the contenders at each point.
func (rules Rules) judge(r *Report) {
	r.Verdicts, r.Capacities = nil, r.capacities()
	for _, m := range rules.Metrics {
		for _, rivals := range r.ByPoint() {
			if entries := m.entries(rivals...); len(entries) > 1 {
				r.Verdicts = append(r.Verdicts, m.rank(entries))
			}
		}
	}
	r.Winner = r.winnerThroughout(rules.Metrics[0])
}

// winnerThroughout returns the one that wins wherever it has a rival, and has a result wherever another has.
func (r *Report) winnerThroughout(m Metric) *Winner {
	winners := lo.FilterMap(r.Verdicts, func(v Verdict, _ int) (*Winner, bool) { return v.Winner, v.Metric == m.Name })
	if len(winners) == 0 || slices.ContainsFunc(winners, func(w *Winner) bool { return w == nil || w.Contender != winners[0].Contender }) {
		return nil
	}
	if lo.CountBy(r.Results, func(x *Result) bool { return x.Contender == winners[0].Contender }) < len(r.ByPoint()) {
		return nil
	}
	return slices.MinFunc(winners, func(a, b *Winner) int { return cmp.Compare(a.LeadPercent, b.LeadPercent) })
}

// An entry is a result with its sample of one metric.
type entry struct {
	*Result
	sample Sample
}

// entries returns the results that have the metric.
func (m Metric) entries(results ...*Result) []entry {
	field := RunsOf(results...)
	return lo.FilterMap(results, func(x *Result, _ int) (entry, bool) {
		sample := m.sampleOf(x.Attempts(), field)
		return entry{x, sample}, len(sample) > 0
	})
}

// rank gives the verdict between the leader and the rival that it has beaten least.
func (m Metric) rank(entries []entry) Verdict {
	leader := lo.MaxBy(entries, func(a, best entry) bool { return m.gapBetween(SideBySide, a, best).test.Log > 0 })
	verdicts := lo.FilterMap(entries, func(rival entry, _ int) (Verdict, bool) { return m.duel(leader, rival), rival.Result != leader.Result })
	settled := func(v Verdict) int { return lo.Count([]bool{v.Doubt == NoDoubt, v.Winner != nil}, true) }
	return slices.MinFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(cmp.Compare(settled(a), settled(b)), cmp.Compare(lo.FromPtr(a.LeadPercent), lo.FromPtr(b.LeadPercent)))
	})
}

func (m Metric) duel(leader, rival entry) Verdict {
	g := m.gapBetween(SideBySide, leader, rival)
	v := Verdict{
		Point: leader.Point, Metric: m.Name, Leader: leader.Contender, Rival: rival.Contender, Rounds: g.rounds,
		Interval: g.LeadInterval(), NoisePercent: g.Noise(), By: m, Scope: g.scope, IsBusy: leader.Disturbed != "",
	}
	if g.rounds == 0 {
		v.Doubt = NothingInCommon
		return v
	}
	v.LeadPercent = new(g.Lead())
	aside := slices.Concat(leader.SetAside, rival.SetAside)
	switch {
	case leader.Disturbed != rival.Disturbed || leader.Disturbed == LiveTraffic:
		v.Doubt = Disturbed
	case leader.failedShare() > rival.failedShare():
		v.Doubt = LeaderFailed
	case g.leadsBy(LeastLead):
		v.Winner = &Winner{leader.Contender, m.Name, g.Lead(), v.Interval}
	case g.IsTie():
		v.IsTie = true
	case g.restsOnLength():
		v.Doubt = UnequalReplies
	case m.mixesCounts(leader.Result, rival.Result):
		v.Doubt = Estimated
	case g.isBounded():
		v.Doubt, v.RunsToSettle = TooNoisy, g.roundsToSettle()
	case slices.ContainsFunc(aside, func(r *Run) bool { return r.Recalled }):
		v.Doubt = TooFewNew
	case slices.ContainsFunc(aside, func(r *Run) bool { return r.Disturbed != "" && !r.Repeated }):
		v.Doubt = TooFewQuiet
	default:
		v.Doubt, v.RunsToSettle = TooFewRounds, LeastRounds
	}
	return v
}
