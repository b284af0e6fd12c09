package apple_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/apple"
)

func TestWatchGPU(t *testing.T) {
	type settings = map[string]float64
	for name, c := range map[string]struct {
		first, last settings
		want        map[int]float64
	}{
		"a process's clients and queues add up": {want: map[int]float64{42: 0.3}},
		"a closed client gives no less than 0":  {last: settings{"gpu_client_closed": 1}, want: map[int]float64{42: 0}},
		"the first list is cut short":           {first: settings{"gpu_list_changes": 1}, last: settings{"gpu_list_changes": 0}},
		"the last list is cut short":            {last: settings{"gpu_list_changes": 1}},
		"no client tells its time":              {first: settings{"gpu_pid": 0}},
		"no GPU":                                {first: settings{"agx": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mac := probetest.NewMac(t)
				mac.UseVirtualTime()
				set := func(s settings) {
					for name, value := range s {
						mac.Set(name, value)
					}
				}
				set(settings{"gpu_pid": 42, "gpu_share": 0.3})
				set(c.first)
				stop := apple.WatchGPU(mac.Config().Apple)
				time.Sleep(10 * time.Second)
				set(c.last)
				if d := cmp.Diff(c.want, stop(), cmpopts.EquateApprox(1e-6, 0)); d != "" {
					t.Error(d)
				}
			})
		})
	}
}

func TestWatchGPUWithoutIOKit(t *testing.T) {
	paths := probetest.NewMac(t).Config().Apple
	paths.IOKit = "/no/such/library"
	if shares := apple.WatchGPU(paths)(); shares != nil {
		t.Errorf("got %v", shares)
	}
}
