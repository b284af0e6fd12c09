package process

import (
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/net"
)

// isForwarder holds for the programs whose ports lead to other machines. VS Code forwards from a helper of its own.
func isForwarder(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains([]string{"ssh", "sshd", "sshd-session", "kubectl", "cloudflared", "session-manager", "session-manager-plugin", "code"}, name) ||
		strings.HasPrefix(name, "code helper")
}

// Forwards reports whether a port is the near end of a tunnel. Asking a process for its sockets
// is slow on macOS, so only the forwarders are asked.
func (t *Table) Forwards(port int) bool {
	return slices.ContainsFunc(t.forwarders, func(pid int) bool {
		sockets, _ := net.ConnectionsPid("tcp", int32(pid)) // another user's cannot be read
		return slices.ContainsFunc(sockets, func(s net.ConnectionStat) bool { return s.Status == "LISTEN" && int(s.Laddr.Port) == port })
	})
}
