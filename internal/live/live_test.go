package live

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/want"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func announce(t *testing.T, dataDir string, uses ...Use) (stop func()) {
	t.Helper()
	stop, err := Announce(dataDir, func() []Use { return uses })
	want.NoError(t, err)
	t.Cleanup(stop)
	return stop
}

// sees asks until it has the answer, since a busy machine may outlast one call's patience.
func sees(t *testing.T, dataDir string, since time.Time, address string, local bool, client string) {
	t.Helper()
	want.Eventually(t, "client "+client+" at "+address, func() bool {
		got, found := Since(dataDir, since, address, local)
		return got == client && found == (client != "")
	})
}

func sockets(dataDir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dataDir, folder, "*"))
	return paths
}

// listen makes a socket that never answers, and that stays when it is closed.
func listen(t *testing.T, dataDir, name string, age time.Duration) net.Listener {
	t.Helper()
	path := filepath.Join(dataDir, folder, name)
	want.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	listener, err := byShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	want.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	t.Cleanup(func() { listener.Close() })
	want.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	return listener
}

func TestSinceNamesTheLatestClientThatCounts(t *testing.T) {
	dir := t.TempDir()
	announce(t, dir, Use{"127.0.0.1:1", true, "editor", noon}, Use{"Studio.test:1", false, "far\x1b", noon.Add(time.Hour)})
	announce(t, dir, Use{"[::1]:2", true, "agent", noon.Add(time.Minute)})
	sees(t, dir, noon, "localhost:1", false, "editor")
	sees(t, dir, noon, "127.0.0.1:2", false, "agent")
	sees(t, dir, noon, "localhost:1", true, "agent")
	sees(t, dir, noon, "studio.test:1", false, "far\ufffd")
	sees(t, dir, noon, "studio.test:2", false, "")
	sees(t, dir, noon.Add(time.Minute+1), "localhost:1", true, "")
}

func TestTheSocketIsPrivateAndGoesWithItsServe(t *testing.T) {
	for name, below := range map[string]string{"short": "d", "long": strings.Repeat("d", 2*maxPath)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), below)
			sees(t, dir, noon, "", true, "")
			stop := announce(t, dir, Use{"localhost:1", true, "editor", noon})
			sees(t, dir, noon, "", true, "editor")
			for _, path := range []string{filepath.Join(dir, folder), sockets(dir)[0]} {
				info, err := os.Stat(path)
				want.NoError(t, err)
				want.Equal(t, "others' rights to "+path, info.Mode().Perm()&0o077, 0)
			}
			stop()
			want.Equal(t, "sockets left", len(sockets(dir)), 0)
		})
	}
}

func TestOnlyAnOldDeadSocketIsRemoved(t *testing.T) {
	dir := t.TempDir()
	listen(t, dir, "dead", time.Hour).Close()
	listen(t, dir, "young", -time.Hour).Close()
	listen(t, dir, "frozen", time.Hour)
	notes := filepath.Join(dir, folder, "notes")
	want.NoError(t, os.WriteFile(notes, nil, 0o600))
	want.NoError(t, os.Chtimes(notes, time.Time{}, time.Now().Add(-time.Hour)))

	stop := announce(t, dir, Use{"localhost:1", true, "editor", noon})
	sees(t, dir, noon, "", true, "editor")
	stop()
	left := strings.ReplaceAll(strings.Join(sockets(dir), " "), filepath.Join(dir, folder)+"/", "")
	want.Equal(t, "what is left", left, "frozen notes young")
}
