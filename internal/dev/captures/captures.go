// Package captures gives tests the recorded responses of real engines on Linux, serving small random-weight models:
// llama-server b9222, Ollama 0.24.0, vllm-mlx 0.6.0, oMLX 0.4.5.dev1, and llama-swap 0bdb3720 before llama-server and mlx-lm.
//
// Each case is NAME.http, the bytes read from the socket, and NAME.request.json, what was asked.
// Local paths in them were replaced, and a few long lists shortened.
package captures

import (
	"bufio"
	"bytes"
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"strings"
	"testing"
)

//go:embed testdata
var files embed.FS

// A Capture is one request and its response.
type Capture struct {
	Name         string // such as ollama/chat-stream
	Method, Path string
	Request      []byte
	Status       int
	Header       http.Header
	Body         []byte
}

// All returns every capture.
func All(tb testing.TB) (all []Capture) {
	tb.Helper()
	paths, _ := fs.Glob(files, "testdata/*/*.http") // the pattern is valid
	for _, path := range paths {
		all = append(all, Load(tb, strings.TrimSuffix(strings.TrimPrefix(path, "testdata/"), ".http")))
	}
	return all
}

// Load returns one capture.
func Load(tb testing.TB, name string) Capture {
	tb.Helper()
	check := func(err error) {
		if err != nil {
			tb.Fatalf("capture %s: %v", name, err)
		}
	}
	var asked struct {
		Method, Path string
		Body         json.RawMessage
		RawBody      string `json:"raw_body"`
	}
	description, err := files.ReadFile("testdata/" + name + ".request.json")
	check(err)
	check(json.Unmarshal(description, &asked))
	wire, err := files.ReadFile("testdata/" + name + ".http")
	check(err)
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), nil)
	check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(err)
	return Capture{name, asked.Method, asked.Path, append(asked.Body, asked.RawBody...), response.StatusCode, response.Header, body}
}

// Engine answers each GET with the named capture that has its path, and any other with 404.
func Engine(tb testing.TB, names ...string) http.Handler {
	tb.Helper()
	byPath := map[string]Capture{}
	for _, name := range names {
		c := Load(tb, name)
		byPath[c.Path] = c
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, found := byPath[r.URL.Path]
		if !found || r.Method != http.MethodGet {
			http.NotFound(w, r)
			return
		}
		maps.Copy(w.Header(), c.Header)
		w.WriteHeader(c.Status)
		_, _ = w.Write(c.Body) // the test notices if its client got nothing
	})
}

// Ollama is Engine for an Ollama with the model "tiny" loaded.
func Ollama(tb testing.TB) http.Handler {
	tb.Helper()
	return Engine(tb, "ollama/root", "ollama/v1-models", "ollama/api-version", "ollama/api-tags", "ollama/api-ps", "ollama/health")
}

// LlamaCpp is Engine for a llama-server with the one model "tiny".
func LlamaCpp(tb testing.TB) http.Handler {
	tb.Helper()
	return Engine(tb, "llamacpp/v1-models", "llamacpp/props", "llamacpp/health", "llamacpp/slots", "llamacpp/api-tags", "llamacpp/api-version")
}
