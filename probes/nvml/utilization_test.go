package nvml_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/nvml"
)

func TestWatchProcesses(t *testing.T) {
	type settings = map[string]float64
	crowd := map[int]float64{42: 0.8}
	for i := range 100 {
		crowd[1000+i] = 0
	}
	// Each case changes the settings for the second of four seconds, in which process 42 is otherwise at 80%.
	for name, c := range map[string]struct {
		always, meanwhile settings
		want              map[int]float64
	}{
		"steady":            {want: map[int]float64{42: 0.8}},
		"one GPU of two":    {always: settings{"gpus": 2}, want: map[int]float64{42: 0.4}},
		"a pause":           {meanwhile: settings{"busy_pid": 0}, want: map[int]float64{42: 0.6}},
		"a visitor":         {meanwhile: settings{"busy_pid": 43, "busy_percent": 40}, want: map[int]float64{42: 0.6, 43: 0.1}},
		"a long list":       {always: settings{"processes": 100}, want: crowd},
		"one failure":       {meanwhile: settings{"utilization_code": 15}},
		"an impossible one": {meanwhile: settings{"busy_percent": 4000}},
		"never a sample":    {always: settings{"busy_pid": 0}},
		"no driver":         {always: settings{"init_code": 9}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gpu := probetest.NewNVIDIA(t)
				set := func(changes settings) {
					synctest.Wait()
					for _, s := range []settings{{"busy_pid": 42, "busy_percent": 80, "utilization_code": 0}, changes} {
						for name, value := range s {
							gpu.Set(name, value)
						}
					}
				}
				set(c.always)
				stop := nvml.WatchProcesses(gpu.Path)
				time.Sleep(time.Second)
				if c.meanwhile != nil {
					set(c.meanwhile)
				}
				time.Sleep(time.Second)
				set(c.always)
				time.Sleep(2 * time.Second)
				if d := cmp.Diff(c.want, stop(), cmpopts.EquateApprox(1e-9, 0)); d != "" {
					t.Error(d)
				}
			})
		})
	}
}
