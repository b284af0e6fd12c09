package sysfs

import (
	"bytes"
	"slices"
	"time"

	"asiai-proxy/probes/sensor"
)

type amdCard struct {
	id, rail      string
	device, hwmon dir
	powerFile     string
	integrator    sensor.Integrator
}

func (d dir) amdCards() (cards []*amdCard) {
	for _, hwmon := range d.sub("sys/class/hwmon").list("hwmon*") {
		if hwmon.text("name") != "amdgpu" {
			continue
		}
		card := &amdCard{id: "amdgpu-" + hwmon.name(), rail: sensor.GPU, device: hwmon.sub("device"), hwmon: hwmon}
		// Only an APU has a north bridge's voltage, and its power includes the CPU's.
		if hwmon.text("in1_label") == "vddnb" {
			card.rail = sensor.SoC
		}
		for _, file := range []string{"power1_input", "power1_average"} {
			if len(hwmon.list(file)) > 0 {
				card.powerFile = file
			}
		}
		cards = append(cards, card)
	}
	return cards
}

func noAMDCard() error {
	return sensor.Absent("there is no amdgpu device with this sensor", nothingToFix)
}

// asleep says whether the card is powered down. Reading its sensors then fails, or wakes it.
func (c *amdCard) asleep() bool { return c.device.text("power/runtime_status") == "suspended" }

type amdPower []*amdCard

func (d dir) openAMDPower() (sensor.Sensor, error) {
	cards := slices.DeleteFunc(d.amdCards(), func(c *amdCard) bool { return c.powerFile == "" })
	if len(cards) == 0 {
		return nil, noAMDCard()
	}
	return amdPower(cards), nil
}

func (cards amdPower) Read() (reading sensor.Reading, err error) {
	for _, card := range cards {
		var microwatts int64
		if !card.asleep() {
			var readErr error
			microwatts, readErr = card.hwmon.number(card.powerFile)
			if readErr != nil {
				err = readErr
				continue
			}
		}
		now := time.Now()
		reading.Counters = append(reading.Counters, sensor.Counter{
			ID: card.id, Source: "amdgpu", Rail: card.rail,
			Joules: card.integrator.Add(now, float64(microwatts)/1e6), At: now, Lag: sensor.IntegratorLag,
		})
	}
	return reading, err
}

func (cards amdPower) Dump(w *bytes.Buffer) {
	for _, card := range cards {
		card.hwmon.dump(w, "power1_average", "power1_input", "in1_label", "device/power/runtime_status")
	}
}

func (amdPower) Close() {}

func (d dir) openAMDState() (sensor.Sensor, error) {
	cards := d.amdCards()
	if len(cards) == 0 {
		return nil, noAMDCard()
	}
	return sensor.Func(func() (state sensor.State, _ error) {
		for _, card := range cards {
			if card.asleep() {
				continue
			}
			gpu := sensor.GPUState{
				ID: card.id, Name: card.device.text("product_name"),
				MemoryUsed: card.device.optional("mem_info_vram_used"), MemoryTotal: card.device.optional("mem_info_vram_total"),
			}
			if percent, err := card.device.number("gpu_busy_percent"); err == nil {
				gpu.Busy = new(float64(percent) / 100)
			}
			if hertz, err := card.hwmon.number("freq1_input"); err == nil && hertz > 0 {
				gpu.ClockMHz = new(float64(hertz) / 1e6)
			}
			state.GPUs = append(state.GPUs, gpu)
			if celsius, ok := card.hwmon.celsius("temp1_input"); ok {
				state.Temperatures = append(state.Temperatures, sensor.Temperature{ID: card.id, Celsius: celsius})
			}
		}
		return state, nil
	}), nil
}
