package proxy_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"asiai-proxy/internal/record"
	"asiai-proxy/internal/simengine"
)

func echoKeys(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "engine got %s|%s", r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
}

var ownPage = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "history") })

func TestAForeignHostIsRefused(t *testing.T) {
	r := startWith(t, setup{AllowHosts: []string{"Mac.Example:80"}, Own: ownPage, upstreams: []string{serveEngine(t, nil, echoKeys)}})
	for host, want := range map[string]int{
		"localhost:1": 200, "LOCALHOST.": 200, "[::1]:1": 200, "app.localhost": 200, "192.168.1.9": 200, "host.docker.internal:1": 200, "mac.example": 200,
		"evil.example": 403, "localhost.evil.example": 403, "127.0.0.1.evil.example": 403, "notlocalhost": 403, "203.0.113.9": 403,
	} {
		for _, path := range []string{"/x", "/_asiai/"} {
			equal(t, host+path, r.get(path, "Host", host).StatusCode, want)
		}
	}
}

func TestNoRequestChoosesItsOwnUpstream(t *testing.T) {
	other := strings.TrimPrefix(serveEngine(t, nil, func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") }), "http://")
	r := start(t, serveEngine(t, nil, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "engine got %s.", r.RequestURI) }))
	for line, want := range map[string]string{
		"GET http://" + other + "/a?b":   "engine got /a?b.",
		"GET //" + other + "/a":          "engine got //" + other + "/a.",
		"GET /_asiai/to/" + other + "/a": "404 Not Found",
		"GET /_asiai/to/http://" + other: "404 Not Found",
		"CONNECT " + other:               "405 Method Not Allowed",
		"GET http://evil.example/a":      "403 Forbidden",
	} {
		contains(t, must(r.dial(line+" HTTP/1.1\r\nHost: "+other+"\r\nConnection: close\r\n\r\n").rest())(t), want)
	}
}

func TestTheKeyOpensTheProxyAndGoesNoFurther(t *testing.T) {
	r := startWith(t, setup{APIKey: "sesame", Own: ownPage, upstreams: []string{serveEngine(t, nil, echoKeys)}})
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:sesame"))
	equal(t, "Bearer", r.get("/x", "Authorization", "bearer sesame").body, "engine got |")
	equal(t, "x-api-key", r.get("/x", "x-api-key", "sesame", "Authorization", "Bearer other").body, "engine got |")
	equal(t, "a browser's password", r.get("/_asiai/", "Authorization", basic).body, "history")
	for _, header := range [][]string{nil, {"Authorization", "Bearer sesam"}, {"Authorization", "sesame"}, {"X-Api-Key", "sesame2"}, {"Authorization", basic}} {
		got := r.post(chatPath, streamed, header...)
		contains(t, got.Status+got.body, "401", "authentication_error")
	}
	contains(t, r.get("/_asiai/health").Header.Get("WWW-Authenticate"), "Basic")
	equal(t, "with Expect", r.dial(rawPost(chatPath, "{}", "Expect: 100-continue")).until("401"), "HTTP/1.1 401")

	preflight := r.send(r.request(http.MethodOptions, chatPath, "", "Origin", "https://app.example", "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization"))
	equal(t, "a preflight is answered without the engine", preflight.Header.Get("Access-Control-Allow-Headers")+preflight.body, "authorization")
}

func TestAnEnginesKeyGoesOnlyToIt(t *testing.T) {
	r := startWith(t, setup{
		Keys:      map[string]string{"locked": "its-key"},
		upstreams: []string{"locked=" + serveEngine(t, nil, echoKeys), "open=" + serveEngine(t, nil, echoKeys)},
	})
	equal(t, "its engine", r.get("/_asiai/to/locked/x", "X-Api-Key", "dummy").body, "engine got Bearer its-key|")
	equal(t, "another", r.get("/_asiai/to/open/x", "Authorization", "Bearer mine").body, "engine got Bearer mine|")
	equal(t, "for a foreign page", r.get("/_asiai/to/locked/x", "Origin", "https://evil.example").body, "engine got |")
	equal(t, "for its image tag", r.get("/_asiai/to/locked/x", "Sec-Fetch-Site", "cross-site").body, "engine got |")
}

func TestAForeignPageReadsNoHistory(t *testing.T) {
	r := startWith(t, setup{Own: ownPage, upstreams: []string{serveEngine(t, nil, echoKeys)}})
	for _, header := range [][]string{
		{"Origin", "https://evil.example"}, {"Origin", "null"}, {"Origin", "http://localhost:3000"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "script"}, {"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
	} {
		equal(t, fmt.Sprint(header), r.get("/_asiai/", header...).StatusCode, http.StatusForbidden)
	}
	for _, header := range [][]string{nil, {"Origin", r.url}, {"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}} {
		got := r.get("/_asiai/", header...)
		equal(t, fmt.Sprint(header), got.body+got.Header.Get("Access-Control-Allow-Origin"), "history")
	}
}

func TestAProxyPointedAtItselfSaysSo(t *testing.T) {
	listener := listen(t)
	r := startWith(t, setup{listener: listener, upstreams: []string{listener.Addr().String()}})
	got := r.post(chatPath, streamed)
	contains(t, got.Status+got.body, "508", "pointed at itself")
	contains(t, r.record(record.Unreachable).Error+r.registry.Engines()[0].State().Problem, "itself: give", "itself; give")
}

func TestTLSOnBothSides(t *testing.T) {
	freed := make(chan struct{})
	secure := httptest.NewTLSServer(mockEngine(nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "hang" {
			_, _ = r.Body.Read(make([]byte, 99))
			<-r.Context().Done()
			close(freed)
		}
		fmt.Fprint(w, word+stop)
	}))
	defer secure.Close()
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	r := startWith(t, setup{EngineRoots: roots, Certificate: &secure.TLS.Certificates[0], upstreams: []string{secure.URL}})
	r.url, r.client = "https://"+r.address, secure.Client()
	for range 2 {
		equal(t, "body", r.post(chatPath, streamed).body, word+stop)
		equal(t, "scheme", r.record(record.OK).Request.Scheme, "https")
		await(t, r.began)
	}

	w := newWire(t, must(tls.Dial("tcp", r.address, &tls.Config{RootCAs: roots}))(t))
	w.say(rawPost(chatPath+"?hang", streamed))
	await(t, r.began)
	w.Close()
	await(t, freed)
	r.record(record.Cancelled)

	contains(t, start(t, secure.URL).get("/").body, "certificate is not trusted")
	plain := must(simengine.Start())(t)
	defer plain.Close()
	contains(t, start(t, strings.Replace(plain.URL, "http", "https", 1)).get("/").body, "try http://")
}
