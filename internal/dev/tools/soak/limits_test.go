//go:build soak && linux

package soak

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"asiai-proxy/internal/dev/launch"
	"asiai-proxy/internal/dev/want"
)

type brackets struct{}

func (brackets) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = '['
	}
	return len(p), nil
}

// Together these bodies are several times the cap, and each is nested as deep as it is long.
func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer engine.Close()
	command := exec.Command("sh", "-c", `ulimit -d 1310720; exec "$@"`, "sh", *program, "serve", "--upstream", engine.URL)
	command.Env = launch.Environment(t.TempDir())
	p, err := launch.Serve(command)
	want.NoError(t, err)
	defer func() { _ = p.Stop(os.Kill) }()

	// A length of -1 is a chunked body without end.
	send := func(length int64) int {
		request, _ := http.NewRequest(http.MethodPost, p.URL+"/v1/chat/completions", io.LimitReader(brackets{}, length&(1<<40-1)))
		request.ContentLength = length
		response, err := client.Do(request)
		if err != nil {
			t.Errorf("a body of %d: %v", length, err)
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	var clients sync.WaitGroup
	for i := range 30 {
		clients.Go(func() {
			length, want := []int64{120 << 20, 1 << 39, -1}[i%3], http.StatusRequestEntityTooLarge
			if i%3 == 0 {
				want = http.StatusOK
			}
			for range 3 {
				if status := send(length); status != want && status != http.StatusServiceUnavailable {
					t.Errorf("a body of %d got %d", length, status)
				}
			}
		})
	}
	clients.Wait()
	if status := send(50 << 20); status != http.StatusOK || strings.Contains(p.Log.String(), "memory") {
		t.Errorf("afterwards: %d\n%s", status, &p.Log)
	}
	peak, err := launch.MemoryKiB(p.Process.Pid, "VmHWM")
	want.NoError(t, err)
	t.Logf("peak memory: %d MiB", peak>>10)
}
