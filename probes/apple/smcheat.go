package apple

import (
	"encoding/binary"
	"errors"

	"asiai-proxy/probes/sensor"
)

// thermometers reads the die's temperature from the SMC.
type thermometers struct{ *smc }

func (p Paths) openThermometers() (sensor.Sensor, error) {
	const mostKeys = 1 << 14 // a Mac has a few thousand
	s, err := p.openSMC()
	if err != nil {
		return nil, err
	}
	count, _ := s.ask(smcMessage{command: smcRead, key: smcKey("#KEY"), size: 4})
	for i := range min(binary.BigEndian.Uint32(count.data[:]), mostKeys) {
		if entry, ok := s.ask(smcMessage{command: smcKeyAt, index: i}); ok && smcPart(entry.key) != "" {
			s.want(smcName(entry.key))
		}
	}
	if len(s.keys) == 0 {
		s.Close()
		return nil, sensor.Absent("the SMC lists no CPU or GPU thermometer", "Update to macOS 14 or later.")
	}
	return thermometers{s}, nil
}

// smcPart returns the part of the die that a key is a thermometer of.
func smcPart(key uint32) string {
	switch smcName(key)[:2] {
	case "Tp", "Te", "Ts":
		return sensor.CPU
	case "Tg":
		return sensor.GPU
	}
	return ""
}

// Read gives the hottest thermometer of each part.
func (s thermometers) Read() (reading sensor.Reading, err error) {
	hottest := map[string]float64{}
	for _, key := range s.keys {
		if celsius := s.float(key); sensor.Plausible(celsius) {
			hottest[smcPart(key)] = max(hottest[smcPart(key)], celsius)
		}
	}
	for _, part := range []string{sensor.CPU, sensor.GPU} {
		if celsius, ok := hottest[part]; ok {
			reading.Temperatures = append(reading.Temperatures, sensor.Temperature{ID: part, Celsius: celsius})
		}
	}
	if len(hottest) == 0 {
		err = errors.New("no thermometer of the SMC gives a plausible value")
	}
	return reading, err
}
