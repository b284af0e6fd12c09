package web

import (
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/stack"
	"asiai-proxy/proxy"
)

// A fixture is a whole proxy in front of the reference engine.
type fixture struct {
	*stack.Stack
	t   testing.TB
	url string
}

func evening() time.Time { return time.Date(2026, 3, 14, 19, 38, 27, 0, time.UTC) }

func start(t testing.TB, now func() time.Time, key string, beforeStart ...func(*stack.Stack)) *fixture {
	t.Helper()
	s, err := stack.Open(stack.Options{Demo: true, DataDir: t.TempDir(), Version: "test", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close(t.Context()) }) // ended by then, so there is no grace
	for _, prepare := range beforeStart {
		prepare(s)
	}
	if err := s.Start(t.Context(), "test", pipeline.Outlets{Sinks: []pipeline.Sink{{Name: "database", Write: s.Store.AddRequests}}}); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(listener, proxy.Config{Own: handler(s, now), APIKey: key})
	return &fixture{s, t, "http://" + listener.Addr().String()}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (f *fixture) do(method, path, body string, change func(*http.Request)) answer {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	request.Close = true
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		f.t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

// get returns one of the proxy's own routes, which must be there.
func (f *fixture) get(path string) string {
	f.t.Helper()
	a := f.do(http.MethodGet, proxy.OwnPrefix+strings.TrimPrefix(path, proxy.OwnPrefix), "", nil)
	if a.status != http.StatusOK {
		f.t.Fatalf("%s: status %d: %s", path, a.status, visible(a.body))
	}
	return a.body
}

// await asks for a route until it holds want.
func (f *fixture) await(path, want string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(f.get(path), want); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("%s never held %q", path, want)
		}
	}
}

// visible returns a page's text, with one space wherever there was markup.
func visible(page string) string {
	markup := regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>`)
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, " "))), " ")
}

func shows(t *testing.T, page string, phrases ...string) {
	t.Helper()
	text := visible(page)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("the page does not show %q:\n%s", phrase, text)
		}
	}
}

func hides(t *testing.T, page string, phrases ...string) {
	t.Helper()
	text := visible(page)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("the page shows %q:\n%s", phrase, text)
		}
	}
}

// linkTo returns where the first link with that text leads.
func linkTo(t *testing.T, page, text string) string {
	t.Helper()
	for _, a := range regexp.MustCompile(`(?s)<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>`).FindAllStringSubmatch(page, -1) {
		if visible(a[2]) == text {
			return html.UnescapeString(a[1])
		}
	}
	t.Fatalf("no link %q in:\n%s", text, visible(page))
	return ""
}
