package proxy

import (
	"bytes"
	"errors"
	"path"
	"strconv"
	"syscall"
	"time"
)

// send gets the request to the engine and waits for the head of its final response.
func (x *exchange) send() error {
	parts := x.outgoingBody()
	// An upload cannot be repeated, so it takes no chance on an idle connection.
	for reuse := x.upload == nil; ; reuse = false {
		conn, err := x.connect(reuse)
		if err != nil {
			return err
		}
		// An engine may refuse a request before reading it all, so after a failed write its answer is still read.
		writeErr := x.writeRequest(conn, parts)
		x.observe()
		isNew := conn.idleSince.IsZero()
		if isNew && !x.searching { // no second attempt can need it
			x.dropBody()
		}
		err = x.readHead(conn)
		if err == nil || isNew || !x.neverRead(conn, errors.Join(writeErr, x.late.stop(), err)) {
			return err
		}
	}
}

// neverRead reports whether the engine closed an idle connection just as the request went out.
// Only a reset shows that; after a plain close it may have run the request, which must not run twice.
func (x *exchange) neverRead(conn *engineConn, err error) bool {
	if x.abortCause() != nil || x.head.begun || time.Since(x.sent) > time.Second {
		return false
	}
	reset := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	// The reset comes after the close: by a round trip, or once a busy engine gets to run again.
	for pause := time.Millisecond / 4; !reset && pause < 200*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
		reset = conn.socket.wasReset()
	}
	return reset
}

// outgoingTarget spares a known engine the stray slashes in a request for tokens. Ollama and others
// would only redirect it, which would count as a failed request and lose any pin.
func (x *exchange) outgoingTarget() string {
	raw := pathOf(x.target)
	if x.api == nil || raw == x.path || !x.engine.State().Kind.IsKnown() {
		return x.target
	}
	return path.Clean(raw) + x.target[len(raw):]
}

// outgoingBody returns the held body in parts, changed only to ask for token counts. A changed one is not compressed again.
func (x *exchange) outgoingBody() [][]byte {
	if x.api != nil && x.api.HasUsageOption && !x.server.Passive && x.engine.State().Traits().CountsOnlyIfAsked {
		if parts := x.asked().AskForUsage(x.plainBody()); parts != nil {
			x.filtering = true
			x.filter.Reset(x.engine.State().Traits().MovesFieldsToUsage)
			return parts
		}
	}
	return [][]byte{x.body.bytes}
}

func (x *exchange) writeRequest(conn *engineConn, parts [][]byte) error {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	out := x.appendRequestHead(x.out[:0], length)
	defer func() { x.out = out[:0] }()
	x.startClock()
	// A small body travels with the head in one write; a large one is not worth copying.
	if length > largestCopied {
		return x.writeLarge(conn, out, parts)
	}
	out = grow(out, len(out)+length)
	for _, part := range parts {
		out = append(out, part...)
	}
	_, err := conn.Write(out)
	if x.upload != nil {
		x.startUpload(conn)
	}
	return err
}

func (x *exchange) appendRequestHead(out []byte, heldLength int) []byte {
	s, header := x.server, &x.ctx.Request.Header
	out = append(append(out, header.Method()...), ' ')
	if x.target != "*" {
		out = append(out, x.engine.URL.EscapedPath()...)
	}
	out = append(append(out, x.outgoingTarget()...), " HTTP/1.1\r\n"...)
	out = appendField(out, "Host", x.engine.URL.Host)

	lendKey := x.engine.Key() != "" && s.lendsEngineKey(header)
	tellTrace := x.rec != nil && s.Tracing
	out = appendEndToEnd(out, header.RawHeaders(), func(name []byte) bool {
		return is(name, "Host") || is(name, "Expect") || is(name, ClientHeader) || is(name, TagHeader) ||
			(lendKey || s.APIKey != "") && (is(name, "Authorization") || is(name, "X-Api-Key")) ||
			x.api != nil && is(name, "Accept-Encoding") ||
			x.filtering && is(name, "Content-Encoding") ||
			x.upload == nil && is(name, "Trailer") ||
			tellTrace && is(name, "Traceparent")
	})
	out = appendField(out, "Via", s.Engines.Via())
	if lendKey {
		out = appendField(out, "Authorization", "Bearer "+x.engine.Key())
	}
	if x.api != nil {
		out = appendField(out, "Accept-Encoding", "identity") // a compressed reply cannot be timed
	}
	if tellTrace {
		out = appendTraceparent(out, &x.rec.Trace)
	}
	if listed(header.Peek("Te"), []byte("trailers")) {
		out = appendField(out, "TE", "trailers")
	}
	if x.wantsUpgrade() {
		out = appendField(appendField(out, "Connection", "Upgrade"), "Upgrade", header.Peek("Upgrade"))
	}
	length := heldLength
	if x.upload != nil {
		length = header.ContentLength()
	}
	if length == chunkedLength {
		out = appendField(out, "Transfer-Encoding", "chunked")
	} else if length > 0 || !header.IsGet() && !header.IsHead() && !header.IsOptions() {
		out = appendField(out, "Content-Length", strconv.Itoa(length))
	}
	return append(out, crlf...)
}

// wantsUpgrade leaves out h2c, which some clients offer unasked and which would hide their
// requests from the meter and the access checks.
func (x *exchange) wantsUpgrade() bool {
	header := &x.ctx.Request.Header
	protocol := header.Peek("Upgrade")
	return len(protocol) > 0 && x.api == nil && x.upload == nil && header.IsHTTP11() &&
		listed(header.Peek("Connection"), []byte("upgrade")) && !bytes.Contains(bytes.ToLower(protocol), []byte("h2c"))
}
