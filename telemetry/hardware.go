package telemetry

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

// ObserveMachine exports the sensors' latest readings. A sensor that has none has no series.
func (t *Telemetry) ObserveMachine(snapshot func() probes.Snapshot) (failure error) {
	joules := declare(&failure, t.meter.Float64ObservableCounter, hardwareEnergy)
	gauge := func(n name) metric.Float64ObservableGauge {
		return declare(&failure, t.meter.Float64ObservableGauge, n)
	}
	watts, celsius, busy := gauge(hardwarePower), gauge(hardwareTemperature), gauge(gpuUtilization)
	level, limit := gauge(thermalLevel), gauge(speedLimit)
	wholeWatts, clock := gauge(hostPower), gauge(gpuClock)
	sinceBoot := func(n name) *bootCounter {
		return &bootCounter{instrument: declare(&failure, t.meter.Int64ObservableCounter, n)}
	}
	swappedIn, swappedOut := sinceBoot(swapIn), sinceBoot(swapOut)
	_, err := t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		now := snapshot()
		for _, rail := range now.Rails {
			which := metric.WithAttributes(keyHardwareID.String(rail.Name), hardwareType(rail.Name), keyPowerSource.String(rail.Source))
			o.ObserveFloat64(joules, rail.Joules, which)
			o.ObserveFloat64(watts, rail.Watts, which)
		}
		if now.SystemWatts != nil {
			o.ObserveFloat64(wholeWatts, *now.SystemWatts, metric.WithAttributes(keyHardwareID.String(sensor.System)))
		}
		swappedIn.observe(o, now.SwapIn)
		swappedOut.observe(o, now.SwapOut)
		for _, temperature := range now.Temperatures {
			o.ObserveFloat64(celsius, temperature.Celsius, metric.WithAttributes(keyHardwareID.String(temperature.ID)))
		}
		for _, gpu := range now.GPUs {
			which := metric.WithAttributes(keyHardwareID.String(gpu.ID), hardwareType(sensor.GPU))
			if gpu.Busy != nil {
				o.ObserveFloat64(busy, *gpu.Busy, which)
			}
			if gpu.ClockMHz != nil {
				o.ObserveFloat64(clock, *gpu.ClockMHz, which)
			}
		}
		if now.ThermalSpeedLimit != nil {
			levels := []sensor.Thermal{sensor.Nominal, sensor.Fair, sensor.Serious, sensor.Critical}
			o.ObserveFloat64(level, float64(slices.Index(levels, now.Thermal)))
			o.ObserveFloat64(limit, float64(*now.ThermalSpeedLimit)/100)
		}
		return nil
	}, joules, watts, celsius, busy, level, limit, wholeWatts, clock, swappedIn.instrument, swappedOut.instrument)
	return errors.Join(failure, err)
}

// A bootCounter exports a total that began at boot, less its first reading. The series claims to start
// with this process, so a backend would show all that came before as one burst.
type bootCounter struct {
	instrument metric.Int64ObservableCounter
	first      atomic.Pointer[int64]
}

func (c *bootCounter) observe(o metric.Observer, total *int64) {
	if total != nil {
		c.first.CompareAndSwap(nil, total)
		o.ObserveInt64(c.instrument, *total-*c.first.Load())
	}
}

func hardwareType(rail string) attribute.KeyValue {
	switch rail {
	case sensor.DRAM, sensor.DCS:
		return keyHardwareType.String("memory")
	case sensor.ANE:
		return keyHardwareType.String("npu") // the conventions list no neural engine
	}
	return keyHardwareType.String(rail)
}
