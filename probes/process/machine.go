package process

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/common"
	"github.com/shirou/gopsutil/v4/net"

	"asiai-proxy/internal/engine"
)

// A Machine makes Tables, and remembers for them who listens on which port: to ask takes a look
// at every open file, and on macOS a run of lsof. It is safe for concurrent use.
type Machine struct {
	Root string // the directory that holds proc, on Linux

	mu    sync.Mutex
	ports map[int]portOwners
}

type portOwners struct {
	pids    []int
	engines []int // that ran at the time
	asked   time.Time
}

const (
	listenerPatience = 2 * time.Second
	// How long a port whose listener cannot be seen is not asked about again.
	unseenLife = time.Minute
)

func (m *Machine) context() context.Context {
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: filepath.Join("/", m.Root, "proc")})
}

// listening returns the processes that listen on a port. Another user's has no id, or no entry.
func listening(sockets []net.ConnectionStat, port int) []int {
	return lo.Uniq(lo.FilterMap(sockets, func(s net.ConnectionStat, _ int) (int, bool) {
		return int(s.Pid), s.Status == "LISTEN" && int(s.Laddr.Port) == port && s.Pid != 0
	}))
}

// listeners asks the system again only when a listener has ended, or an engine has come or gone.
func (t *Table) listeners(port int) []int {
	engines := lo.Filter(lo.Keys(t.commands), func(pid, _ int) bool {
		_, supervised := t.supervisor(pid)
		return t.isEngine(pid) && !supervised
	})
	slices.Sort(engines)
	m := t.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.ports[port]
	runs := func(pid int) bool { return lo.HasKey(t.processes, pid) && !t.processes[pid].Ended }
	if !slices.Equal(known.engines, engines) || !lo.EveryBy(known.pids, runs) || len(known.pids) == 0 && time.Since(known.asked) > unseenLife {
		ctx, cancel := context.WithTimeout(m.context(), listenerPatience)
		defer cancel()
		sockets, _ := net.ConnectionsWithContext(ctx, "tcp") // then the listener is unseen
		known = portOwners{listening(sockets, port), engines, time.Now()}
		m.ports = lo.Assign(m.ports, map[int]portOwners{port: known})
	}
	return known.pids
}

// servers returns a port's listeners. In place of a helper or a forked worker stands the engine that started it.
func (t *Table) servers(kind engine.Kind, port int) []int {
	return lo.Uniq(lo.FilterMap(t.listeners(port), func(pid, _ int) (int, bool) {
		for _, above := range t.lineage(pid)[1:] {
			if t.isA(kind)(above) && (!t.isEngine(pid) || t.commands[pid].port() == t.commands[above].port()) {
				pid = above
			}
		}
		return pid, pid != 1 || t.isEngine(pid) // init holds the sockets of services
	}))
}
