// Package localnet explains the error with which macOS keeps a program off the local network.
package localnet

import (
	"runtime"
	"strings"
	"syscall"
)

const hint = " (if that host is up, macOS may be denying this program the local network, as it does to services: " +
	"allow asiai-proxy, or your terminal, in System Settings > Privacy & Security > Local Network)"

// Explain adds a hint to the text of an error that may be such a refusal. It takes text, since gRPC keeps no more of an error.
func Explain(problem string) string { return explain(runtime.GOOS, problem) }

func explain(system, problem string) string {
	if system == "darwin" && strings.Contains(problem, syscall.EHOSTUNREACH.Error()) {
		return problem + hint
	}
	return problem
}
