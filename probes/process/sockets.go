package process

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/samber/lo"
	psnet "github.com/shirou/gopsutil/v4/net"

	"asiai-proxy/internal/engine"
)

// sockets are the machine's TCP sockets. Another user's have no process on Linux, and are missing on macOS.
type sockets struct{ listening, connected []socket }

type socket struct {
	pid         int
	local, peer netip.AddrPort
}

func newSockets(all []psnet.ConnectionStat, system System) (s sockets) {
	services := sync.OnceValue(system.Services)
	for _, c := range all {
		found := socket{int(c.Pid), addressOf(c.Laddr, c.Family), addressOf(c.Raddr, c.Family)}
		switch c.Status {
		case "LISTEN":
			if found.pid == 0 {
				found.pid = services()[found.local]
			}
			s.listening = append(s.listening, found)
		case "ESTABLISHED":
			s.connected = append(s.connected, found)
		}
	}
	return s
}

func addressOf(a psnet.Addr, family uint32) netip.AddrPort {
	ip, err := netip.ParseAddr(a.IP)
	if err != nil { // lsof writes * for any address
		ip = lo.Ternary(family == syscall.AF_INET, netip.IPv4Unspecified(), netip.IPv6Unspecified())
	}
	return netip.AddrPortFrom(ip.Unmap().WithZone(""), uint16(a.Port))
}

// listeners returns the processes that may get a connection to host:port. It has none if one of them is unseen.
func (s sockets) listeners(address string) []int {
	var pids []int
	for _, destination := range destinations(address) {
		// The most specific socket wins, and one on [::] takes IPv4 too.
		choices := []netip.Addr{destination.Addr(), netip.IPv4Unspecified(), netip.IPv6Unspecified()}
		if destination.Addr().Is6() {
			choices = slices.Delete(choices, 1, 2)
		}
		for _, ip := range choices {
			bound := netip.AddrPortFrom(ip, destination.Port())
			owners := lo.FilterMap(s.listening, func(l socket, _ int) (int, bool) { return l.pid, l.local == bound })
			if len(owners) > 0 {
				pids = append(pids, owners...)
				break
			}
		}
	}
	if slices.Contains(pids, 0) {
		return nil
	}
	return lo.Uniq(pids)
}

// destinations returns where a connection to host:port may arrive.
func destinations(address string) []netip.AddrPort {
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16) // nothing listens on 0
	four, six := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)), netip.AddrPortFrom(netip.IPv6Loopback(), uint16(port))
	switch ip, err := netip.ParseAddr(cmp.Or(host, "0.0.0.0")); {
	case err == nil && !ip.IsUnspecified():
		return []netip.AddrPort{netip.AddrPortFrom(ip.Unmap().WithZone(""), uint16(port))}
	case err == nil && ip.Is4():
		return []netip.AddrPort{four}
	case err == nil || engine.IsLoopback(host):
		return []netip.AddrPort{four, six}
	}
	return nil
}

// servers returns every process that is seen to listen.
func (s sockets) servers() []int {
	return lo.Uniq(lo.Compact(lo.Map(s.listening, func(l socket, _ int) int { return l.pid })))
}

// callOut reports whether one of the processes is the client of a server that is not among them.
func (s sockets) callOut(pids []int) bool {
	own := func(a netip.AddrPort) bool {
		return slices.ContainsFunc(s.listening, func(l socket) bool { return l.local.Port() == a.Port() && slices.Contains(pids, l.pid) })
	}
	return slices.ContainsFunc(s.connected, func(c socket) bool {
		return slices.Contains(pids, c.pid) && !own(c.local) && (!own(c.peer) || c.peer.Addr() != c.local.Addr())
	})
}
