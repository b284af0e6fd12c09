package sysfs

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"github.com/samber/lo"
)

// Services goes by the owner of each socket, which anyone may read. An account that runs
// one service and nothing else, as Ollama's does, leaves no doubt whose socket it is.
func (p processes) Services() map[netip.AddrPort]int {
	proc, err := procfs.NewFS(string(p.proc))
	if err != nil {
		return nil
	}
	// Either family may be switched off.
	four, _ := proc.NetTCP() //nolint:staticcheck // netlink is faster, but this is seldom read, and works under any root
	six, _ := proc.NetTCP6() //nolint:staticcheck // likewise
	byUser := map[uint64][]stat{}
	for pid, s := range p.stats {
		var user uint64
		_, ids, _ := strings.Cut(p.of(pid).text("status"), "\nUid:")
		if _, err := fmt.Sscan(ids, &user); err == nil { // else it has ended
			byUser[user] = append(byUser[user], s)
		}
	}
	services := map[netip.AddrPort]int{}
	for _, socket := range slices.Concat(four, six) {
		const listening, root = 0x0A, 0
		if ip, ok := netip.AddrFromSlice(socket.LocalAddr); ok && socket.St == listening && socket.UID != root {
			services[netip.AddrPortFrom(ip.Unmap(), uint16(socket.LocalPort))] = soleService(byUser[socket.UID])
		}
	}
	return services
}

// soleService returns the process that init started and from which all the others descend, or 0.
// A terminal's shells would have sessions of their own.
func soleService(all []stat) int {
	heads := lo.Reject(all, func(s stat, _ int) bool {
		return slices.ContainsFunc(all, func(other stat) bool { return other.PID == s.Parent })
	})
	if len(heads) != 1 || heads[0].Parent != 1 || !lo.EveryBy(all, func(s stat) bool { return s.session == heads[0].session }) {
		return 0
	}
	return heads[0].PID
}
