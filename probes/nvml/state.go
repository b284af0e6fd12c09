package nvml

import (
	"math"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

type (
	memoryInfo  struct{ total, _, used int64 }
	utilization struct{ gpu, _ uint32 }
)

func openState(path string) (sensor.Sensor, error) {
	s, err := open(path)
	if err != nil {
		return nil, err
	}
	var (
		memory      = getter[memoryInfo](s, "nvmlDeviceGetMemoryInfo")
		busy        = getter[utilization](s, "nvmlDeviceGetUtilizationRates")
		reasons     = getter[uint64](s, "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
		temperature func(d device, thermometer int32, celsius *uint32) code
		clock       func(d device, kind int32, megahertz *uint32) code
		getName     func(d device, name *[96]byte, size uint32) code
	)
	s.bind(&temperature, "nvmlDeviceGetTemperature")
	s.bind(&clock, "nvmlDeviceGetClockInfo")
	s.bind(&getName, "nvmlDeviceGetName")

	// Each figure is optional, since support for it differs by GPU and driver.
	read := func() (state sensor.State, err error) {
		for i, d := range s.devices {
			gpu := sensor.GPUState{ID: deviceID(i)}
			var name [96]byte
			if getName != nil && getName(d, &name, uint32(len(name))) == success {
				gpu.Name = dylib.Text(name[:])
			}
			if m, c := memory(d); c == success {
				gpu.MemoryTotal, gpu.MemoryUsed = &m.total, &m.used
			}
			if u, c := busy(d); c == success {
				gpu.Busy = new(float64(u.gpu) / 100)
			}
			const smClock = 1 // of the cores that compute
			var megahertz uint32
			if clock != nil && clock(d, smClock, &megahertz) == success && megahertz > 0 {
				gpu.ClockMHz = new(float64(megahertz))
			}
			state.GPUs = append(state.GPUs, gpu)
			var celsius uint32
			if temperature != nil && temperature(d, 0, &celsius) == success {
				state.Temperatures = append(state.Temperatures, sensor.Temperature{ID: gpu.ID, Celsius: float64(celsius)})
			}
			if mask, c := reasons(d); c == success {
				state.Add(throttling(mask))
			} else {
				err = s.failure("reading the throttle reasons of "+gpu.ID, c)
			}
		}
		return state, err
	}
	return sensor.Holding{Func: read, Release: s.Close}, nil
}

// throttling reads a mask of clock event reasons. Only two of them are heat; being idle, or
// set to a fixed clock, is no throttling at all.
func throttling(mask uint64) (state sensor.State) {
	state.Thermal = sensor.Nominal
	for _, reason := range []struct {
		bit   uint64
		name  string
		level sensor.Thermal
	}{
		{0x04, "power_cap", ""},
		{0x08, "hardware_slowdown", ""},
		{0x20, "software_thermal", sensor.Fair},
		{0x40, "hardware_thermal", sensor.Serious},
		{0x80, "power_brake", ""},
	} {
		if mask&reason.bit != 0 {
			state.ThrottleReasons = append(state.ThrottleReasons, reason.name)
			state.Condition = state.Worst(sensor.Condition{Thermal: reason.level})
		}
	}
	return state
}

// processInfo is nvmlProcessInfo_t.
type processInfo struct {
	pid, _ uint32
	bytes  uint64 // all ones if unknown
	_      [2]uint32
}

// ProcessMemory returns the GPU memory of each process that holds some, or nil without NVML.
func ProcessMemory(path string) map[int]int64 {
	s, err := open(path)
	if err != nil {
		return nil
	}
	defer s.Close()
	total := map[int]int64{}
	for _, d := range s.devices {
		// An engine on Vulkan is a graphics client. One that is on both lists counts once.
		held := map[int]int64{}
		for _, list := range []string{"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"} {
			for _, p := range s.processes(d, list) {
				if p.bytes <= math.MaxInt64 {
					held[int(p.pid)] = int64(p.bytes)
				}
			}
		}
		for pid, bytes := range held {
			total[pid] += bytes
		}
	}
	return total
}

func (s *session) processes(d device, function string) []processInfo {
	var list func(d device, count *uint32, items *processInfo) code
	if !s.bind(&list, function) {
		return nil
	}
	items, _ := fetch(func(items *processInfo, count *uint32) code { return list(d, count, items) })
	return items
}
