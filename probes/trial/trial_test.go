package trial_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
)

// The stand-ins are broken in this process too, so a call that slips past its trial ends the tests.
func TestMain(m *testing.M) {
	probes.ServeTrials()
	os.Exit(m.Run())
}

// wantBroken waits until exactly these sensors are broken, for the reason: on a busy machine, others are slow for a while.
func wantBroken(t *testing.T, s *probes.Sampler, reason string, sensors ...string) {
	t.Helper()
	slices.Sort(sensors)
	var health []probes.Health
	for deadline := time.Now().Add(50 * time.Second); time.Now().Before(deadline); {
		health = s.Health(t.Context())
		var broken []string
		explained := true
		for _, h := range health {
			if h.Status == probes.Broken {
				broken, explained = append(broken, h.Sensor), explained && strings.Contains(h.Reason, reason)
			}
		}
		slices.Sort(broken)
		if explained && cmp.Equal(sensors, broken) {
			return
		}
	}
	t.Fatalf("want %q of %q, got %+v", reason, sensors, health)
}

func TestFaultCostsAMacThatSensorOnly(t *testing.T) {
	const segv, power = "crashed when tried in a separate process (SIGSEGV", "power (IOReport)"
	for fault, c := range map[string]struct {
		reason  string
		sensors []string
	}{
		"segv IOReportCreateSamples":            {segv, []string{power}},
		"hang IOReportCreateSubscription":       {"hangs", []string{power}},
		"abort IOServiceOpen":                   {"(SIGABRT", []string{"memory power estimate (SMC)", "system power (SMC)", "die temperature (SMC)"}},
		"exit notify_cancel":                    {"it ended the separate process", []string{"thermal level"}},
		"segv host_statistics64":                {segv, []string{"memory and swap", "swap traffic"}},
		"segv IORegistryEntryGetChildIterator":  {segv, []string{"GPU time by process"}},
		"segv proc_pid_rusage":                  {segv, []string{"memory and time by process"}},
		"segv a_function_that_is_never_reached": {},
	} {
		t.Run(fault, func(t *testing.T) {
			mac := probetest.NewMac(t)
			mac.Break(t, fault)
			s := probetest.Open(t, mac.Config())
			wantBroken(t, s, c.reason, c.sensors...)

			var rec record.Record
			window := s.Begin(time.Now())
			now := s.Measure(t.Context())
			window.End(time.Now())
			window.Fill(&rec)
			if rec.MemoryPressure != "normal" || (len(now.Rails) == 0) != slices.Contains(c.sensors, power) {
				t.Errorf("the other sensors gave %+v and %+v", rec.Machine, now)
			}
		})
	}
}
