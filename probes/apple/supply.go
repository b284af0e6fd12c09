package apple

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

func (p Paths) openBattery() (sensor.Sensor, error) {
	const unlimited = -2 // kIOPSTimeRemainingUnlimited
	var secondsLeft func() float64
	if err := dylib.Bind(p.IOKit, dylib.Symbols{"IOPSGetTimeRemainingEstimate": &secondsLeft}); err != nil {
		return nil, err
	}
	return sensor.Func(func() (state sensor.State, _ error) {
		state.Supply = sensor.Battery
		if secondsLeft() == unlimited {
			state.Supply = sensor.Mains
		}
		return state, nil
	}), nil
}

func (p Paths) openPowerMode() (sensor.Sensor, error) {
	return sensor.Func(func() (state sensor.State, err error) {
		const patience = 2 * time.Second // the other readings wait behind this one
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		settings, err := exec.CommandContext(ctx, p.PMSet, "-g").Output() //nolint:gosec // a system tool, or a test's stand-in
		if err != nil {
			return state, fmt.Errorf("%s -g: %w", p.PMSet, err)
		}
		state.PowerMode = powerMode(string(settings))
		if state.PowerMode == "" {
			err = sensor.Absent("this Mac has no power modes", nothingToFix)
		}
		return state, err
	}), nil
}

// powerMode finds the setting, which is powermode on Macs with a high mode and else lowpowermode.
func powerMode(settings string) sensor.PowerMode {
	modes := map[string]sensor.PowerMode{"0": sensor.AutomaticPower, "1": sensor.LowPower, "2": sensor.HighPower}
	for line := range strings.Lines(settings) {
		if f := strings.Fields(line); len(f) >= 2 && (f[0] == "powermode" || f[0] == "lowpowermode") {
			return modes[f[1]]
		}
	}
	return ""
}
