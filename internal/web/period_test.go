package web

import (
	"testing"
	"time"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/store"
)

func TestPeriodsFitEveryTimeZone(t *testing.T) {
	db := storetest.New(t)
	for offset := -12 * time.Hour; offset <= 14*time.Hour; offset += 195 * time.Minute {
		zone := time.FixedZone("", int(offset.Seconds()))
		for hour := range 24 {
			now := evening().Add(time.Duration(hour) * time.Hour).In(zone)
			for _, p := range periods() {
				start := p.start(now)
				if end := start.Add(p.length()); !end.After(now) || end.Sub(now) > p.step {
					t.Fatalf("at %v the %s ends at %v", now, p.key, end)
				}
				if used, err := db.Usage(p.query(now, store.Filter{})); err != nil || !used.Since.Equal(start) {
					t.Fatalf("at %v the %s starts at %v, but its rollups at %v (%v)", now, p.key, start, used.Since, err)
				}
				if ticks := len(p.frame(now).XTicks); ticks < 4 || ticks > 6 {
					t.Errorf("at %v the %s has %d ticks", now, p.key, ticks)
				}
				if p.step == day && start.Hour() > 3 && start.Hour() < 21 {
					t.Errorf("days start at %v", start)
				}
			}
		}
	}
}
