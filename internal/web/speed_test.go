package web

import (
	"fmt"
	"testing"
	"time"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/store"
	"asiai-proxy/internal/summary"
)

// BenchmarkViews times each view over HTTP, and the summary. A million requests take a gigabyte of disk.
func BenchmarkViews(b *testing.B) {
	for _, c := range []struct {
		name    string
		traffic storetest.Traffic
	}{
		{"10k", storetest.Traffic{Requests: 10_000, Models: 6, Clients: 5, Over: 30 * day}},
		{"100k", storetest.Traffic{Requests: 100_000, Models: 6, Clients: 5, Over: 30 * day}},
		{"1M", storetest.Traffic{Requests: 1_000_000, Models: 6, Clients: 5, Over: 30 * day}},
		{"1M-in-an-hour", storetest.Traffic{Requests: 1_000_000, Models: 6, Clients: 5, Over: time.Hour}},
		{"1M-endless-names", storetest.Traffic{Requests: 1_000_000, Models: 1e6, Clients: 1e6, Over: 30 * day}},
	} {
		b.Run(c.name, func(b *testing.B) {
			f, last := start(b, evening, ""), ""
			c.traffic.Until = evening()
			c.traffic.Fill(b, f.Store, func(r *record.Record) { last = r.ID })
			addBenchmark(b, f.Store, 50)
			addBenchmark(b, f.Store, 40)
			for _, v := range [][2]string{
				{"live", "live"}, {"hour", "?range=hour"}, {"day", "?range=day"}, {"month", "?range=month"},
				{"month-of-a-client", "?range=month&client=client-1"}, {"requests", "requests"}, {"request", "requests/" + last},
				{"search-in-vain", "requests?finding=stalled"}, {"benchmarks", "benchmarks"}, {"compare", "compare?id=1&id=2"},
			} {
				b.Run(v[0], func(b *testing.B) {
					for b.Loop() {
						f.get(v[1])
					}
				})
			}
			for _, days := range []int{1, 30} {
				b.Run(fmt.Sprintf("summary-%dd", days), func(b *testing.B) {
					for b.Loop() {
						used, err := f.Store.Usage(store.UsageQuery{Since: evening().AddDate(0, 0, -days), Now: evening(), Groups: summary.Groups})
						if err != nil {
							b.Fatal(err)
						}
						summary.New(used, evening(), nil).Text(report.Terminal{})
					}
				})
			}
		})
	}
}
