// Package proxy is the HTTP server: it checks access, picks an engine, and relays the exchange
// while a meter watches.
//
// fasthttp accepts connections and parses heads. The relay owns both sockets and does the rest on
// the connection's own goroutine, because fasthttp's client cannot be cancelled and its response
// writer holds bytes back, hides a cut stream and has no 1xx, trailers or HTTP/1.0 streams.
package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/record"
)

const (
	// OwnPrefix starts the proxy's own routes, so that they shadow none of an engine's.
	OwnPrefix = dialect.OwnPrefix
	// PinPrefix, an engine's name and a path send a request to that engine.
	PinPrefix = dialect.PinPrefix
	// ClientHeader names the calling app in records. TagHeader comes back in record.Request.Tag.
	// Neither reaches the engine.
	ClientHeader = "X-Asiai-Client"
	TagHeader    = "X-Asiai-Tag"
)

// An Observer is told of each request that asks for tokens, once that is with the engine or has failed to get there.
// The engine is nil when none could take it. body is valid only during the call, and rec stays the relay's until End.
// It is called on the relay's path, so it must not block.
type Observer func(rec *record.Record, e *engine.Engine, body []byte) Observation

// An Observation follows one request.
type Observation interface {
	// Progress says how many events with output have been relayed, and when the first arrived.
	Progress(outputs int, firstToken time.Duration)
	// End hands the finished record over. It is called exactly once.
	End()
}

// Config sets a Server up. Engines, Observe and Log are required.
type Config struct {
	Engines *engine.Registry
	Observe Observer
	Log     *slog.Logger
	Own     http.Handler // serves what is under OwnPrefix

	APIKey      string
	AllowHosts  []string
	Certificate *tls.Certificate // serve TLS
	EngineRoots *x509.CertPool   // trusted for https engines; nil for the system's

	Passive bool // never add include_usage
	Tracing bool // spans are exported, so the engine is told of ours
	Limits  Limits
}

// A Server relays requests to engines.
type Server struct {
	Config
	http      *fasthttp.Server
	longHeads *fasthttp.Server
	own       fasthttp.RequestHandler
	hosts     hostCheck
	sparse    *logging.Sparse
	pool      pool
	watch     watch
	buffered  atomic.Int64 // bytes of request bodies in memory
}

// New makes a server.
func New(config Config) *Server {
	config.Limits.setDefaults()
	s := &Server{Config: config, hosts: newHostCheck(config.AllowHosts), sparse: logging.NewSparse(config.Log)}
	s.watch.pool = &s.pool
	s.pool.roots = config.EngineRoots
	s.own = func(ctx *fasthttp.RequestCtx) { refuse(ctx, http.StatusNotFound, "No such route.") }
	if s.Own != nil {
		s.own = fasthttpadaptor.NewFastHTTPHandler(s.Own)
	}
	s.http, s.longHeads = s.newHTTPServer(usualHead), s.newHTTPServer(maxHead)
	return s
}

func (s *Server) newHTTPServer(headSize int) *fasthttp.Server {
	return &fasthttp.Server{
		Handler:       s.handle,
		ErrorHandler:  s.handleUnreadable,
		ExpectHandler: s.handleExpect,
		Logger:        quiet{s.sparse},
		Concurrency:   s.Limits.Connections,

		ReadBufferSize: headSize,
		// It serves for idle connections too: with one length a deadline only ever moves later, which wakes no thread.
		ReadTimeout: s.Limits.Stall,

		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		// Also makes fasthttp flush each of its responses by itself, which clientConn.Write relies on.
		ReduceMemoryUsage:     true,
		SecureErrorLogMessage: true,
		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		CloseOnShutdown:       true,
	}
}

// Serve accepts connections from a TCP listener until Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	clients := clientListener{Listener: listener, stall: s.Limits.Stall, log: s.sparse}
	if s.Certificate != nil {
		clients.tls = &tls.Config{Certificates: []tls.Certificate{*s.Certificate}, MinVersion: tls.VersionTLS12}
	}
	return s.http.Serve(clients)
}

// Shutdown stops accepting, lets requests finish until ctx ends, and then cuts those that are left.
// When it returns, every request has been handed to the Observer.
func (s *Server) Shutdown(ctx context.Context) {
	_ = s.http.ShutdownWithContext(ctx) // fails only when ctx ends, and then the rest is cut
	s.watch.cutAll()
	s.pool.closeIdle(0)
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer s.survive("A request hit a bug and was dropped", clientOf(ctx))
	head := &clientOf(ctx).head
	head.pause()
	if head.long {
		ctx.SetConnectionClose()
	}
	defer head.resume()
	if !s.admit(ctx) {
		return
	}
	if isOwn(ctx) {
		s.own(ctx)
		return
	}
	s.relay(ctx)
}

// survive is deferred to stop a panic, which would end the process and every other stream with it.
func (s *Server) survive(consequence string, drop *clientConn) {
	if fault := recover(); fault != nil {
		s.sparse.Error(consequence, fmt.Sprintf("%s: %v\n%s", consequence, fault, debug.Stack()))
		if drop != nil {
			drop.reset()
		}
	}
}

// target returns the request's path and query exactly as the client sent them.
func target(ctx *fasthttp.RequestCtx) string {
	raw := string(ctx.Request.Header.RequestURI())
	// The absolute form, meant for forward proxies, must not choose a host here.
	if _, afterScheme, absolute := strings.Cut(raw, "://"); absolute && raw[0] != '/' {
		if at := strings.IndexAny(afterScheme, "/?"); at >= 0 {
			return "/" + strings.TrimPrefix(afterScheme[at:], "/")
		}
		return "/"
	}
	return raw
}

// splitPin parts a target into the name of the engine it pins, if any, and the engine's own target.
func splitPin(target string) (name, rest string) {
	pinned, ok := strings.CutPrefix(target, PinPrefix)
	if !ok {
		return "", target
	}
	end := strings.IndexAny(pinned+"/", "/?")
	return pinned[:end], "/" + strings.TrimPrefix(pinned[end:], "/")
}

func pathOf(target string) string {
	path, _, _ := strings.Cut(target, "?")
	return path
}

func isOwn(ctx *fasthttp.RequestCtx) bool {
	raw := target(ctx)
	name, _ := splitPin(raw)
	return name == "" && (strings.HasPrefix(raw, OwnPrefix) || pathOf(raw)+"/" == OwnPrefix)
}

// refuse is answerError for a request whose body has not been read. That ends the connection,
// once the client has had time to see why.
func refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	answerError(ctx, status, message)
	if hasBody(&ctx.Request.Header) {
		clientOf(ctx).mayBeSending.Store(true)
		ctx.SetConnectionClose()
	}
}

// answerError answers with one of the proxy's own errors, in the shape of the API that was called.
func answerError(ctx *fasthttp.RequestCtx, status int, message string) {
	_, rest := splitPin(target(ctx))
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
	ctx.SetBody(dialect.ErrorBody(pathOf(rest), status, "asiai-proxy: "+message))
}

func hasBody(header *fasthttp.RequestHeader) bool {
	return header.ContentLength() > 0 || header.ContentLength() == chunkedLength
}

// handleUnreadable answers a request whose head fasthttp could not read.
func (s *Server) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	var (
		tooLong *fasthttp.ErrSmallBuffer
		network net.Error
	)
	switch {
	case errors.As(err, &tooLong) && s.serveLongHead(clientOf(ctx)):
		return
	case errors.As(err, &tooLong):
		refuse(ctx, http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request's line and headers exceed %d KiB.", maxHead>>10))
	case errors.As(err, &network) && network.Timeout():
		refuse(ctx, http.StatusRequestTimeout, "The request did not arrive in time.")
	default:
		refuse(ctx, http.StatusBadRequest, "The request is not valid HTTP/1.1.")
	}
	clientOf(ctx).mayBeSending.Store(true)
}

// handleExpect refuses before the client sends a body that would be refused anyway.
func (s *Server) handleExpect(ctx *fasthttp.RequestCtx) int {
	_, rest := splitPin(target(ctx))
	if !s.admit(ctx) || dialect.RouteIn(dialect.Clean(pathOf(rest))) != "" && s.refuseIfTooLarge(ctx, ctx.Request.Header.ContentLength()) {
		return ctx.Response.StatusCode()
	}
	return http.StatusContinue
}

// quiet passes on fasthttp's one message that concerns the user; the rest are about clients' manners.
type quiet struct{ log *logging.Sparse }

func (q quiet) Printf(format string, _ ...any) {
	if strings.Contains(format, "concurrent connections") {
		q.log.Warn("connections", "Too many connections are open; new ones get 503.")
	}
}
