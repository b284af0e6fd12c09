package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"asiai-proxy/internal/chart"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/summary"
	"asiai-proxy/proxy"
)

var (
	//go:embed templates/*.html
	templateFiles embed.FS
	//go:embed assets/style.css
	styleSheet string
	//go:embed assets/script.js
	script string
)

// A page is a view in its frame.
type page struct {
	view
	Live          *live // nil in a file
	Version, Zone string
}

// assets are written into each page, so that a page and a report file are made the same way.
type assets struct {
	Style  template.CSS
	Script template.JS
	Policy string // lets in these two by their hashes, and nothing else
}

var inlined = sync.OnceValue(func() assets {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return assets{
		Style: template.CSS(styleSheet), Script: template.JS(script),
		Policy: "default-src 'none'; base-uri 'none'; img-src data:; style-src " + hash(styleSheet) + "; script-src " + hash(script),
	}
})

var templates = sync.OnceValue(func() *template.Template {
	var all *template.Template
	all = template.New("").Funcs(template.FuncMap{
		"assets": inlined,
		"root":   func() string { return proxy.OwnPrefix },
		// The template action takes only a constant name.
		"include": func(name string, data any) (template.HTML, error) {
			var out strings.Builder
			err := all.ExecuteTemplate(&out, name, data)
			return template.HTML(out.String()), err
		},
		"json": func(value any) (string, error) {
			encoded, err := json.Marshal(value)
			return string(encoded), err
		},
		"cell": func(text string) string {
			if text == report.Absent {
				return absent
			}
			return text
		},
		"comma":  humanize.Comma,
		"tokens": optional(compact),
		"number": optional(report.Number),
		"millis": optional(report.Millis),
		"share":  optional(report.Share),
		"energy": optional(summary.Energy),
		"rails":  report.Rails,
		"lost":   optional(summary.Lost),
	})
	return template.Must(all.ParseFS(templateFiles, "templates/*.html"))
})

const absent = "–"

func optional[T any](format func(T) string) func(*T) string {
	return func(figure *T) string {
		if figure == nil {
			return absent
		}
		return format(*figure)
	}
}

// compact gives a count in full while it is short, and then as 1.23M.
func compact(n int64) string {
	switch {
	case n < 1e6:
		return humanize.Comma(n)
	case n < 999.5e6:
		return report.Number(float64(n)/1e6) + "M"
	}
	return report.Number(float64(n)/1e9) + "B"
}

// part returns a length as a share of a whole, which may be nothing.
func part(length, whole float64) chart.Percent {
	if whole <= 0 {
		return 0
	}
	return chart.Percent(100 * length / whole)
}

// A figure is a chart under its title. With nothing to draw, it says Empty.
type figure struct {
	Title, About, XTitle, Empty string
	*chart.Drawing
}

// seriesColours is how many series the style sheet can tell apart.
const seriesColours = 6

func colour(n int) string { return "c" + string(rune('0'+n%seriesColours)) }
