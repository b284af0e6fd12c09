package bench

import (
	"slices"

	"asiai-proxy/internal/stats"
)

func (m metric) chart() Chart {
	if m.isTime {
		return Chart{Title: m.title + " (lower is better)", Unit: "ms"}
	}
	return Chart{Title: m.title + " (higher is better)", Unit: "tok/s"}
}

// addBar adds the median of the values, with their range.
func (c *Chart) addBar(label string, values []float64) {
	if len(values) == 0 {
		return
	}
	bar := Bar{Label: label, Value: stats.Median(values)}
	if len(values) > 1 {
		bar.Low, bar.High = slices.Min(values), slices.Max(values)
	}
	c.Bars = append(c.Bars, bar)
}

// bars charts a metric with a bar for each result.
func (r *Report) bars(m metric) Chart {
	chart := m.chart()
	for _, result := range r.Results {
		chart.addBar(r.label(result.Contender), m.sample(result.Runs).All())
	}
	return chart
}

// lines charts a figure against the points of a sweep, with a line for each contender.
func (r *Report) lines(title, unit, axis string, pick func(*Result) *float64) Chart {
	chart := Chart{Title: title, Unit: unit, XTitle: axis}
	for _, results := range r.byContender() {
		series := Series{Name: r.label(results[0].Contender)}
		for _, result := range results {
			if y := pick(result); y != nil {
				series.Points = append(series.Points, XY{result.x(), *y, result.Point.String()})
			}
		}
		if len(series.Points) > 0 {
			chart.Series = append(chart.Series, series)
		}
	}
	return chart
}
