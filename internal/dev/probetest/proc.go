package probetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// WriteListener makes a process of the fixture under root the only one that listens, on a port.
func WriteListener(tb testing.TB, root string, pid, port int) {
	tb.Helper()
	inode := 5000 + pid
	WriteFiles(tb, root, map[string]string{
		"proc/net/tcp": fmt.Sprintf("heading\n0: 0100007F:%04X 00000000:0000 0A 0:0 0:0 0 0 0 %d", port, inode),
	})
	files := filepath.Join(root, "proc", fmt.Sprint(pid), "fd")
	check(tb, os.MkdirAll(files, 0o700))
	check(tb, os.Symlink(fmt.Sprintf("socket:[%d]", inode), filepath.Join(files, "3")))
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
