package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
	"asiai-proxy/proxy"
)

func TestACutStreamArrivesCut(t *testing.T) {
	whole := chunk(word) + chunk(stop) + "0\r\n\r\n"
	responses := []string{"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + word, chunkedHead + chunk(word) + "zz\r\n", chunkedHead + "1\r\nab\r\n0\r\n\r\n"}
	for _, at := range []int{0, 1, 3, 20, len(chunk(word)) - 1, len(chunk(word)), len(whole) - 5, len(whole) - 2, len(whole) - 1} {
		responses = append(responses, chunkedHead+whole[:at])
	}
	for _, response := range responses {
		r := start(t, cannedEngine(t, response))
		if got := r.post(chatPath, streamed); got.cut == nil || strings.Contains(response, word) && !strings.HasPrefix(got.body, word) {
			t.Errorf("%q arrived as %q, with error %v", response, got.body, got.cut)
		}
		equal(t, "rate", r.record(record.Truncated).DecodeTokPerSec, nil)
	}
}

func TestEngineFaultsAreMirroredAndRecorded(t *testing.T) {
	r := start(t, referenceEngine(t).URL)
	for fault, want := range map[simengine.Fault]struct {
		outcome record.Outcome
		status  int
		cut     bool
	}{
		simengine.Cut: {record.Truncated, 200, true}, simengine.Unfinished: {record.Truncated, 200, false},
		simengine.Error: {record.EngineError, 200, false}, simengine.Refuse: {record.EngineError, 500, false},
	} {
		got := r.post(chatPath, streamed, scripted(simengine.Script{Fault: fault, After: 2})...)
		lacks(t, got.body, "[DONE]", "finish_reason\":\"")
		equal(t, string(fault), fmt.Sprint(got.StatusCode, got.cut != nil, r.record(want.outcome).Status), fmt.Sprint(want.status, want.cut, want.status))
	}
}

func TestAClientThatLeavesFreesTheEngine(t *testing.T) {
	for name, c := range map[string]struct {
		body, behind string
		script       simengine.Script
		seen         string
	}{
		"before the head":            {body: streamed, script: simengine.Script{Fault: simengine.Hang}},
		"in prefill":                 {body: streamed, script: simengine.Script{TTFT: new(time.Hour)}, seen: "assistant"},
		"in a silence":               {body: streamed, script: simengine.Script{Fault: simengine.Hang, After: 2}, seen: " reply"},
		"in mid-stream":              {body: `{"stream":true,"max_tokens":9999999}`, seen: " reply"},
		"not streamed":               {body: `{"max_tokens":9999999}`},
		"behind a pipelined request": {body: streamed, script: simengine.Script{Fault: simengine.Hang}, behind: "GET / HT"},
	} {
		t.Run(name, func(t *testing.T) {
			e := referenceEngine(t)
			r := start(t, e.URL)
			c.script.ID = name
			w := r.dial(rawPost(chatPath, c.body, strings.Join(scripted(c.script), ": ")))
			await(t, r.began)
			w.until(c.seen)
			w.say(c.behind)
			w.Close()
			r.record(record.Cancelled)
			equal(t, "the engine saw it", e.Truth(name).Cancelled, true)
		})
	}
}

func TestAnUploadCutShortIsNotCompleted(t *testing.T) {
	failed := make(chan error, 1)
	r := start(t, serveEngine(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		failed <- err
	}))
	for _, framing := range []string{"Content-Length: 99999999\r\n\r\n" + strings.Repeat("x", 99999), "Transfer-Encoding: chunked\r\n\r\n" + chunk("abc")} {
		r.dial("PUT /x HTTP/1.1\r\nHost: localhost\r\n" + framing).Close()
		if await(t, failed) == nil {
			t.Error("the engine took a part for the whole")
		}
		w := r.dial("POST " + chatPath + " HTTP/1.1\r\nHost: localhost\r\n" + framing)
		_ = w.Conn.(*net.TCPConn).CloseWrite()
		contains(t, must(w.rest())(t), "400 Bad Request", "cut short")
	}
}

func TestOnlyClientsAreTimedOut(t *testing.T) {
	const stall = 300 * time.Millisecond
	e := referenceEngine(t)
	r := startWith(t, setup{Limits: proxy.Limits{Stall: stall}, upstreams: []string{e.URL}})
	got := r.post(chatPath, streamed, scripted(simengine.Script{TTFT: new(2 * stall), Fault: simengine.Stall, After: 2, Pause: 2 * stall})...)
	contains(t, got.body, "[DONE]")
	r.record(record.OK)

	r.dial(rawPost(chatPath, `{"stream":true,"max_tokens":99999999}`, strings.Join(scripted(simengine.Script{ID: "a", Interval: new(time.Duration(0))}), ": ")))
	r.record(record.Cancelled)
	equal(t, "a client that reads nothing frees the engine", e.Truth("a").Cancelled, true)
	contains(t, must(r.dial("POST / HTTP/1.1\r\nHost: loc").rest())(t), "408")
}

func TestASlowClientIsNotTakenForASlowEngine(t *testing.T) {
	blocked := make(chan struct{})
	r := start(t, rawEngine(t, func(w wire, _ string) {
		w.until("}")
		w.say("HTTP/1.0 200 OK\r\n\r\n")
		// Words until every buffer on the way is full.
		for batch := strings.Repeat(word, 1000); ; {
			_ = w.SetWriteDeadline(time.Now().Add(time.Second))
			if n, err := io.WriteString(w.Conn, batch); err != nil {
				close(blocked)
				_ = w.SetDeadline(time.Time{})
				w.say(batch[n:] + stop)
				return
			}
		}
	}))
	w := r.dial(rawPost(chatPath, streamed, "Connection: close"))
	await(t, blocked)
	must(w.rest())(t)
	rec := r.record(record.OK)
	if !slices.Contains(rec.Caveats, record.SlowClient) || rec.DecodeTokPerSec != nil || rec.TokPerSec != nil || rec.ITLMaxMs != nil || rec.TTFTMs == nil {
		t.Errorf("%+v %+v %+v", rec.Caveats, rec.Rates, rec.Timing)
	}
}

func TestAnEngineThatIsDownIsNamedInTheCallersShape(t *testing.T) {
	closed := listen(t)
	closed.Close()
	r := start(t, "studio="+closed.Addr().String())
	for path, shape := range map[string]string{
		chatPath: `{"error":{"code":null,"message":"asiai-proxy: `, "/api/chat": `{"error":"asiai-proxy: `, "/v1/messages": `"type":"api_error"},"type":"error"}`,
	} {
		got := r.post(path, streamed)
		contains(t, got.Status+got.body, "502", shape, "studio at http://"+closed.Addr().String(), "connection refused")
		rec := r.record(record.Unreachable)
		equal(t, "record", fmt.Sprint(rec.Engine, rec.Status, rec.Request.ErrorType), "studio502connection_refused")
	}
}

func TestAnAnswerThatIsNoHTTPIsA502(t *testing.T) {
	for response, cause := range map[string]string{
		"": "closed the connection", "HTTP/1.1 200 OK\r\nSECRET": "closed the connection", "SSH-2.0-SECRET\r\n": "not valid HTTP",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nSECRET": "not valid HTTP",
		"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("SECRET", 20_000):               "not valid HTTP",
	} {
		r := start(t, cannedEngine(t, response))
		got := r.post(chatPath, streamed)
		contains(t, got.Status+got.body, "502", cause)
		lacks(t, r.record(record.Unreachable).Error, "SECRET")
	}
}

func TestOnlyCleanConnectionsAreReused(t *testing.T) {
	const answer = "HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n" + `{"data":[]}`
	for name, afterAnswer := range map[string]func(wire){
		"closed at once":  func(w wire) { w.say(answer) },
		"bytes left over": func(w wire) { w.say(answer + emptyOK); _, _ = w.rest() },
		"reset only later": func(w wire) {
			w.say(answer)
			_, _ = w.Conn.Read(make([]byte, 1))
			_ = w.Conn.(*net.TCPConn).CloseWrite()
			time.Sleep(2 * time.Millisecond)
		},
		"closed too late": func(w wire) { w.say(answer); _, _ = w.Conn.Read(make([]byte, 1)) }, // with the next request unread
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, rawEngine(t, func(w wire, _ string) {
				w.until("}")
				afterAnswer(w)
			}))
			for range 30 {
				equal(t, "body", r.post("/v1/embeddings", "{}").body, `{"data":[]}`)
				r.record(record.OK)
			}
		})
	}
}

func TestARequestThatTheEngineReadIsNeverSentTwice(t *testing.T) {
	var requests atomic.Int32
	r := start(t, rawEngine(t, func(w wire, _ string) {
		w.until("}")
		requests.Add(1)
		w.say(chunkedHead + chunk(stop) + "0\r\n\r\n")
		w.until("}")
		requests.Add(1)
	}))
	r.post(chatPath, streamed)
	r.record(record.OK)
	equal(t, "status", r.post(chatPath, streamed).StatusCode, http.StatusBadGateway)
	r.record(record.Unreachable)
	equal(t, "requests", requests.Load(), 2)
}

func TestShutdownLetsStreamsFinishAndThenCutsThem(t *testing.T) {
	r := start(t, referenceEngine(t).URL)
	hanging := r.dial(rawPost(chatPath, streamed, strings.Join(scripted(simengine.Script{Fault: simengine.Hang, After: 1}), ": ")))
	hanging.until(" This")
	short := r.dial(rawPost(chatPath, `{"stream":true,"max_tokens":300}`))
	short.until(" This")
	grace, cut := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		r.server.Shutdown(grace)
		close(stopped)
	}()
	short.until("[DONE]\n\n\r\n0\r\n\r\n")
	r.record(record.OK)
	cut()
	await(t, stopped)
	equal(t, "records by the time Shutdown returns", len(r.records), 1)
	contains(t, r.record(record.Cancelled).Error, "shut down")
	if _, err := hanging.rest(); err == nil {
		t.Error("the cut looks like a clean end")
	}
}

func panicking(observe proxy.Observer) proxy.Observer {
	return func(rec *record.Record, e *engine.Engine, body []byte) proxy.Observation {
		if strings.Contains(string(body), "panic") {
			panic("a bug")
		}
		return observe(rec, e, body)
	}
}

func TestAnObserversPanicCostsNoResponse(t *testing.T) {
	r := startWith(t, setup{upstreams: []string{referenceEngine(t).URL}, wrap: panicking})
	contains(t, r.post(chatPath, `{"stream":true,"max_tokens":5,"user":"panic"}`).body, "[DONE]")
	contains(t, r.post(chatPath, streamed).body, "[DONE]")
	r.record(record.OK)
}

func TestLimitsRefuseQuicklyAndClearly(t *testing.T) {
	limits := proxy.Limits{Body: 1 << 20, AllBodies: 3 << 19}
	r := startWith(t, setup{Limits: limits, upstreams: []string{serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"data":[]}`)
	})}})
	const path = "/v1/embeddings"
	declared := func(size int, lines string) string {
		return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n", path, size, lines)
	}
	start := strings.Repeat("x", 16<<10)
	contains(t, r.dial(declared(1<<40, "")+start).until("}\n"), "413", "at most 1 MiB")
	contains(t, r.dial(strings.Replace(declared(1<<40, ""), path, "/_asiai/x", 1)+start).until("}\n"), "400", "take no body")
	equal(t, "with Expect", r.dial(declared(1<<40, "Expect: 100-continue\r\n")).until("413"), "HTTP/1.1 413")
	for size, want := range map[int]int{limits.Body: 200, limits.Body + 1: 413} {
		request := r.request(http.MethodPost, path, strings.Repeat("[", size))
		request.ContentLength = -1
		equal(t, "a chunked body, nested all the way", r.send(request).StatusCode, want)
	}
	r.record(record.OK)
	contains(t, r.dial("GET / HTTP/1.1\r\nHost: localhost\r\nA: "+strings.Repeat("x", 70<<10)+"\r\n\r\n").until("}\n"), "431", "64 KiB")
	contains(t, r.dial("\x16\x03\x01 nonsense\r\n\r\n").until("}\n"), "400", "not valid HTTP")

	// Of two that do not fit together, whichever comes second is refused.
	refusals := make(chan string, 2)
	for range 2 {
		w := r.dial(declared(limits.Body, "") + start)
		go func() {
			refusal, _ := w.in.ReadString('}')
			refusals <- refusal
		}()
	}
	contains(t, await(t, refusals), "503", "Retry-After")
	equal(t, "a small request meanwhile", r.post(path, "{}").StatusCode, http.StatusOK)
	r.record(record.OK)
}

func TestARequestWithImagesPassesTheDefaultLimits(t *testing.T) {
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop"}],"size":%d}`, n)
	}))
	body := `{"messages":[{"images":["` + strings.Repeat("AAAA", 50<<20/4) + `"]}],"model":"m"}`
	contains(t, r.post(chatPath, body).body, fmt.Sprint(len(body)))
	equal(t, "model", r.record(record.OK).Model, "m")
}

type failingOnce struct {
	net.Listener
	failed atomic.Bool
}

func (l *failingOnce) Accept() (net.Conn, error) {
	if !l.failed.Swap(true) {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestAFailedAcceptIsOutlasted(t *testing.T) {
	r := startWith(t, setup{listener: &failingOnce{Listener: listen(t)}, upstreams: []string{cannedEngine(t, emptyOK)}})
	equal(t, "status", r.get("/").StatusCode, http.StatusOK)
}

func TestTooManyConnections(t *testing.T) {
	r := startWith(t, setup{Limits: proxy.Limits{Connections: 1}, upstreams: []string{cannedEngine(t, emptyOK)}})
	r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").until(emptyOK)
	contains(t, r.dial("").until("exceeded"), "503")
}
