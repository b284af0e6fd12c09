package web

import (
	"fmt"
	"net/http"
	"time"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/store"
)

const day = 24 * time.Hour

// A period is one of the stretches of time that the overview shows.
type period struct {
	key, label, words string
	step              time.Duration
	stepWords         string
	steps             int
	// A tick is where the wall clock shows a round time. Candidates are tried at every tickSearch.
	tickSearch time.Duration
	isTick     func(time.Time) bool
	tickLayout string
}

func periods() []period {
	return []period{
		{"hour", "Hour", "hour", store.FineStep, "minute", 60, time.Minute, func(t time.Time) bool { return t.Minute()%10 == 0 }, "15:04"},
		{"day", "Day", "24 hours", store.MediumStep, "15 minutes", 96, 15 * time.Minute, func(t time.Time) bool { return t.Minute() == 0 && t.Hour()%4 == 0 }, "15:04"},
		{"month", "Month", "30 days", day, "day", 30, 15 * time.Minute, func(t time.Time) bool { return t.Minute() == 0 && t.Hour() == 0 && t.Weekday() == time.Monday }, "Jan 2"},
	}
}

// choosePeriod returns the period of that key. With none, it is the shortest that reaches back to latest.
func choosePeriod(key string, now, latest time.Time) (p period, err error) {
	for _, p = range periods() {
		if p.key == key || key == "" && !latest.Before(p.start(now)) {
			return p, nil
		}
	}
	if key != "" {
		err = refusal{http.StatusBadRequest, fmt.Sprintf("The range %q is unknown; it can be hour, day or month.", key)}
	}
	return p, err
}

func (p period) length() time.Duration { return time.Duration(p.steps) * p.step }

// start makes the last step the one that is under way. Days begin as near to local midnight as rollups allow.
func (p period) start(now time.Time) time.Time {
	var ahead time.Duration
	if _, offset := now.Zone(); p.step == day {
		ahead = (time.Duration(offset) * time.Second).Round(store.CoarseStep)
	}
	return now.Add(ahead).Truncate(p.step).Add(p.step - p.length() - ahead)
}

func (p period) query(now time.Time, filter store.Filter) store.UsageQuery {
	filter.Since = p.start(now)
	return store.UsageQuery{Filter: filter, Now: now, Groups: mostGroupsShown, Step: p.step, StepModels: seriesColours}
}

// frame returns a chart of the period with a place for each step, and no series yet.
func (p period) frame(now time.Time) (c chart.Chart) {
	start := p.start(now)
	at := func(t time.Time) chart.Percent { return part(t.Sub(start).Seconds(), p.length().Seconds()) }
	for i := range p.steps {
		from, endLayout := start.Add(time.Duration(i)*p.step), "–15:04"
		if p.step == day {
			endLayout = " to Mon 15:04"
		}
		c.Places = append(c.Places, chart.Mark{At: at(from.Add(p.step / 2)), Label: from.Format("Mon Jan 2, 15:04") + from.Add(p.step).Format(endLayout)})
	}
	for t := start; at(t) < 100; t = t.Add(p.tickSearch) {
		if p.isTick(t) {
			c.XTicks = append(c.XTicks, chart.Mark{At: at(t), Label: t.Format(p.tickLayout)})
		}
	}
	return c
}
