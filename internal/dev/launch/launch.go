// Package launch runs the built program as a process of its own, for the demo and for tests.
package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// How long anything is waited for. It only keeps a fault from becoming a hang.
const patience = time.Minute

var client = &http.Client{Timeout: patience}

// Environment returns this process's variables without those that would steer the program,
// then a data folder and config folder under home, then more.
func Environment(home string, more ...string) (env []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "ASIAI_") && !strings.HasPrefix(variable, "OTEL_") {
			env = append(env, variable)
		}
	}
	return append(append(env, "ASIAI_DATA_DIR="+home, "XDG_CONFIG_HOME="+home), more...)
}

// An Output collects what a process writes.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Await waits until the output matches the pattern, and returns the match's last group.
func (o *Output) Await(pattern string) (string, error) {
	expression := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if match := expression.FindStringSubmatch(o.String()); match != nil {
			return match[len(match)-1], nil
		}
	}
	return "", fmt.Errorf("nothing matches %q in:\n%s", pattern, o)
}

// A Proxy is a running `serve`.
type Proxy struct {
	*exec.Cmd
	URL string
	Log Output
}

// Serve starts a command that runs `serve`, on a free loopback port, and waits until it listens.
func Serve(command *exec.Cmd) (*Proxy, error) {
	p := &Proxy{Cmd: command}
	p.Args, p.Stderr = append(p.Args, "--listen", "127.0.0.1:0"), &p.Log
	if err := p.Start(); err != nil {
		return nil, err
	}
	address, err := p.Log.Await(`Listening on (\S+)\. |error: `)
	if address == "" {
		return nil, errors.Join(err, p.Stop(os.Kill), errors.New(p.Log.String()))
	}
	p.URL = "http://" + address
	return p, nil
}

// Stop sends a signal and waits for the exit.
func (p *Proxy) Stop(signal os.Signal) error {
	_ = p.Process.Signal(signal) // if it has ended already, Wait says how
	defer time.AfterFunc(patience, func() { _ = p.Process.Kill() }).Stop()
	return p.Wait()
}

// Chat sends a chat request, with a header that may be nil, and returns as much of the reply as came.
func (p *Proxy) Chat(body string, header http.Header) (string, error) {
	request, err := http.NewRequest(http.MethodPost, p.URL+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if header != nil {
		request.Header = header
	}
	return read(client.Do(request))
}

// Get returns the body at a path.
func (p *Proxy) Get(path string) (string, error) { return read(client.Get(p.URL + path)) }

func read(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
