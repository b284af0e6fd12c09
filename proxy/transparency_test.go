package proxy_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
)

const (
	chunkedHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
	emptyOK     = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

func TestRequestHeadIsPassedAsItCame(t *testing.T) {
	heads := make(chan string, 1)
	engine := rawEngine(t, func(w wire, head string) {
		heads <- head
		w.say(emptyOK)
	})
	r := start(t, engine+"/base/v1/")
	const kept = "x-api-KEY: k\r\nCookie: a=1\r\nCookie: b=\"2\"\r\nOrigin: http://localhost:3000\r\nAccept-Encoding: gzip\r\nEmpty: \r\n"
	r.dial("GET /v1//models/org%2Fm/../a%3Ab?x=%zz;y&&z HTTP/1.1\r\nHost: localhost\r\n" + kept +
		"Connection: X-Hop, keep-alive\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nProxy-Authorization: p\r\nProxy-Connection: x\r\n" +
		"TE: gzip, trailers\r\nUpgrade: h2c\r\nX-Asiai-Client: me\r\n\r\n")
	equal(t, "head", await(t, heads), "GET /base/v1//models/org%2Fm/../a%3Ab?x=%zz;y&&z HTTP/1.1\r\nHost: "+engine+"\r\n"+kept+
		"Via: "+r.registry.Via()+"\r\nTE: trailers\r\n\r\n")
}

func TestResponseHeadIsPassedAsItCame(t *testing.T) {
	kept := "Date: Sat, 02 Jan 2027 14:52:22 GMT\r\nContent-type: a/b\r\nSet-Cookie: a=1\r\nSet-Cookie: a=2\r\nX-Accel-Buffering: no\r\n" +
		"Cache-Control: no-cache\r\nLarge: " + strings.Repeat("x", 40<<10) + "\r\n"
	r := start(t, cannedEngine(t, "HTTP/1.1 418 Short And Stout\r\n"+kept+"Connection: close, X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nhi"))
	w := r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	equal(t, "response", w.until("\r\n\r\nhi"), "HTTP/1.1 418 Short And Stout\r\n"+kept+"Content-Length: 2\r\n\r\nhi")
}

func TestEveryMethodAndBodyArrives(t *testing.T) {
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %d %s %s", r.Method, r.ContentLength, r.Header.Get("Content-Type"), body)
	}))
	const form = "--b\r\nContent-Disposition: form-data; name=z\r\n\r\n1\r\n--b\r\nContent-Disposition: form-data; name=a\r\n\r\n2\r\n--b--\r\n"
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PURGE"} {
		equal(t, "no body", r.send(r.request(method, "/x", "")).body, method+" 0  ")
		got := r.send(r.request(method, "/x", form, "Content-Type", "multipart/form-data; boundary=b"))
		equal(t, "a form", got.body, fmt.Sprintf("%s %d multipart/form-data; boundary=b %s", method, len(form), form))
	}
}

func TestResponsesWithoutBodyKeepTheConnection(t *testing.T) {
	for name, c := range map[string]struct{ method, response string }{
		"HEAD":  {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 42\r\n\r\n"},
		"204":   {"GET", "HTTP/1.1 204 No Content\r\n\r\n"},
		"304":   {"GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 42\r\n\r\n"},
		"empty": {"GET", emptyOK},
	} {
		t.Run(name, func(t *testing.T) {
			engine := rawEngine(t, func(w wire, _ string) {
				w.say(c.response)
				w.until("\r\n\r\n") // on the same connection
				w.say(c.response)
			})
			// Sent together, so that the second is already waiting when the first is answered.
			w := start(t, engine).dial(strings.Repeat(c.method+" / HTTP/1.1\r\nHost: localhost\r\n\r\n", 2))
			equal(t, "first", w.until("\r\n\r\n"), c.response)
			equal(t, "second", w.until("\r\n\r\n"), c.response)
		})
	}
}

func TestOwnAnswersFollowRelayedOnesInOrder(t *testing.T) {
	w := start(t, cannedEngine(t, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")).dial(
		"GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET / HTTP/1.1\r\nHost: evil.example\r\n\r\nGET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	for _, want := range []int{204, 403, 204} {
		response, err := http.ReadResponse(w.in, nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		equal(t, "status", response.StatusCode, want)
	}
}

func TestEachPieceIsPassedAtOnce(t *testing.T) {
	// The engine sends nothing more until the client has the last piece, so any holding back is a deadlock.
	for name, pieces := range map[string][]string{
		"chunked":          {chunkedHead, "9\r\nfirst", "more\r\n1\r\n!"},
		"of known length":  {"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n", "first", "more!"},
		"ended by a close": {"HTTP/1.0 200 OK\r\n\r\n", "first", "more!"},
	} {
		t.Run(name, func(t *testing.T) {
			next := make(chan string)
			defer close(next)
			r := start(t, rawEngine(t, func(w wire, _ string) {
				for piece := range next {
					w.say(piece)
				}
			}))
			w := r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
			for i, end := range []string{"\r\n\r\n", "first", "more!"} {
				next <- pieces[i]
				lacks(t, w.until(end), "HTTP/1.0")
			}
		})
	}
}

func TestInformationalResponsesAndTrailers(t *testing.T) {
	const hints = "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
	r := start(t, cannedEngine(t, "HTTP/1.1 100 Continue\r\n\r\n"+hints+"HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n"+
		"2;ext=1\r\nhi\r\n0\r\nSum: 1\r\nUnannounced: 2\r\n\r\n"))
	w := r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	equal(t, "response", w.until("2\r\n\r\n"), hints+"HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\nUnannounced: 2\r\n\r\n")
}

func TestChunkedUploadKeepsItsTrailers(t *testing.T) {
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s.", body, r.Trailer.Get("Sum"))
	}))
	w := r.dial("PUT /x HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n" + chunk("ab") + chunk("c") + "0\r\nSum: 7\r\n\r\n")
	contains(t, w.until("7."), "\r\n\r\nabc 7.")
}

func TestRequestsForTokensAlwaysHaveALength(t *testing.T) {
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"data":[],"got":"%d %d %s|%s"}`, r.ContentLength, len(body), r.Header.Get("Expect"), r.Header.Get("Accept-Encoding"))
	}))
	for _, size := range []int{1, 64 << 10, 300_001} {
		request := r.request(http.MethodPost, "/v1/embeddings", strings.Repeat("x", size), "Expect", "100-continue", "Accept-Encoding", "gzip")
		request.ContentLength = -1
		contains(t, r.send(request).body, fmt.Sprintf(`"%d %d |identity"`, size, size))
		r.record(record.OK)
	}
}

func TestHTTP10OnEitherSide(t *testing.T) {
	t.Run("engine", func(t *testing.T) {
		r := start(t, cannedEngine(t, "HTTP/1.0 200 OK\r\nContent-type: text/event-stream\r\n\r\n: keepalive 1/2\n\n"+word+stop))
		got := r.post(chatPath, streamed)
		equal(t, "answer", fmt.Sprint(got.Proto, got.TransferEncoding, got.cut, got.body), "HTTP/1.1[chunked] <nil>: keepalive 1/2\n\n"+word+stop)
		r.record(record.OK)
	})
	old := strings.Replace(rawPost(chatPath, streamed), "HTTP/1.1\r\nHost: localhost", "HTTP/1.0", 1)
	t.Run("client", func(t *testing.T) {
		r := start(t, cannedEngine(t, chunkedHead+chunk(word)+chunk(stop)+"0\r\n\r\n"))
		equal(t, "response", must(r.dial(old).rest())(t), "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"+word+stop)
		r.record(record.OK)
	})
	t.Run("client of a cut stream", func(t *testing.T) {
		r := start(t, cannedEngine(t, chunkedHead+chunk(word)))
		if _, err := r.dial(old).rest(); err == nil {
			t.Error("the cut looks like a clean end")
		}
		r.record(record.Truncated)
	})
}

func TestCompressedReplyPassesUnmeasured(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, word+stop)
	packer.Close()
	r := start(t, serveEngine(t, captures.Ollama(t), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	}))
	got := r.post(chatPath, streamed)
	equal(t, "body", got.Header.Get("Content-Encoding")+got.body, "gzip"+packed.String())
	rec := r.record(record.OK)
	if !slices.Equal(rec.Caveats, []record.Caveat{record.Unreadable}) || rec.TTFTMs != nil || rec.CompletionTokens != nil {
		t.Errorf("measured all the same: %+v", rec)
	}
}

func TestUpgradeBecomesATunnel(t *testing.T) {
	const switching = "HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Accept: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	r := start(t, rawEngine(t, func(w wire, head string) {
		contains(t, head, "Connection: Upgrade\r\nUpgrade: websocket\r\n")
		w.say(switching + "hello ")
		heard, _ := w.rest() // until the client's half-close
		w.say(heard)
	}))
	for _, cookie := range []string{"short", strings.Repeat("long", 2000)} {
		w := r.dial("GET /ws HTTP/1.1\r\nHost: localhost\r\nCookie: " + cookie + "\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\nearly ")
		equal(t, "head", w.until("hello "), switching+"hello ")
		w.say("late")
		_ = w.Conn.(*net.TCPConn).CloseWrite()
		equal(t, "echo", must(w.rest())(t), "early late")
	}

	unasked := start(t, cannedEngine(t, switching)).get("/")
	equal(t, "an upgrade that nobody asked for", unasked.StatusCode, http.StatusBadGateway)
}

func TestLargeBodiesStreamBothWays(t *testing.T) {
	const size = 256 << 20
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_, _ = io.Copy(w, r.Body)
	}))
	r.client.Timeout = 0
	sent, got := sha256.New(), sha256.New()
	request := must(http.NewRequest(http.MethodPost, r.url+"/api/blobs/x", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent)))(t)
	request.ContentLength = size
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	response, err := r.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "bytes", must(io.Copy(got, response.Body))(t), size)
	equal(t, "digest", fmt.Sprintf("%x", got.Sum(nil)), fmt.Sprintf("%x", sent.Sum(nil)))
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > size/16 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestEngineMayRefuseAnUploadEarly(t *testing.T) {
	r := start(t, rawEngine(t, func(w wire, _ string) {
		w.say("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		_, _ = w.rest()
	}))
	w := r.dial("PUT /x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n" + strings.Repeat("x", 100<<10))
	contains(t, must(w.rest())(t), "413 Too Large", "Connection: close", "\r\n\r\nno")
}

// cutRandomly parts data at random places, into pieces of a typical size that is itself random.
func cutRandomly(random *rand.Rand, data string) (pieces []string) {
	for most := 1 << random.IntN(13); len(data) > 0; {
		n := min(1+random.IntN(most), len(data))
		pieces, data = append(pieces, data[:n]), data[n:]
	}
	return pieces
}

func TestAnyBodyInAnySplitsGivesTheSameBytesAndRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	cases := slices.DeleteFunc(captures.All(t), func(c captures.Capture) bool { return c.Method != http.MethodPost || dialect.ForPath(c.Path) == nil })
	for range 20 {
		noise := make([]byte, random.IntN(20_000))
		for i := range noise {
			noise[i] = "\r\n\n0a{}[]\":,\\data \xff"[random.IntN(19)]
		}
		cases = append(cases, captures.Capture{Name: "noise", Path: chatPath, Request: noise[len(noise)/2:], Status: 200, Body: noise})
	}
	type exchange struct {
		request string
		writes  []string
	}
	next := make(chan exchange, 1)
	r := startWith(t, setup{Passive: true, upstreams: []string{rawEngine(t, func(w wire, _ string) {
		x := <-next
		got := make([]byte, len(x.request))
		_, _ = io.ReadFull(w.in, got)
		equal(t, "request", string(got), x.request)
		for _, piece := range x.writes {
			w.say(piece)
		}
	})}})
	for _, c := range cases {
		var first []any
		body := string(c.Body)
		chunked := "Transfer-Encoding: chunked\r\n\r\n"
		for _, piece := range cutRandomly(random, body) {
			chunked += chunk(piece)
		}
		for _, framed := range []string{fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body), chunked + "0\r\n\r\n", "\r\n" + body} {
			next <- exchange{string(c.Request), cutRandomly(random, fmt.Sprintf("HTTP/1.1 %d X\r\nConnection: close\r\n%s", c.Status, framed))}
			got := r.post(c.Path, string(c.Request))
			if got.body != body || got.cut != nil || got.StatusCode != c.Status {
				t.Fatalf("%s: status %d, %v, %q", c.Name, got.StatusCode, got.cut, got.body)
			}
			rec := await(t, r.records)
			facts := []any{rec.Outcome, rec.Error, rec.FinishReason, rec.Model, rec.Tokens, rec.LoadMs, rec.PrefillMs, rec.DecodeMs, rec.TTFTSource}
			if first == nil {
				first = facts
			} else if diff := cmp.Diff(first, facts); diff != "" {
				t.Fatalf("%s: %s", c.Name, diff)
			}
		}
	}
}

func TestALongHeadMayComeAtAnyTime(t *testing.T) {
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%x.", sha256.Sum256(append(body, r.Header.Get("Cookie")...)))
	}))
	random := rand.New(rand.NewPCG(3, 3))
	for _, size := range []int{10, 3900, 4000, 4030, 4096, 10, 9000, 10, 60_000} {
		for _, body := range []string{"", strings.Repeat("body", 9000)} {
			cookie := make([]byte, size)
			for i := range cookie {
				cookie[i] = 'a' + byte(random.IntN(26))
			}
			equal(t, fmt.Sprint("a cookie of ", size), r.post("/x", body, "Cookie", string(cookie)).body, fmt.Sprintf("%x.", sha256.Sum256(append([]byte(body), cookie...))))
		}
	}
}
