//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A workload is a fixed amount of streaming traffic, so every run ends by itself.
type workload struct {
	name     string
	streams  int // at once
	requests int // per stream
	tokens   int // per request
	gap      time.Duration
	prompt   int // bytes
	setting  setting
}

// A setting is what the proxy has to do before it can send a request on.
type setting int

const (
	oneEngine   setting = iota
	twoEngines          // find the model, which stands behind the messages
	addingUsage         // add include_usage, and withhold its event
)

var workloads = []workload{
	{name: "chat", streams: 1, requests: 120, tokens: 4, gap: time.Millisecond, prompt: 1 << 10},
	{name: "agent", streams: 1, requests: 60, tokens: 4, gap: time.Millisecond, prompt: 400 << 10},
	{name: "routed", streams: 1, requests: 60, tokens: 4, gap: time.Millisecond, prompt: 400 << 10, setting: twoEngines},
	{name: "edited", streams: 1, requests: 60, tokens: 4, gap: time.Millisecond, prompt: 400 << 10, setting: addingUsage},
	{name: "busy", streams: 200, requests: 1, tokens: 150, gap: 10 * time.Millisecond, prompt: 1 << 10},
	{name: "short", streams: 8, requests: 250, tokens: 20, prompt: 1 << 10},
	{name: "flood", streams: 8, requests: 2, tokens: 10_000, prompt: 1 << 10},
}

// delays holds, in microseconds, the time spent between the client and the engine.
type delays struct {
	first []float64 // request sent to first token seen, less the engine's own wait
	token []float64 // token written to token seen
}

func (w workload) body() []byte {
	const turn = `{"role":"user","content":"Why does \"make test\" fail here?\n` +
		`func main() {\n\tfmt.Println(\"total\", sum(items))\n}\nThe build log ends with exit status 2."},`
	options := `"stream_options":{"include_usage":true},`
	if w.setting == addingUsage {
		options = ""
	}
	return fmt.Appendf(nil, `{"messages":[%s{"role":"user","content":"Go on."}],"model":"m","stream":true,%s"max_tokens":%d}`,
		strings.Repeat(turn, w.prompt/len(turn)), options, w.tokens)
}

func (w workload) run(addr string) (delays, error) {
	client := &http.Client{
		Timeout:   patience,
		Transport: &http.Transport{MaxIdleConnsPerHost: w.streams, DisableCompression: true},
	}
	defer client.CloseIdleConnections()
	var (
		body    = w.body()
		all     delays
		failure error
		mu      sync.Mutex
		wg      sync.WaitGroup
	)
	for i := range w.streams {
		wg.Go(func() {
			const spread = 10 // gaps over which the streams start, so that they do not write in step
			time.Sleep(w.gap * time.Duration(i) * spread / time.Duration(w.streams))
			var own delays
			var err error
			for n := 0; n < w.requests && err == nil; n++ {
				err = w.request(client, addr, body, &own)
			}
			mu.Lock()
			defer mu.Unlock()
			all.first = append(all.first, own.first...)
			all.token = append(all.token, own.token...)
			if err != nil {
				failure = err
			}
		})
	}
	wg.Wait()
	return all, failure
}

func (w workload) request(client *http.Client, addr string, body []byte, into *delays) error {
	req, err := http.NewRequest(http.MethodPost, "http://"+addr+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Tokens", strconv.Itoa(w.tokens))
	req.Header.Set("X-Gap", w.gap.String())
	sent := now()
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	seen := 0
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		_, stamp, ok := bytes.Cut(lines.Bytes(), []byte(" @"))
		if !ok {
			continue
		}
		t := now()
		written, rest := nextDuration(stamp)
		into.token = append(into.token, micros(t-written))
		if seen == 0 {
			held, _ := nextDuration(rest)
			into.first = append(into.first, micros(t-sent-held))
		}
		seen++
	}
	if lines.Err() == nil && seen != w.tokens {
		return fmt.Errorf("status %d, %d of %d tokens arrived", resp.StatusCode, seen, w.tokens)
	}
	return lines.Err()
}

func nextDuration(b []byte) (time.Duration, []byte) {
	digits, rest, _ := bytes.Cut(b, []byte(";"))
	n, _ := strconv.ParseInt(string(digits), 10, 64)
	return time.Duration(n), rest
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
