package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type row struct {
	title  string
	span   uint32 // each panel's width, of 24
	panels []panel
	repeat string // a variable, for each of whose values the row stands once
}

// A panel is built once its id and width are known.
type panel func(id, span uint32) cog.Builder[dashboard.Panel]

type query struct {
	expr, legend string
	exemplars    bool
	levelAxis    bool // drawn against the thermal levels, on the right
}

//nolint:staticcheck // The schema that succeeds this one needs Grafana 12; every version reads this one.
func layout() *dashboard.DashboardBuilder {
	board := dashboard.NewDashboardBuilder("asiai-proxy").
		Uid("asiai-proxy").
		Description("Speed, errors, power and benchmarks of local LLM engines").
		Tags([]string{"llm", "opentelemetry"}).
		Time("now-1h", "now").
		Refresh("30s").
		Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(filter("host", "Host", `target_info{job="asiai-proxy"}`, "host_name")).
		WithVariable(filter("engine", "Engine", duration+"{"+hosts+"}", "asiai_engine")).
		WithVariable(filter("model", "Model", duration+"{"+engines+"}", "gen_ai_request_model")).
		WithVariable(filter("rails", "Energy rails", energy+"{"+live+"}", railsLabel))
	var id uint32
	for _, row := range rows() {
		id++
		heading := dashboard.NewRowBuilder(row.title).Id(id)
		if row.repeat != "" {
			heading.Repeat(row.repeat)
		}
		board.WithRow(heading)
		for _, panel := range row.panels {
			id++
			board.WithPanel(panel(id, row.span))
		}
	}
	return board
}

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

func filter(name, title, series, label string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).
		Label(title).
		Datasource(datasource()).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", series, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).
		IncludeAll(true).
		AllValue(".*")
}

// total shows one figure for the whole time range.
func total(title, unit, expr string) panel {
	return func(id, span uint32) cog.Builder[dashboard.Panel] {
		return stat.NewPanelBuilder().Id(id).Span(span).Height(4).
			Title(title).
			Unit(unit).
			Datasource(datasource()).
			ColorMode(common.BigValueColorModeNone).
			GraphMode(common.BigValueGraphModeNone).
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
			WithTarget(prometheus.NewDataqueryBuilder().RefId("A").Expr(expr).Instant())
	}
}

func chart(title, unit, description string, queries ...query) panel {
	return func(id, span uint32) cog.Builder[dashboard.Panel] {
		return series(title, unit, queries...).Id(id).Span(span).Description(description).PointSize(3)
	}
}

// points shows rare results, joined across the gaps between them.
func points(title, unit string, result query) panel {
	return func(id, span uint32) cog.Builder[dashboard.Panel] {
		return series(title, unit, result).Id(id).Span(span).PointSize(8).SpanNulls(common.BoolOrFloat64{Bool: new(true)})
	}
}

func series(title, unit string, queries ...query) *timeseries.PanelBuilder {
	built := timeseries.NewPanelBuilder().Height(8).
		Title(title).
		Unit(unit).
		Datasource(datasource()).
		AxisSoftMin(0).
		LineWidth(1).
		ShowPoints(common.VisibilityModeAlways). // a lone request makes no line
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
			DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, q := range queries {
		ref := string(rune('A' + i))
		built.WithTarget(prometheus.NewDataqueryBuilder().RefId(ref).Expr(q.expr).LegendFormat(q.legend).Exemplar(q.exemplars).Range())
		if q.levelAxis {
			built.OverrideByQuery(ref, []dashboard.DynamicConfigValue{
				{Id: "unit", Value: "none"},
				{Id: "decimals", Value: 0},
				{Id: "max", Value: 3},
				{Id: "custom.axisPlacement", Value: common.AxisPlacementRight},
				{Id: "custom.lineInterpolation", Value: common.LineInterpolationStepAfter},
				{Id: "custom.lineStyle", Value: map[string]any{"fill": "dash", "dash": []int{10, 10}}},
			})
		}
	}
	return built
}
