package process

import (
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
)

// A server is the process that answers at an address, and what it is to the engine there.
type server struct {
	pid  int
	role role
}

type role int

const (
	// elsewhere: the work is in processes that cannot be told, or there is no one listener in view.
	elsewhere role = iota
	// gateway: the work is in some other server.
	gateway
	// likelyEngine: nothing speaks against it.
	likelyEngine
	// namedEngine: its program is also named after the engine that answers.
	namedEngine
)

func (s server) isEngine() bool { return s.role >= likelyEngine }

// server is the one way from an engine to its process.
func (t *Table) server(kind engine.Kind, address string) server {
	sockets := t.socketsFor(kind, address)
	heads := lo.Uniq(lo.Map(sockets.listeners(address), func(pid, _ int) int { return t.head(kind, pid) }))
	// Workers may hold the socket of the process that started them.
	heads = lo.Reject(heads, func(pid, _ int) bool { return lo.Some(t.lineage(pid)[1:], heads) })
	if len(heads) != 1 || !t.runs(heads[0]) || heads[0] == os.Getpid() || t.leadsElsewhere(heads[0]) {
		return server{}
	}
	pid := heads[0]
	switch c := t.command(pid); {
	case kind.IsKnown() && c.kind() == kind:
		return server{pid, namedEngine}
	case isGateway(c.program) || isGateway(t.processes[pid].Name) || sockets.callOut(t.tree(pid)):
		return server{pid, gateway}
	}
	return server{pid, likelyEngine}
}

// head goes from a forked worker, or from an application's helper, to the process that started it.
func (t *Table) head(kind engine.Kind, listener int) int {
	head, args := listener, t.system.Args(listener)
	isHelper := kind.IsKnown() && parseCommand(args).kind() == "" && !t.leadsElsewhere(listener)
	for _, above := range t.lineage(listener)[1:] {
		isFork := above == t.processes[head].Parent && args != nil && slices.Equal(args, t.system.Args(above))
		if isFork || isHelper && t.command(above).kind() == kind {
			head = above
		}
	}
	return head
}

// Forwards reports whether an address of this machine is the near end of a tunnel.
func (t *Table) Forwards(address string) (bool, error) {
	forwards := func(pid int) bool { return isForwarder(t.processes[pid].Name) }
	if !slices.ContainsFunc(lo.Keys(t.processes), forwards) {
		return false, nil
	}
	sockets, err := t.freshSockets()
	return slices.ContainsFunc(sockets.listeners(address), forwards), err
}

// leadsElsewhere reports whether a process passes its work on to others that are not its descendants.
// The system's first process holds the sockets of services.
func (t *Table) leadsElsewhere(pid int) bool {
	name := t.processes[pid].Name
	return isForwarder(name) || hidesWork(name) || slices.Contains([]string{"systemd", "launchd", "init"}, strings.ToLower(name))
}
