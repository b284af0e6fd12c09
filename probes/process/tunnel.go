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

// hidesWork holds for the programs that run containers and virtual machines, or lead into them.
// Linux cuts a name at 15 characters.
func hidesWork(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains([]string{"docker", "docker-proxy", "podman", "container", "conmon", "gvproxy", "vfkit", "krunkit", "limactl", "socat", "slirp4netns"}, name) ||
		slices.ContainsFunc([]string{
			"com.docker.back", "com.docker.krun", "com.docker.virt", "com.docker.vpnk", "com.apple.virtu", "container-runti",
			"orbstack", "rootless", "pasta", "passt", "vpnkit", "qemu-", "vbox",
		}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// leadsElsewhere reports whether a process passes its work on to others that are not its descendants.
func (t *Table) leadsElsewhere(pid int) bool {
	return isForwarder(t.processes[pid].Name) || hidesWork(t.processes[pid].Name)
}

// Forwards reports whether a port is the near end of a tunnel. Asking a process for its sockets
// is slow on macOS, so only the forwarders are asked.
func (t *Table) Forwards(port int) bool {
	return slices.ContainsFunc(t.forwarders, func(pid int) bool {
		sockets, _ := net.ConnectionsPid("tcp", int32(pid)) // another user's cannot be read
		return len(listening(sockets, port)) > 0
	})
}
