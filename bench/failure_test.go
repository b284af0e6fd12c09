package bench

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestTheFirstFailureIsTheFirstSent(t *testing.T) {
	result := &Result{}
	for i, problem := range []string{"connection refused", "truncated"} { // as their records arrive
		run := &Run{Prompt: problem, Dropped: runFailed}
		run.Time, run.Error = time.Unix(int64(10-i), 0), problem
		result.add(run)
	}
	r := reportOf(result)
	r.review()
	warned(t, r.Warnings, runFailed, "the first (truncated) with: truncated")
}

func TestUnloadingSaysOnlyWhatIsTrue(t *testing.T) {
	l := newLab(t)
	l.run(l.plan("code"), plain("alive"))
	says(t, l.said.String(), "m-1b stays in memory")
	equal(t, "claims an unload", strings.Contains(l.said.String(), "Unload"), false)

	l.said.Reset()
	dying := plain("dying")
	var dead atomic.Bool
	dying.before = func(_ http.ResponseWriter, _ *http.Request, request int) bool {
		dead.Store(request > 0)
		return false
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dead.Load() {
			panic(http.ErrAbortHandler)
		}
		dying.ServeHTTP(w, r)
	}))
	defer server.Close()
	dying.url = server.URL
	l.run(l.plan("code"), dying)
	equal(t, "a dead engine holds its model", strings.Contains(l.said.String(), "stays in memory"), false)
}
