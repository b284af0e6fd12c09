package proxy_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dev/captures"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/proxy"
)

var encoders = map[string]func(dst, src []byte) []byte{
	"gzip": fasthttp.AppendGzipBytes, "GZIP": fasthttp.AppendGzipBytes, "deflate": fasthttp.AppendDeflateBytes,
	"br": fasthttp.AppendBrotliBytes, "zstd": fasthttp.AppendZstdBytes,
}

func digest(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(body))) }

// digesting answers with its name, and the digest of the body that it got.
func digesting(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Answered", name+" "+digest(string(body)))
		fmt.Fprint(w, word+stop)
	}
}

func twoEngines(t *testing.T, s setup) *rig {
	s.upstreams = []string{serveEngine(t, offering("", "alpha"), digesting("a")), serveEngine(t, offering("", "beta"), digesting("b"))}
	return startWith(t, s)
}

func (r *rig) postChunked(path, body string, header ...string) answer {
	request := r.request(http.MethodPost, path, body, header...)
	request.ContentLength = -1
	return r.send(request)
}

// tapped shows the bodies that an observer is given.
func tapped(observe proxy.Observer, bodies chan<- string) proxy.Observer {
	return func(rec *record.Record, e *engine.Engine, body []byte) proxy.Observation {
		bodies <- string(body)
		return observe(rec, e, body)
	}
}

func TestACompressedRequestIsRoutedMeasuredAndPassedOnAsItCame(t *testing.T) {
	seen := make(chan string, 1)
	r := twoEngines(t, setup{wrap: func(o proxy.Observer) proxy.Observer { return tapped(o, seen) }})
	for encoding, encode := range encoders {
		for _, size := range []int{10, 9 << 20} {
			plain := `{"prompt":"` + strings.Repeat("x", size) + `","stream":true,"model":"beta"}`
			body := string(encode(nil, []byte(plain)))
			equal(t, encoding, r.post(chatPath, body, "Content-Encoding", encoding).Header.Get("Answered"), "b "+digest(body))
			rec := r.record(record.OK)
			equal(t, "record", fmt.Sprint(rec.Model, rec.Stream), "betatrue")
			equal(t, "observed", await(t, seen), plain)
		}
	}
}

func TestABodyThatCannotBeDecodedIsTheEnginesToJudge(t *testing.T) {
	r := twoEngines(t, setup{Limits: proxy.Limits{Body: 1 << 20}})
	bomb := string(fasthttp.AppendGzipBytes(nil, bytes.Repeat([]byte(" "), 2<<20)))
	for _, c := range [][2]string{{"gzip", bomb}, {"gzip", "not gzip"}, {"zstd", "not zstd"}, {"unheard-of", "{}"}} {
		equal(t, c[0], r.post(chatPath, c[1], "Content-Encoding", c[0]).Header.Get("Answered"), "a "+digest(c[1]))
		r.record(record.OK)
	}
}

func TestACompressedRequestGetsExactCountsToo(t *testing.T) {
	r := start(t, serveEngine(t, captures.Ollama(t), func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		equal(t, "sent", r.Header.Get("Content-Encoding")+string(body), `{"stream":true,"stream_options":{"include_usage":true}}`)
		fmt.Fprint(w, word+stop)
	}))
	r.post(chatPath, string(fasthttp.AppendZstdBytes(nil, []byte(`{"stream":true}`))), "Content-Encoding", "zstd")
	r.record(record.OK)
}

func TestAnyRequestGoesToItsModelsEngine(t *testing.T) {
	const limit, path = 6 << 20, "/v1/messages/count_tokens"
	r := twoEngines(t, setup{Limits: proxy.Limits{Body: limit}})
	for _, size := range []int{30, 5 << 20, limit, limit + 1, 2 * limit} {
		body := `{"text":"` + strings.Repeat("x", size-26) + `","model":"beta"}`
		if size > limit {
			body = `{"model":"beta","text":"` + strings.Repeat("x", size-26) + `"}`
		} else {
			equal(t, fmt.Sprint(size, " bytes"), r.post(path, body).Header.Get("Answered"), "b "+digest(body))
		}
		equal(t, fmt.Sprint(size, " bytes in chunks"), r.postChunked(path, body).Header.Get("Answered"), "b "+digest(body))
	}
	var body strings.Builder
	form := multipart.NewWriter(&body)
	_ = form.WriteField("file", strings.Repeat("x", 5<<20))
	_ = form.WriteField("model", "beta")
	form.Close()
	equal(t, "a form", r.post("/v1/audio/transcriptions", body.String(), "Content-Type", form.FormDataContentType()).Header.Get("Answered"), "b "+digest(body.String()))
	equal(t, "a query", r.get("/props?model=beta").Header.Get("Answered"), "b "+digest(""))
}

func TestAnEarlyRefusalIsNotHeldBackByTheRestOfTheBody(t *testing.T) {
	answered := make(chan struct{})
	r := start(t, rawEngine(t, func(w wire, _ string) {
		w.say("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		<-answered // it neither reads nor closes
	}))
	defer close(answered)
	for range 2 { // the second shows that the connection, with half a body on it, is not used again
		got := r.post(chatPath, `{"prompt":"`+strings.Repeat("x", 24<<20)+`"}`)
		equal(t, "answer", got.Status+" "+got.body, "413 Too Large no")
		r.record(record.EngineError)
	}
}

func TestAnEngineThatAnswersFirstStillGetsTheWholeBody(t *testing.T) {
	body := `{"prompt":"` + strings.Repeat("x", 24<<20) + `"}`
	r := start(t, rawEngine(t, func(w wire, _ string) {
		w.say("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + word)
		got, _ := io.ReadAll(io.LimitReader(w.in, int64(len(body))))
		equal(t, "body", digest(string(got)), digest(body))
		w.say(stop)
	}))
	equal(t, "reply", r.post(chatPath, body).body, word+stop)
	r.record(record.OK)
}
