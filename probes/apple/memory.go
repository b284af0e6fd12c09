package apple

import (
	"errors"
	"fmt"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

// vmStatistics begins with xnu's vm_statistics64, which grows with the system: a reply may be longer than was asked for.
type vmStatistics struct {
	_                 [3]uint32
	wired             uint32
	_                 [18]uint32
	purgeable         uint32
	_                 [5]uint32
	swapIns, swapOuts int64
	compressor        uint32
	_                 [2]uint32
	anonymous         uint32
	_                 [vmMostWords - 36]uint32
}

const (
	hostVMInfo64  = 4
	vmUsualWords  = 38   // asking for more than the kernel knows makes it log a complaint
	vmMostWords   = 1024 // HOST_INFO_MAX
	arrayTooLarge = -307 // MIG_ARRAY_TOO_LARGE

	swapUsedOffset = 16 // in xsw_usage
)

// virtualMemory reads the kernel's counts of pages.
type virtualMemory struct {
	sysctl     sysctl
	call       func(host uint32, flavor int32, info *vmStatistics, words *uint32) int32
	host       uint32
	words      uint32
	pageSize   int64
	statistics vmStatistics
}

func (p Paths) openVirtualMemory() (*virtualMemory, error) {
	v := &virtualMemory{words: vmUsualWords}
	var hostSelf func() uint32
	err := dylib.Bind(p.System, dylib.Symbols{"sysctlbyname": &v.sysctl, "mach_host_self": &hostSelf, "host_statistics64": &v.call})
	if err != nil {
		return nil, err
	}
	v.host = hostSelf() // once, since each call takes a reference to the port
	v.pageSize, err = v.sysctl.number("hw.pagesize", 0)
	return v, err
}

// refresh asks once more if the count is refused: a caller that asks often gets a cached reply, of the cache's length.
func (v *virtualMemory) refresh() error {
	words := v.words
	code := v.call(v.host, hostVMInfo64, &v.statistics, &words)
	if code == arrayTooLarge && words > v.words && words <= vmMostWords {
		v.words = words
		code = v.call(v.host, hostVMInfo64, &v.statistics, &words)
	}
	if code != 0 || words < vmUsualWords {
		return fmt.Errorf("host_statistics64 gave code %d and %d words", code, words)
	}
	return nil
}

func (p Paths) openMemory() (sensor.Sensor, error) {
	v, err := p.openVirtualMemory()
	if err != nil {
		return nil, err
	}
	return sensor.Func(func() (sensor.State, error) {
		total, totalErr := v.sysctl.number("hw.memsize", 0)
		swap, swapErr := v.sysctl.number("vm.swapusage", swapUsedOffset)
		if err := errors.Join(totalErr, swapErr); err != nil {
			return sensor.State{}, err
		}
		state := sensor.State{MemoryTotal: &total, SwapUsed: &swap}
		if err := v.refresh(); err != nil {
			return state, err
		}
		// Applications, wired and compressed memory; file caches are free for the taking.
		vm := &v.statistics
		pages := int64(vm.anonymous) - int64(vm.purgeable) + int64(vm.wired) + int64(vm.compressor)
		state.MemoryUsed = new(pages * v.pageSize)
		return state, nil
	}), nil
}

func (p Paths) openSwapTraffic() (sensor.Sensor, error) {
	v, err := p.openVirtualMemory()
	if err != nil {
		return nil, err
	}
	return sensor.Func(func() (sensor.State, error) {
		if err := v.refresh(); err != nil {
			return sensor.State{}, err
		}
		return sensor.State{SwapIn: new(v.statistics.swapIns * v.pageSize), SwapOut: new(v.statistics.swapOuts * v.pageSize)}, nil
	}), nil
}
