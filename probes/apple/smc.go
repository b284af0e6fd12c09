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

	smcFloat = 'f'<<24 | 'l'<<16 | 't'<<8 | ' '
)

// An smc is a connection to the System Management Controller, and the keys to read through it.
type smc struct {
	*registry
	call       func(connection, selector uint32, in *smcMessage, inSize uintptr, out *smcMessage, outSize *uintptr) int32
	disconnect func(connection uint32) int32
	connection uint32
	keys       []uint32
}

func (p Paths) openSMC() (*smc, error) {
	var (
		open     func(service, task, kind uint32, connection *uint32) int32
		taskSelf func() uint32
	)
	r, err := openRegistry(p)
	if err != nil {
		return nil, err
	}
	s := &smc{registry: r}
	err = errors.Join(dylib.Bind(p.System, dylib.Symbols{"mach_task_self": &taskSelf}), dylib.Bind(p.IOKit, dylib.Symbols{
		"IOServiceOpen": &open, "IOConnectCallStructMethod": &s.call, "IOServiceClose": &s.disconnect,
	}))
	if err != nil {
		return nil, err
	}
	err = sensor.Absent("there is no SMC", onlyRealMacs)
	r.services("AppleSMC", func(service uint32) {
		if err == nil || r.name(service) != "AppleSMCKeysEndpoint" {
			return
		}
		err = nil
		if code := open(service, taskSelf(), 0, &s.connection); code != 0 {
			err = fmt.Errorf("opening the SMC failed with code %d", code)
		}
	})
	return s, err
}

func (s *smc) Close() { s.disconnect(s.connection) }

func (s *smc) ask(in smcMessage) (out smcMessage, ok bool) {
	size := unsafe.Sizeof(in)
	code := s.call(s.connection, smcSelector, &in, size, &out, &size)
	return out, code == 0 && out.result == 0
}

func smcKey(name string) uint32 { return binary.BigEndian.Uint32([]byte(name)) }
func smcName(key uint32) string { return string(binary.BigEndian.AppendUint32(nil, key)) }

// want adds to the keys those that this Mac has as floats. It reports whether none had another type.
func (s *smc) want(names ...string) (allFloats bool) {
	allFloats = true
	for _, name := range names {
		info, exists := s.ask(smcMessage{command: smcKeyInfo, key: smcKey(name)})
		if exists && info.dataType == smcFloat && info.size == 4 {
			s.keys = append(s.keys, smcKey(name))
		} else if exists {
			allFloats = false
		}
	}
	return allFloats
}

// float returns NaN for a key that cannot be read.
func (s *smc) float(key uint32) float64 {
	out, ok := s.ask(smcMessage{command: smcRead, key: key, size: 4, dataType: smcFloat})
	if !ok {
		return math.NaN()
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(out.data[:])))
}

func (s *smc) Dump(w *bytes.Buffer) {
	for _, key := range s.keys {
		fmt.Fprintf(w, "%q\t%.1f\n", smcName(key), s.float(key))
	}
}
