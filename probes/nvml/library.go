// Package nvml reads NVIDIA GPUs through the driver's management library, without cgo.
package nvml

import (
	"fmt"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

// Library is the name under which the driver installs NVML.
const Library = "libnvidia-ml.so.1"

// A code is an nvmlReturn_t.
type code int32

const (
	success          code = 0
	notFound         code = 6
	insufficientSize code = 7
	driverNotLoaded  code = 9
	// functionNotFound also stands for a function that this driver's library lacks.
	functionNotFound code = 13
)

type device uintptr

// A session is one use of the library, which counts them and is safe across threads.
type session struct {
	path     string
	devices  []device
	shutdown func() code
	describe func(code) string
}

func open(path string) (*session, error) {
	s := &session{path: path}
	var (
		initialize func() code
		count      func(*uint32) code
		handle     func(index uint32, d *device) code
	)
	err := dylib.Bind(path, dylib.Symbols{
		"nvmlInit_v2": &initialize, "nvmlShutdown": &s.shutdown, "nvmlErrorString": &s.describe,
		"nvmlDeviceGetCount_v2": &count, "nvmlDeviceGetHandleByIndex_v2": &handle,
	})
	if err != nil {
		return nil, sensor.Absent(err.Error(), "With an NVIDIA GPU, install its driver; start a container with --gpus all.")
	}
	if c := initialize(); c != success {
		return nil, &sensor.Problem{
			Err: s.failure("starting NVML", c), Absent: c == driverNotLoaded,
			Fix: "Check that nvidia-smi works; after a driver update, reboot.",
		}
	}
	var n uint32
	count(&n) // on failure there are none
	for i := range n {
		var d device
		if handle(i, &d) == success {
			s.devices = append(s.devices, d)
		}
	}
	if len(s.devices) == 0 {
		s.Close()
		return nil, sensor.Absent("NVML finds no GPU", "Check that nvidia-smi lists one.")
	}
	return s, nil
}

func (s *session) Close() { s.shutdown() }

func (s *session) failure(what string, c code) error {
	return fmt.Errorf("%s: %s (code %d)", what, s.describe(c), c)
}

// bind binds the first of the names that the library has, and says whether it had any.
func (s *session) bind(function any, names ...string) bool {
	for _, name := range names {
		if dylib.Bind(s.path, dylib.Symbols{name: function}) == nil {
			return true
		}
	}
	return false
}

// getter binds a function that fills in one value about a device.
func getter[T any](s *session, names ...string) func(device) (T, code) {
	var get func(device, *T) code
	found := s.bind(&get, names...)
	return func(d device) (value T, c code) {
		if !found {
			return value, functionNotFound
		}
		c = get(d, &value)
		return value, c
	}
}

// fetch calls a function that fills in a list, or else says how long the list is.
func fetch[T any](list func(items *T, count *uint32) code) ([]T, code) {
	const room, tries = 16, 3 // for entries that appear between two calls
	var count uint32
	for range tries {
		count += room
		items := make([]T, count)
		c := list(&items[0], &count)
		if c == success {
			return items[:min(int(count), len(items))], c
		} else if c != insufficientSize {
			return nil, c
		}
	}
	return nil, insufficientSize
}

func deviceID(index int) string { return fmt.Sprint("nvidia", index) }

// Probes returns the sensors of the library at path.
func Probes(path string) []sensor.Probe {
	return []sensor.Probe{
		{Name: "NVIDIA power (NVML)", Native: true, Energy: true, Open: func() (sensor.Sensor, error) { return openEnergy(path) }},
		{Name: "NVIDIA heat and memory (NVML)", Native: true, Open: func() (sensor.Sensor, error) { return openState(path) }},
	}
}
