package process

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/common"
	"github.com/shirou/gopsutil/v4/net"

	"asiai-proxy/internal/engine"
)

// A Machine makes Tables, and remembers its sockets for them: to list those takes a look at
// every open file, and on macOS a run of lsof. It is safe for concurrent use.
type Machine struct {
	Root string // the directory that holds proc, on Linux

	mu      sync.Mutex
	sockets sockets
	listed  time.Time
	// answered holds what was asked before. An engine that is new may be newer than the sockets.
	answered map[question]bool
}

type question struct {
	kind    engine.Kind
	address string
}

const (
	listingPatience = 2 * time.Second
	// A listener may give up its port and go on running.
	listenerLife = time.Minute
	// One that was not seen may have been between two starts.
	unseenLife = 15 * time.Second
)

func (m *Machine) context() context.Context {
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: filepath.Join("/", m.Root, "proc")})
}

// socketsFor spares a listing while the last one can tell who serves an address.
func (t *Table) socketsFor(kind engine.Kind, address string) sockets {
	m, asked := t.machine, question{kind, address}
	m.mu.Lock()
	defer m.mu.Unlock()
	listeners := m.sockets.listeners(address)
	life := lo.Ternary(len(listeners) == 0, unseenLife, listenerLife)
	if !m.answered[asked] || time.Since(m.listed) >= life || !lo.EveryBy(listeners, t.runs) {
		m.sockets, _ = t.freshSockets() // then every listener is unseen
		m.listed = time.Now()
		m.answered = lo.Assign(m.answered, map[question]bool{asked: true})
	}
	return m.sockets
}

func (t *Table) listSockets() (sockets, error) {
	ctx, cancel := context.WithTimeout(t.machine.context(), listingPatience)
	defer cancel()
	all, err := net.ConnectionsWithContext(ctx, "tcp")
	return newSockets(all, t.system), errors.Join(err, ctx.Err())
}
