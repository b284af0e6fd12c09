package proxy

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
)

// The reasons for which the proxy ends an exchange itself.
var (
	errClientLeft = errors.New("the client left before the end")
	errShutdown   = errors.New("the proxy was shut down before the end")
)

// An exchange is one request and its response.
type exchange struct {
	*workspace
	server *Server
	ctx    *fasthttp.RequestCtx
	client *clientConn

	pin       string // the engine that the path names, if any
	target    string // for the engine: the raw path and query, less any pin
	path      string // that path as the engine will read it
	engine    *engine.Engine
	searching bool // another engine may have the path that this one lacks
	body      heldBody
	late      *lateWrite
	upload    *upload // set instead of body for one that streams through
	head      responseHead
	measurement

	generating  atomic.Bool
	concurrency atomic.Int32
	wrote       atomic.Bool // since the last sweep

	// mu guards what the sweep and a shutdown touch.
	mu       sync.Mutex
	conn     *engineConn
	stopDial context.CancelFunc
	watched  bool // nothing reads from the client, so the sweep may
	aborted  error
}

func (s *Server) relay(ctx *fasthttp.RequestCtx) {
	x := &exchange{server: s, ctx: ctx, client: clientOf(ctx), workspace: takeWorkspace()}
	defer x.workspace.release()
	x.pin, x.target = splitPin(target(ctx))
	x.path = dialect.Clean(pathOf(x.target))
	// A request that an earlier hop measures must not count twice.
	if ctx.IsPost() && !slices.ContainsFunc(ctx.Request.Header.PeekAll("Via"), engine.IsMeasured) {
		x.api = dialect.ForPath(dialect.RouteIn(x.path))
	}
	s.Engines.AwaitFirstLook()
	if x.pin == "" && s.answerForAll(ctx, x.path) {
		return
	}
	defer x.dropBody()
	if !x.readBody() {
		return
	}
	if !s.watch.add(x) {
		refuse(ctx, http.StatusServiceUnavailable, "The proxy is shutting down.")
		return
	}
	defer s.watch.remove(x)
	defer x.finish()
	x.watchClient(x.upload == nil)
	if x.route() {
		x.engine.Occupy()
		defer func() { x.engine.Vacate() }() // it may be another by then
		x.forward()
	}
}

func (x *exchange) forward() {
	err := x.send()
	for err == nil && x.moveOn() {
		err = x.send()
	}
	if err == nil {
		x.dropBody()
		x.engine.Heard()
		x.respond()
		return
	}
	if cause := x.abortCause(); cause != nil {
		x.cancelled(cause)
		x.cutClient()
		return
	}
	if errors.Is(err, errSelf) {
		x.unreachable(http.StatusLoopDetected, "loop", pointedAtItself)
		return
	}
	code, cause := engine.Cause(err)
	x.unreachable(http.StatusBadGateway, code, "No answer from "+x.engine.String()+": "+cause+".")
}

// connect gives the exchange a connection to its engine: an idle one if allowed, else a new one.
func (x *exchange) connect(reuse bool) (*engineConn, error) {
	x.releaseEngine(false)
	_ = x.late.stop() // an earlier attempt's
	x.late = nil
	var conn *engineConn
	if reuse {
		conn = x.server.pool.take(x.engine)
	}
	if conn == nil {
		ctx, stop := context.WithTimeout(context.Background(), dialTimeout)
		defer stop()
		x.mu.Lock()
		x.stopDial = stop
		if x.aborted != nil {
			stop()
		}
		x.mu.Unlock()
		var err error
		if conn, err = x.server.pool.dial(ctx, x.engine); err != nil {
			return nil, err
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.conn = conn
	return conn, x.aborted
}

// releaseEngine closes the engine's connection, which stops its work, or keeps it for another request.
func (x *exchange) releaseEngine(reusable bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.conn == nil:
	case reusable && x.aborted == nil:
		x.server.pool.put(x.conn)
	default:
		x.conn.close()
	}
	x.conn = nil
}

// abort may be called from any goroutine. The cause is noted first, since the relay sees only a closed socket.
func (x *exchange) abort(cause error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.aborted == nil {
		x.aborted = cause
	}
	if x.stopDial != nil {
		x.stopDial()
	}
	if x.conn != nil {
		x.conn.close()
	}
}

func (x *exchange) abortCause() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.aborted
}

func (x *exchange) watchClient(on bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.watched = on
}

// checkClient is the sweep's visit. While tokens flow, a failed write tells as much.
func (x *exchange) checkClient() {
	if x.wrote.Swap(false) {
		return
	}
	x.mu.Lock()
	gone := x.watched && x.client.socket.peerGone()
	x.mu.Unlock()
	if gone {
		x.abort(errClientLeft)
	}
}

// cutClient ends the client's connection with the response unfinished.
func (x *exchange) cutClient() {
	x.client.relayed = true
	x.ctx.SetConnectionClose()
	if x.head.toClient == untilClose {
		x.client.reset()
	}
}

// finish runs on every way out, a panic included, so that a request leaves exactly one record.
func (x *exchange) finish() {
	x.generating.Store(false)
	x.releaseEngine(false)
	x.stopUpload()
	x.endRecord(time.Now())
}
