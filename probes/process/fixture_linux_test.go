package process_test

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

// A proc has a footprint of pid KiB, and twice that resident. A no-break space in its command
// stands for a space within an argument.
type proc struct {
	pid, parent int
	command     string
}

type socket = probetest.Socket

const address = "127.0.0.1:9000"

// listen gives the first process the address, and each of the others a port of its own. 0 stands for one that cannot be seen.
func listen(t *testing.T, root string, pids ...int) {
	t.Helper()
	probetest.WriteSockets(t, root, lo.Map(pids, func(pid, i int) socket { return socket{PID: pid, Local: fmt.Sprint("127.0.0.1:", 9000+i)} })...)
}

func writeProcs(t *testing.T, root string, procs ...proc) {
	t.Helper()
	for _, p := range procs {
		line := strings.NewReplacer(" ", "\x00", "\u00a0", " ").Replace(p.command + " ")
		program, _, _ := strings.Cut(line, "\x00")
		probetest.WriteFiles(t, filepath.Join(root, "proc", fmt.Sprint(p.pid)), map[string]string{
			"stat":    fmt.Sprintf("%d (%.15s) S %d 1 1 0 0 0 0 0 0 0 0 0 0 0", p.pid, path.Base(program), p.parent),
			"cmdline": line,
			"status":  fmt.Sprintf("VmRSS:\t %d kB\nRssFile:\t %d kB\nVmSwap:\t 1 kB", 2*p.pid, p.pid+1),
		})
	}
}

func scan(t *testing.T, root string) *process.Table {
	t.Helper()
	table, err := (&process.Machine{Root: root}).Scan(sysfs.Processes(root), nil)
	if err != nil {
		t.Fatal(err)
	}
	return table
}
