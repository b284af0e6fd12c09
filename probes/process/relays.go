package process

import (
	"slices"
	"strings"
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

// isGateway holds for the programs that pass requests on to other servers, here or elsewhere.
func isGateway(name string) bool {
	return slices.ContainsFunc([]string{
		"asiai-proxy", "nginx", "caddy", "haproxy", "traefik", "envoy", "httpd", "apache2", "litellm", "open-webui", "mitm", "tailscale", "systemd-socket",
	}, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) })
}
