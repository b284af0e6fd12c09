package stack

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/live"
	"asiai-proxy/internal/pipeline"
)

func TestABenchmarkSeesRequestsUnderWayAndEnded(t *testing.T) {
	finish := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		if request.URL.Path == "/v1/chat/completions" {
			select {
			case <-finish:
			case <-t.Context().Done():
			}
		}
		_, _ = io.WriteString(w, `{"data":[{"id":"sim"}]}`)
	}))
	t.Cleanup(upstream.Close)
	r := runBefore(t, upstream.URL, probetest.NoSensors(), "")
	defer r.Close(t.Context())
	r.Announce()
	send := func(method, path, body string) {
		request, _ := http.NewRequest(method, r.url+path, strings.NewReader(body))
		request.Header, request.Close = http.Header{"User-Agent": {"editor/1"}}, true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Error(err)
			return
		}
		response.Body.Close()
	}
	seen := func(since time.Time) bool {
		client, found := live.Since(r.DataDir, since, upstream.Listener.Addr().String(), false)
		return found && client == "editor"
	}

	send(http.MethodGet, "/v1/models", "")
	want.Equal(t, "a listing counts", seen(time.Time{}), false)

	answered := make(chan struct{})
	go func() {
		defer close(answered)
		send(http.MethodPost, "/v1/chat/completions", `{"model":"sim","messages":[]}`)
	}()
	want.Eventually(t, "the request under way", func() bool { return seen(time.Now()) })
	// A record's duration is cut to the microsecond.
	during := time.Now().Add(-time.Microsecond)
	close(finish)
	<-answered
	want.Eventually(t, "its record", func() bool { return len(r.records) > 0 })
	want.Eventually(t, "the request that ended", func() bool { return seen(during) })
	want.Eventually(t, "it as this machine's", func() bool {
		_, found := live.Since(r.DataDir, during, "localhost:1", true)
		return found
	})
	want.Equal(t, "an older request counts", seen(time.Now()), false)
}

func TestARequestThatReachedNoEngineIsNoUse(t *testing.T) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	upstream.Close()
	r := runBefore(t, upstream.URL, probetest.NoSensors(), "")
	defer r.Close(t.Context())
	response, err := http.Post(r.url+"/v1/chat/completions", "application/json", strings.NewReader(`{"model":"sim"}`))
	want.NoError(t, err)
	response.Body.Close()
	http.DefaultClient.CloseIdleConnections()
	want.Eventually(t, "the record", func() bool { return len(r.records) > 0 })
	want.Equal(t, "uses", len(r.Pipeline.Uses()), 0)
}

func TestServingGoesOnWithoutTheSocket(t *testing.T) {
	r := run(t, probetest.NoSensors(), "")
	want.NoError(t, os.WriteFile(filepath.Join(r.DataDir, "live"), nil, 0o600))
	r.Announce()
	r.chat(2, nil)
	r.Close(t.Context())
	want.Says(t, r.log.String(), "A benchmark will not notice this proxy's requests")
}

func TestTheDemoIsNotAnnounced(t *testing.T) {
	s, err := Open(Options{Demo: true, DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	want.NoError(t, err)
	defer s.Close(t.Context())
	want.NoError(t, s.Start(t.Context(), "test", pipeline.Outlets{}))
	s.Announce()
	sockets, _ := os.ReadDir(filepath.Join(s.DataDir, "live"))
	want.Equal(t, "sockets", len(sockets), 0)
}
