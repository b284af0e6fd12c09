package powermetrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func plist(elapsed time.Duration, cpuMilliwatts float64) string {
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
<key>is_delta</key><true/>
<key>elapsed_ns</key><integer>%d</integer>
<key>gpu</key><dict><key>gpu_power</key><real>1</real></dict>
<key>processor</key>
<dict>
<key>clusters</key><array><dict><key>cpu_power</key><real>1</real></dict></array>
<key>cpu_power</key><real>%v</real>
<key>gpu_power</key><real>70924.6</real>
<key>ane_power</key><real>0</real>
</dict>
</dict>
</plist>
`, elapsed, cpuMilliwatts)
}

func wantWatts(t *testing.T, want, got map[string]float64, err error) {
	t.Helper()
	if d := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); d != "" || err != nil {
		t.Errorf("%v; -want +got:\n%s", err, d)
	}
}

func TestRunAgainstAFakeCommand(t *testing.T) {
	// It ignores the signal, as root's process does when sudo fails to pass it on.
	script := `trap '' TERM; while printf '%s' "$0"; do sleep 0.01; printf '\000'; done`
	// Each report claims an hour, so that however late one comes, the window is covered.
	run, err := Start(t.Context(), "sh", "-c", script, plist(time.Hour, 835.188))
	if err != nil {
		t.Fatal(err)
	}
	from := time.Now().Add(-2 * time.Hour)
	watts, err := run.Mean(t.Context(), from, time.Now())
	wantWatts(t, map[string]float64{"gpu": 70.9246, "cpu": 0.835188, "ane": 0}, watts, err)
	run.Stop()
	if _, err := run.Mean(t.Context(), from, time.Now()); err == nil {
		t.Error("there is a mean for time after the end")
	}
}

func TestStartNamesTheCause(t *testing.T) {
	for cause, command := range map[string][]string{
		"a password is required": {"sh", "-c", "echo 'sudo: a password is required' >&2; exit 1"},
		"no such file":           {"/no/such/program"},
		"no elapsed_ns":          {"echo", "<plist></plist>"},
		"too long":               {"yes"},
	} {
		if _, err := Start(t.Context(), command...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", command, err)
		}
	}
}

func TestMeanWeighsByOverlap(t *testing.T) {
	start := time.Now()
	at := func(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }
	var reports []report
	for i, watts := range []map[string]float64{{"gpu": 99}, {"gpu": 10, "cpu": 1}, {"gpu": 20}, {"gpu": 40, "cpu": 1}} {
		reports = append(reports, report{at(float64(i + 1)), time.Second, watts})
	}
	watts, err := mean(reports, at(1.5), at(4))
	wantWatts(t, map[string]float64{"gpu": (5 + 20 + 40) / 2.5}, watts, err)
	for _, window := range [][2]float64{{1, 2}, {-9, 2}, {3, 3}} {
		if watts, err := mean(reports, at(window[0]), at(window[1])); err == nil {
			t.Errorf("%v gave %v", window, watts)
		}
	}
}

func FuzzReportsHoldOnlySoundFigures(f *testing.F) {
	f.Add(plist(time.Second, 0) + "\x00" + plist(time.Second, -4) + "\x00<?xml")
	f.Add(strings.Replace(plist(time.Second, 1), "70924.6", "NaN", 1))
	f.Fuzz(func(t *testing.T, stream string) {
		_ = readReports(strings.NewReader(stream), func(rep report) { // an error is a fair answer
			for rail, watts := range rep.watts {
				if sound := watts > 0 && watts < 1e4 || watts == 0 && rail != "cpu"; !sound || rep.elapsed <= 0 {
					t.Errorf("got %+v", rep)
				}
			}
		})
	})
}
