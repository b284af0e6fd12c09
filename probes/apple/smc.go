package apple

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

// smcMessage is the 80-byte structure that goes to the System Management Controller and back.
type smcMessage struct {
	key      uint32 // four letters, the first in the top byte
	_        [24]byte
	size     uint32
	dataType uint32
	_        [4]byte
	result   uint8
	_        uint8
	command  uint8
	_        uint8
	index    uint32
	data     [32]byte
}

const (
	smcSelector = 2
	smcRead     = 5
	smcKeyAt    = 8
	smcKeyInfo  = 9

	smcKeyCount = '#'<<24 | 'K'<<16 | 'E'<<8 | 'Y'
	smcFloat    = 'f'<<24 | 'l'<<16 | 't'<<8 | ' '
	maxSMCKeys  = 1 << 14 // a Mac has a few thousand
)

// smc reads the die's thermometers.
type smc struct {
	call       func(connection, selector uint32, in *smcMessage, inSize uintptr, out *smcMessage, outSize *uintptr) int32
	disconnect func(connection uint32) int32
	connection uint32
	keys       []uint32
}

func (p Paths) openSMC() (sensor.Sensor, error) {
	s := &smc{}
	if err := s.connect(p); err != nil {
		return nil, err
	}
	count, _ := s.ask(smcMessage{command: smcRead, key: smcKeyCount, size: 4})
	for i := range min(binary.BigEndian.Uint32(count.data[:]), maxSMCKeys) {
		entry, ok := s.ask(smcMessage{command: smcKeyAt, index: i})
		if !ok || smcPart(entry.key) == "" {
			continue
		}
		if info, ok := s.ask(smcMessage{command: smcKeyInfo, key: entry.key}); ok && info.dataType == smcFloat && info.size == 4 {
			s.keys = append(s.keys, entry.key)
		}
	}
	if len(s.keys) == 0 {
		s.Close()
		return nil, sensor.Absent("the SMC lists no CPU or GPU thermometer", "Update to macOS 14 or later.")
	}
	return s, nil
}

func (s *smc) connect(p Paths) error {
	var (
		matching func(class string) ref
		services func(port uint32, matching ref, iterator *uint32) int32 // consumes matching
		next     func(iterator uint32) uint32
		getName  func(entry uint32, name *[128]byte) int32
		open     func(service, task, kind uint32, connection *uint32) int32
		release  func(object uint32) int32
		taskSelf func() uint32
	)
	err := errors.Join(dylib.Bind(p.System, dylib.Symbols{"mach_task_self": &taskSelf}), dylib.Bind(p.IOKit, dylib.Symbols{
		"IOServiceMatching": &matching, "IOServiceGetMatchingServices": &services, "IOIteratorNext": &next,
		"IORegistryEntryGetName": &getName, "IOServiceOpen": &open, "IOObjectRelease": &release,
		"IOConnectCallStructMethod": &s.call, "IOServiceClose": &s.disconnect,
	}))
	if err != nil {
		return err
	}
	err = sensor.Absent("there is no SMC", onlyRealMacs)
	var iterator uint32
	if services(0, matching("AppleSMC"), &iterator) != 0 || iterator == 0 {
		return err
	}
	defer release(iterator)
	for service := next(iterator); service != 0; service = next(iterator) {
		var name [128]byte
		if err != nil && getName(service, &name) == 0 && dylib.Text(name[:]) == "AppleSMCKeysEndpoint" {
			err = nil
			if code := open(service, taskSelf(), 0, &s.connection); code != 0 {
				err = fmt.Errorf("opening the SMC failed with code %d", code)
			}
		}
		release(service)
	}
	return err
}

func (s *smc) Close() { s.disconnect(s.connection) }

func (s *smc) ask(in smcMessage) (out smcMessage, ok bool) {
	size := unsafe.Sizeof(in)
	code := s.call(s.connection, smcSelector, &in, size, &out, &size)
	return out, code == 0 && out.result == 0
}

func smcName(key uint32) string { return string(binary.BigEndian.AppendUint32(nil, key)) }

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

func (s *smc) celsius(key uint32) float64 {
	out, ok := s.ask(smcMessage{command: smcRead, key: key, size: 4, dataType: smcFloat})
	if !ok {
		return math.NaN()
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(out.data[:])))
}

// Read gives the hottest thermometer of each part.
func (s *smc) Read() (reading sensor.Reading, err error) {
	hottest := map[string]float64{}
	for _, key := range s.keys {
		if celsius := s.celsius(key); sensor.Plausible(celsius) {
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

func (s *smc) Dump(w *bytes.Buffer) {
	for _, key := range s.keys {
		fmt.Fprintf(w, "%q\t%.1f\n", smcName(key), s.celsius(key))
	}
}
