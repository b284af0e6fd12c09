// Package live lets a benchmark see the traffic of each serve that has the same data folder,
// including requests under way, which the database gets only when they end.
package live

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/text"
)

// A Use is the last that an engine saw of live requests.
type Use struct {
	Address string    `json:"address"` // host:port
	Local   bool      `json:"local"`   // the engine is on this machine
	Client  string    `json:"client"`
	Last    time.Time `json:"last"` // when a request was last under way: now, if one is
}

const (
	// The names are short, to stay within maxPath.
	folder = "live"
	// patience is all that a frozen serve, or a frozen caller, can cost the other.
	patience = 500 * time.Millisecond
	// A younger socket that refuses may be one that is about to listen.
	staleAge  = time.Minute
	maxAnswer = 1 << 20
)

// Announce answers each caller with uses, on a socket of its own in the data folder, until stop.
func Announce(dataDir string, uses func() []Use) (stop func(), err error) {
	dir := filepath.Join(dataDir, folder)
	// The folder keeps others out: a socket's own mode cannot be set before it exists.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, rand.Text()[:8])
	listener, err := byShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the short path may be gone by then
	_ = os.Chmod(path, 0o600)        // for a folder that was there already, with a wider mode
	var working sync.WaitGroup
	working.Go(func() { askAll(dataDir) }) // for its removal of stale sockets
	working.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(patience) // out of descriptors
				continue
			}
			_ = conn.SetDeadline(time.Now().Add(patience)) // it is open
			_ = json.NewEncoder(conn).Encode(uses())       // a caller may leave
			conn.Close()
		}
	})
	return func() {
		os.Remove(path)
		listener.Close()
		working.Wait()
	}, nil
}

// Since returns the client of a live request that an engine was working on at any time since the instant, and whether
// there was one. It counts the engine at address (host:port), and if local is set every engine on this machine.
func Since(dataDir string, since time.Time, address string, local bool) (client string, found bool) {
	for _, use := range askAll(dataDir) {
		if !use.Last.Before(since) && (local && use.Local || canonical(use.Address) == canonical(address)) {
			since, client, found = use.Last, text.Name(use.Client), true
		}
	}
	return client, found
}

// canonical gives the loopback's several names one spelling.
func canonical(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && engine.IsLoopback(host) {
		return "localhost:" + port
	}
	return strings.ToLower(address)
}

func askAll(dataDir string) (all []Use) {
	dir := filepath.Join(dataDir, folder)
	entries, _ := os.ReadDir(dir) // there is none until a serve has run
	answers := make(chan []Use)
	for _, entry := range entries {
		go func() { answers <- ask(filepath.Join(dir, entry.Name())) }()
	}
	for range entries {
		all = append(all, <-answers...)
	}
	return all
}

// ask removes a socket that a killed process has left.
func ask(path string) (uses []Use) {
	conn, err := byShortPath(path, func(short string) (net.Conn, error) { return net.DialTimeout("unix", short, patience) })
	if err != nil {
		info, statErr := os.Lstat(path)
		if errors.Is(err, syscall.ECONNREFUSED) && statErr == nil && info.Mode().Type() == os.ModeSocket && time.Since(info.ModTime()) > staleAge {
			os.Remove(path)
		}
		return nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))                     // it is open
	_ = json.NewDecoder(io.LimitReader(conn, maxAnswer)).Decode(&uses) // no answer is no traffic
	return uses
}
