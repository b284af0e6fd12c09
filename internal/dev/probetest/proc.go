package probetest

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A Socket is a TCP socket in a fixture.
type Socket struct {
	PID         int    // 0 if the files of its process cannot be read
	Local, Peer string // with no peer, it listens
	User        int
}

// WriteSockets makes these the only sockets of the fixture under root.
func WriteSockets(tb testing.TB, root string, sockets ...Socket) {
	tb.Helper()
	old, err := filepath.Glob(filepath.Join(root, "proc/*/fd"))
	check(tb, err)
	for _, files := range old {
		check(tb, os.RemoveAll(files))
	}
	tables := map[string]string{"proc/net/tcp": "heading", "proc/net/tcp6": "heading"}
	for i, s := range sockets {
		table, state, peer, inode := "proc/net/tcp", "01", s.Peer, 5000+i
		if peer == "" {
			state, peer = "0A", s.Local
		}
		if netip.MustParseAddrPort(s.Local).Addr().Is6() {
			table += "6"
		}
		tables[table] += fmt.Sprintf("\n%d: %s %s %s 0:0 0:0 0 %d 0 %d", i, kernelAddress(s.Local), kernelAddress(peer), state, s.User, inode)
		if s.PID != 0 {
			files := filepath.Join(root, "proc", fmt.Sprint(s.PID), "fd")
			check(tb, os.MkdirAll(files, 0o700))
			check(tb, os.Symlink(fmt.Sprintf("socket:[%d]", inode), filepath.Join(files, fmt.Sprint(3+i))))
		}
	}
	WriteFiles(tb, root, tables)
}

func kernelAddress(address string) string {
	parsed := netip.MustParseAddrPort(address)
	ip := parsed.Addr().AsSlice()
	for word := range slices.Chunk(ip, 4) {
		slices.Reverse(word)
	}
	return fmt.Sprintf("%X:%04X", ip, parsed.Port())
}

// WriteLoad gives the fixture under root two cores, each of which was busy and idle for so many seconds.
func WriteLoad(tb testing.TB, root string, busy, idle int) {
	tb.Helper()
	times := fmt.Sprintf(" %d 0 0 %d 0 0 0 0 0 0", 100*busy, 100*idle)
	WriteFiles(tb, root, map[string]string{"proc/stat": "cpu " + times + "\ncpu0" + times + "\ncpu1" + times})
}

// WriteTimes lists a process in the fixture under root, with its own and its ended children's CPU seconds.
func WriteTimes(tb testing.TB, root string, pid, parent int, name string, own, collected int) {
	tb.Helper()
	WriteFiles(tb, root, map[string]string{
		fmt.Sprint("proc/", pid, "/stat"): fmt.Sprintf("%d (%s) S %d 1 1 0 0 0 0 0 0 0 %d 0 %d 0", pid, name, parent, 100*own, 100*collected),
	})
}
