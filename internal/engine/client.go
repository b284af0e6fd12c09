package engine

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"

	"asiai-proxy/internal/localnet"
)

// The longest answer read from an engine's own routes; a list of thousands of models is far shorter.
const maxAnswer = 16 << 20

// An Answer is an engine's whole response to one of the proxy's own requests.
type Answer struct {
	Status int
	HTTP10 bool
	Header http.Header
	Body   []byte
}

// Decode reads a successful answer's JSON into v, and reports whether that worked.
func (a *Answer) Decode(v any) bool {
	return a.Status == http.StatusOK && json.Unmarshal(a.Body, v) == nil
}

func (a *Answer) wantsKey() bool {
	return a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden
}

// Ask sends the engine a request of the proxy's own, beside the relay: it leaves no record.
// A body other than nil is sent as JSON. The engine's key is sent only if withKey is set.
func (e *Engine) Ask(ctx context.Context, method, path string, header http.Header, body any, withKey bool) (*Answer, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, e.URL.String()+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	for name, values := range header {
		request.Header[name] = values[:len(values):len(values)]
	}
	request.Header.Add("Via", e.registry.Via())
	request.Header.Set("User-Agent", "asiai-proxy")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if key := e.Key(); withKey && key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	// Not a Client: following a redirect would contact a host that the user never named.
	response, err := e.registry.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	e.Heard()
	answer := &Answer{Status: response.StatusCode, HTTP10: !response.ProtoAtLeast(1, 1), Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return answer, nil
}

const timedOut = "timed out"

func causeOf(err error) error {
	_, words := Cause(err)
	return errors.New(words)
}

// Cause puts a failure to reach an engine in a few words, and gives it a short code.
func Cause(err error) (code, words string) {
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		operation   *net.OpError
	)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection_refused", "connection refused"
	case errors.As(err, &dns):
		return "dns", "its name does not resolve"
	case errors.As(err, &certificate):
		return "tls", "its certificate is not trusted: " + certificate.Err.Error()
	case errors.As(err, &notTLS):
		return "tls", "it does not speak TLS; try http://"
	case isTimeout(err):
		return "timeout", timedOut
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "connection_closed", "it closed the connection without answering"
	case errors.As(err, &operation):
		return "_OTHER", localnet.Explain(operation.Err.Error())
	}
	return "_OTHER", "its answer is not valid HTTP" // the parser's own words would quote the answer
}
