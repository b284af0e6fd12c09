package process

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/net"

	"asiai-proxy/internal/dev/want"
)

func TestListenersAsLsofListsThem(t *testing.T) {
	listens := func(pid int32, family uint32, ip string, port uint32) net.ConnectionStat {
		return net.ConnectionStat{Pid: pid, Family: family, Laddr: net.Addr{IP: ip, Port: port}, Status: "LISTEN"}
	}
	s := newSockets([]net.ConnectionStat{
		listens(10, syscall.AF_INET, "*", 1), listens(11, syscall.AF_INET, "*", 1),
		listens(20, syscall.AF_INET6, "*", 2), listens(21, syscall.AF_INET, "127.0.0.1", 2),
		listens(30, syscall.AF_INET6, "*", 3),
	}, thisProcessAs(""))
	for address, pids := range map[string]string{
		"127.0.0.1:1": "[10 11]", "[::1]:1": "[]", "127.0.0.1:2": "[21]", "[::1]:2": "[20]", "127.0.0.1:3": "[30]",
	} {
		want.Equal(t, address, fmt.Sprint(s.listeners(address)), pids)
	}
}
