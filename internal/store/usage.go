package store

import (
	"cmp"
	"database/sql"
	"iter"
	"maps"
	"slices"
	"time"
)

// A UsageQuery selects live requests to add up.
type UsageQuery struct {
	Filter           // but for Newest
	Now    time.Time // the end of the time
	Groups int       // how many models, and clients, to tell apart: the busiest. The rest are Other.

	// Step asks for Usage.Steps too, counted from Usage.Since. It is FineStep, MediumStep or a multiple
	// of CoarseStep. The busiest StepModels models have their own figures in each step.
	Step       time.Duration
	StepModels int
}

// Usage is what the live requests of a stretch of time add up to.
type Usage struct {
	// Since is the time asked for, moved back to the start of its rollup, or on to the oldest that is kept.
	Since time.Time
	// Simulated requests count only where there is no real one. Otherwise they are LeftOut.
	Simulated bool
	LeftOut   int64

	Total           Figures
	Models, Clients []Group // the busiest first
	Causes          []Cause // the costliest first
	Steps           []Step  // those with requests, in order

	latest int64
}

// A Group is the requests to one model, or of one client.
type Group struct {
	Engine, Name string // a client has no engine
	Figures
}

// A Step is the requests that began in one step of time.
type Step struct {
	Start time.Time
	Figures
	Models []Figures // as in Usage.Models
}

// A piece is the rollups of one step whose start lies in [from, to).
type piece struct{ step, from, to int64 }

// pieces covers the time with few rollups: the finest that are still kept at its start, then coarser ones.
func (q UsageQuery) pieces() []piece {
	all, now := tiers(), q.Now.Unix()
	usable := slices.DeleteFunc(all[:], func(t tier) bool { return q.Step > 0 && t.step != int64(min(q.Step, CoarseStep).Seconds()) })
	from := max(q.Since.Unix(), now-usable[len(usable)-1].keep)
	for from < now-usable[0].keep {
		usable = usable[1:]
	}
	from = usable[0].floor(from)
	pieces := make([]piece, len(usable))
	for i, t := range usable {
		to := now + 1
		if i+1 < len(usable) {
			next := usable[i+1]
			to = min(to, next.floor(from+next.step-1))
		}
		pieces[i], from = piece{t.step, from, to}, to
	}
	return pieces
}

type rollupRow struct {
	series
	start, requests int64
	totals          totals // valid until the next row
}

// rollups yields the selected rows in order of time. payload is the column "totals", or NULL to go without.
func (s *Store) rollups(q UsageQuery, payload string) iter.Seq2[*rollupRow, error] {
	var (
		row    rollupRow
		stored sql.RawBytes
	)
	columns := []any{&row.start, &row.simulated, &row.engine, &row.model, &row.client, &row.requests, &stored}
	scan := func(found *sql.Rows) (*rollupRow, error) {
		if err := found.Scan(columns...); err != nil || stored == nil {
			return &row, err
		}
		return &row, row.totals.decode(stored)
	}
	query := "SELECT start, simulated, engine, model, client, requests, " + payload +
		" FROM rollups WHERE step = ?4 AND start >= ?5 AND start < ?6 AND " + named + " ORDER BY start"
	return func(yield func(*rollupRow, error) bool) {
		for _, p := range q.pieces() {
			for row, err := range rows(s, scan, query, q.Engine, q.Model, q.Client, p.step, p.from, p.to) {
				if !yield(row, err) || err != nil {
					return
				}
			}
		}
	}
}

// Usage adds up live requests from their rollups. Its cost does not depend on how many there were.
func (s *Store) Usage(q UsageQuery) (*Usage, error) {
	u := &Usage{Since: time.Unix(q.pieces()[0].from, 0)}
	models, clients, err := s.busiest(q, u)
	if err != nil {
		return nil, err
	}
	var all totals
	step := stepTotals{models: make([]totals, min(q.StepModels, len(models.names)))}
	for row, err := range s.rollups(q, "totals") {
		if err != nil {
			return nil, err
		}
		if !row.goesWith(u.Simulated) {
			u.LeftOut += row.requests
			continue
		}
		all.merge(&row.totals)
		clients.merge(groupName{name: row.client}, &row.totals)
		rank := models.merge(groupName{row.engine, row.model}, &row.totals)
		if q.Step > 0 {
			step.merge(row.start-(row.start-u.Since.Unix())%int64(q.Step.Seconds()), rank, &row.totals)
		}
	}
	step.finish()
	u.Total, u.Causes, u.latest = all.figures(), all.rankedCauses(), all.latest
	u.Models, u.Clients, u.Steps = models.groups(), clients.groups(), step.done
	return u, nil
}

// busiest decides between real and simulated requests, and ranks their models and clients.
// Doing so first bounds the histograms in memory, whatever the number of names.
func (s *Store) busiest(q UsageQuery, u *Usage) (models, clients *ranking, err error) {
	type counts struct{ models, clients map[groupName]int64 }
	bySimulated := map[bool]counts{}
	reached := map[bool]bool{}
	for _, simulated := range [...]bool{false, true} {
		bySimulated[simulated] = counts{map[groupName]int64{}, map[groupName]int64{}}
	}
	for row, err := range s.rollups(q, "NULL") {
		if err != nil {
			return nil, nil, err
		}
		reached[row.simulated] = reached[row.simulated] || row.engine != ""
		for _, simulated := range [...]bool{false, true} {
			if row.goesWith(simulated) {
				bySimulated[simulated].models[groupName{row.engine, row.model}] += row.requests
				bySimulated[simulated].clients[groupName{name: row.client}] += row.requests
			}
		}
	}
	u.Simulated = reached[true] && !reached[false]
	chosen := bySimulated[u.Simulated]
	return newRanking(chosen.models, q.Groups), newRanking(chosen.clients, q.Groups), nil
}

// goesWith reports whether a series counts among simulated requests, or among real ones.
// A request that reached no engine measured nothing, and goes with either.
func (s series) goesWith(simulated bool) bool { return s.simulated == simulated || s.engine == "" }

type groupName struct{ engine, name string }

// A ranking holds the totals of the busiest names, and after them those of all others.
type ranking struct {
	names  []groupName
	ranks  map[groupName]int
	totals []totals
}

func newRanking(requests map[groupName]int64, most int) *ranking {
	maps.DeleteFunc(requests, func(g groupName, _ int64) bool { return g.name == Other })
	names := slices.SortedFunc(maps.Keys(requests), func(a, b groupName) int {
		return cmp.Or(cmp.Compare(requests[b], requests[a]), cmp.Compare(a.name, b.name), cmp.Compare(a.engine, b.engine))
	})
	r := &ranking{names: names[:min(most, len(names))], ranks: map[groupName]int{}}
	for rank, name := range r.names {
		r.ranks[name] = rank
	}
	r.totals = make([]totals, len(r.names)+1)
	return r
}

func (r *ranking) merge(name groupName, t *totals) (rank int) {
	rank, ranked := r.ranks[name]
	if !ranked {
		rank = len(r.names)
	}
	r.totals[rank].merge(t)
	return rank
}

func (r *ranking) groups() []Group {
	groups := make([]Group, 0, len(r.totals))
	for rank, name := range r.names {
		groups = append(groups, Group{name.engine, name.name, r.totals[rank].figures()})
	}
	if rest := &r.totals[len(r.names)]; rest.counts[requests] > 0 {
		groups = append(groups, Group{Name: Other, Figures: rest.figures()})
	}
	return groups
}

// stepTotals turns rows that come in order of time into steps.
type stepTotals struct {
	start  int64
	all    totals
	models []totals
	done   []Step
}

func (s *stepTotals) merge(start int64, modelRank int, t *totals) {
	if start != s.start {
		s.finish()
		s.start = start
	}
	s.all.merge(t)
	if modelRank < len(s.models) {
		s.models[modelRank].merge(t)
	}
}

func (s *stepTotals) finish() {
	if s.all.counts[requests] == 0 {
		return
	}
	step := Step{Start: time.Unix(s.start, 0), Figures: s.all.figures(), Models: make([]Figures, len(s.models))}
	s.all.reset()
	for i := range s.models {
		step.Models[i] = s.models[i].figures()
		s.models[i].reset()
	}
	s.done = append(s.done, step)
}
