package main

import (
	"errors"
	"net"
	"testing"

	"asiai-proxy/internal/dev/want"
)

// Linux refuses these binds itself, so the check that macOS needs is asked directly too.
func TestAnOverlappingListenerIsRefused(t *testing.T) {
	for _, c := range []struct {
		first, second string
		overlap       bool
	}{
		{"0.0.0.0", "127.0.0.1", true},
		{"0.0.0.0", "localhost", true},
		{"127.0.0.1", "0.0.0.0", true},
		{"127.0.0.1", "::", true},
		{"127.0.0.1", "", true},
		{"127.0.0.1", "::1", false},
	} {
		first, err := listenAlone(t.Context(), net.JoinHostPort(c.first, "0"))
		want.NoError(t, err)
		defer first.Close()
		_, port, _ := net.SplitHostPort(first.Addr().String())
		address := net.JoinHostPort(c.second, port)
		resolved, err := net.ResolveTCPAddr("tcp", address)
		want.NoError(t, err)
		want.Equal(t, address+" is answered by "+c.first, isAnswered(t.Context(), resolved), c.overlap)
		second, err := listenAlone(t.Context(), address)
		if err == nil {
			second.Close()
		}
		want.Equal(t, address+" is refused beside "+c.first, errors.Is(err, errInUse), c.overlap)
	}
}
