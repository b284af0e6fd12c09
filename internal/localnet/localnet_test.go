package localnet

import (
	"testing"

	"asiai-proxy/internal/dev/want"
)

func TestOnlyNoRouteOnAMacGetsTheHint(t *testing.T) {
	const denied = `rpc error: code = Unavailable desc = "dial tcp 192.168.1.5:4317: connect: no route to host"`
	want.Says(t, explain("darwin", denied), denied, "Privacy & Security > Local Network")
	want.Equal(t, "on Linux", explain("linux", denied), denied)
	want.Equal(t, "another error", explain("darwin", "connection refused"), "connection refused")
}
