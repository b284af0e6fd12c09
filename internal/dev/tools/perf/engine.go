//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// epoch is the clock that the engine and the client share: both live in this process.
var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

const (
	chunkHead = `data: {"id":"chatcmpl-perf","object":"chat.completion.chunk","created":1798900000,` +
		`"model":"m","system_fingerprint":"perf","choices":[`
	roleChunk   = chunkHead + `{"index":0,"delta":{"role":"assistant","content":null},"finish_reason":null}]}` + "\n\n"
	tokenChunk  = chunkHead + `{"index":0,"delta":{"content":" @%d;"},"finish_reason":null}]}` + "\n\n"
	finishChunk = chunkHead + `{"index":0,"delta":{},"finish_reason":"length"}]}` + "\n\n"
	usageChunk  = chunkHead + `],"usage":{"prompt_tokens":100,"completion_tokens":%d,"total_tokens":%d}}` + "\n\n"
	// The first token also says how long the engine held the request, which the client subtracts.
	firstChunk = chunkHead + `{"index":0,"delta":{"content":" @%d;%d;"},"finish_reason":null}]}` + "\n\n"
)

// startEngine serves an OpenAI-style stream whose every token carries the time it was written.
// It also accepts and discards OTLP over HTTP, so a target runs with its export switched on.
func startEngine(model, owner string) (addr string, err error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", stream)
	mux.HandleFunc("POST /", serveBulk)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model","owned_by":%q}]}`, model, owner)
	})
	for _, signal := range []string{"traces", "metrics", "logs"} {
		mux.HandleFunc("POST /v1/"+signal, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/x-protobuf")
		})
	}
	go func() { _ = http.Serve(ln, mux) }()
	return ln.Addr().String(), nil
}

func stream(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(shapeHeader) != "" {
		serveBulk(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	received := now()
	tokens, _ := strconv.Atoi(r.Header.Get("X-Tokens"))
	gap, _ := time.ParseDuration(r.Header.Get("X-Gap"))
	out := http.NewResponseController(w)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, roleChunk)
	for i := range tokens {
		if out.Flush() != nil {
			return
		}
		time.Sleep(gap)
		if t := now(); i == 0 {
			fmt.Fprintf(w, firstChunk, t, t-received)
		} else {
			fmt.Fprintf(w, tokenChunk, t)
		}
	}
	fmt.Fprintf(w, finishChunk+usageChunk+"data: [DONE]\n\n", tokens, tokens+100)
}
