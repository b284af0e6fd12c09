// Package rig starts real engines, real telemetry backends and the built proxy for a test.
// Each gets free loopback ports and a home folder of its own, is installed on first use, and is
// stopped when the test ends. A failed test prints the end of each one's log.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// Patience bounds every wait. It is long because it only matters when a test is about to fail.
const Patience = 2 * time.Minute

// Installing may download or compile a large program.
const installTime = 30 * time.Minute

// Path returns the absolute path of a file of the repository.
func Path(relative string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../../..", relative)
}

// Installed returns a file of a component of internal/dev/rigs/install.py, installing that if need be.
func Installed(t testing.TB, component, file string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), installTime)
	defer cancel()
	install := exec.CommandContext(ctx, "python3", Path("internal/dev/rigs/install.py"), component)
	var log strings.Builder
	install.Stderr, install.WaitDelay = &log, Patience
	folder, err := install.Output()
	if err != nil {
		t.Fatalf("installing %s: %v\n%s", component, err, tail(log.String()))
	}
	return filepath.Join(strings.TrimSpace(string(folder)), file)
}

var givenPorts sync.Map

// FreePort returns a loopback port that nothing listens on and that no other test was given.
// It lies below the ephemeral range, so that no outgoing connection takes it in the meantime.
func FreePort(t testing.TB) int {
	t.Helper()
	const lowest, count, tries = 20000, 10000, 100
	for range tries {
		port := lowest + rand.IntN(count)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", Address(port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return 0
}

// Address returns host:port for a loopback port.
func Address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// URL returns the base URL of a loopback port.
func URL(port int) string { return "http://" + Address(port) }

// Eventually calls check until it returns nil, and fails the test with its last error after Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	const pause = 50 * time.Millisecond
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Within returns a context that ends after Patience, or with the test.
func Within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Get returns the body of a reply, read as JSON. Any status but 200 is an error.
func Get(url string) (gjson.Result, error) {
	body, err := fetch(http.MethodGet, url, "")
	return gjson.Parse(body), err
}

// Post sends JSON, with headers given as name, value, ..., and returns the whole reply.
// Any status but 200 is an error.
func Post(url, body string, headers ...string) (string, error) {
	return fetch(http.MethodPost, url, body, append(headers, "Content-Type", "application/json")...)
}

func fetch(method, url, body string, headers ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Close = true // a POST on a kept connection can meet the server's idle timeout
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply))
	}
	return string(reply), err
}

// Lines returns the complete lines of a file that is still being written, each read as JSON.
func Lines(t testing.TB, path string) []gjson.Result {
	t.Helper()
	var values []gjson.Result
	for line := range strings.Lines(read(t, path)) {
		if strings.HasSuffix(line, "\n") {
			values = append(values, gjson.Parse(line))
		}
	}
	return values
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tail(log string) string {
	const shown = 3000 // bytes
	return log[max(0, len(log)-shown):]
}
