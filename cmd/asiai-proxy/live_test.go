package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/live"
)

func TestServeTellsOfItsTraffic(t *testing.T) {
	u := newUser(t)
	dataDir, start := filepath.Join(u.home, "data"), time.Now()
	p := u.start(u.command("serve", "--listen", "127.0.0.1:0", "--data-dir", dataDir))
	u.chat(p, 2, http.Header{"User-Agent": {"editor/1"}})
	want.Eventually(t, "the request", func() bool {
		client, _ := live.Since(dataDir, start, strings.TrimPrefix(u.engine.URL, "http://"), false)
		return client == "editor"
	})
}
