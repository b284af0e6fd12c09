package session

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/meter"
)

// longestLine bounds one event of a stream.
const longestLine = 64 << 20

// untilSilence returns a context that ends once heard has not been called for as long as patience.
func untilSilence(ctx context.Context, patience time.Duration) (_ context.Context, heard, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(patience, func() { cancel(warning.Silence.Errorf("no output within --timeout (%s)", patience)) })
	return ctx, func() { silence.Reset(patience) }, func() {
		silence.Stop()
		cancel(nil)
	}
}

// post sends a call and reads its reply, which it shows to each if that is not nil.
func (c *client) post(ctx context.Context, base, key string, header http.Header, call dialect.Call, heard func(), each func(dialect.Chunk)) (status int, err error) {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(call.Body) != nil {
		return 0, errors.New("the request is not valid JSON")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+call.Path, &payload)
	if err != nil {
		return 0, err
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		status, err = response.StatusCode, readReply(io.TeeReader(response.Body, watchOutput(call.Path, heard)), each)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return status, err
}

func readReply(body io.Reader, each func(dialect.Chunk)) error {
	if each == nil {
		_, err := io.Copy(io.Discard, body)
		return err
	}
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		each(dialect.ReadChunk(lines.Bytes()))
	}
	return lines.Err()
}

// An outputWatch is shown a reply, and tells when it gains output. Other bytes prove only that the
// socket lives: a stuck engine goes on sending comments, pings and empty chunks.
type outputWatch struct {
	meter meter.Meter
	heard func()
}

func watchOutput(path string, heard func()) *outputWatch {
	w := &outputWatch{heard: heard}
	w.meter.Reset(dialect.ForPath(path), meter.Quirks{})
	return w
}

func (w *outputWatch) Write(piece []byte) (int, error) {
	before, _ := w.meter.Progress()
	w.meter.Feed(piece, 0)
	if after, _ := w.meter.Progress(); after > before {
		w.heard()
	}
	return len(piece), nil
}
