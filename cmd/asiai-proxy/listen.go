package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
)

var errInUse = errors.New("in use, perhaps by another asiai-proxy; choose another with --listen")

// listenAlone refuses an address whose traffic another program gets. macOS would let a listener
// on one address stand beside one on all addresses, and silently take that part of its traffic.
func listenAlone(ctx context.Context, address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if isAnswered(ctx, resolved) {
		return nil, fmt.Errorf("%s is %w", address, errInUse)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is %w", address, errInUse)
	}
	return listener, err
}

// isAnswered tries each of this machine's addresses that a listener on this one would serve.
func isAnswered(ctx context.Context, listen *net.TCPAddr) bool {
	own, _ := net.InterfaceAddrs() // with none known, the bind alone decides
	served := lo.FilterMap(own, func(a net.Addr, _ int) (net.TCPAddr, bool) {
		ip, _, _ := net.ParseCIDR(a.String())
		isServed := listen.IP == nil || listen.IP.IsUnspecified() || listen.IP.Equal(ip)
		return net.TCPAddr{IP: ip, Port: listen.Port}, isServed && listen.Port != 0 && (ip.IsLoopback() || ip.IsGlobalUnicast())
	})
	// A firewall may drop what it would otherwise refuse.
	dialer := net.Dialer{Timeout: 250 * time.Millisecond}
	return lo.Contains(parallel.Map(served, func(address net.TCPAddr, _ int) bool {
		conn, err := dialer.DialContext(ctx, "tcp", address.String())
		if err == nil {
			conn.Close()
		}
		return err == nil
	}), true)
}
