package proxy

import (
	"io"
	"net"

	"asiai-proxy/internal/dialect"
)

// tunnel carries an upgraded connection, such as a WebSocket, both ways. It is no request for
// tokens, so it leaves no record, and a shutdown does not wait for it.
func (x *exchange) tunnel(conn *engineConn) {
	if x.upgradesForTokens() {
		x.server.sparse.Warn("tunnel", "A WebSocket to "+dialect.RouteIn(x.path)+" is passed to "+x.engine.Name()+", and what it carries is not measured. Have the app use HTTP.")
	}
	head := appendField(x.appendResponseFields(nil), "Connection", "Upgrade")
	head = append(appendField(head, "Upgrade", x.parsed.Peek("Upgrade")), crlf...)
	x.watchClient(false)
	if x.write(append(head, x.head.rest...)) != nil {
		x.cutClient()
		return
	}
	x.mu.Lock()
	x.conn = nil // the tunnel outlives the exchange
	x.mu.Unlock()
	client := x.client
	x.ctx.HijackSetNoResponse(true)
	// Reading through fasthttp's connection yields the bytes that came with the request's head.
	x.ctx.Hijack(func(buffered net.Conn) {
		defer conn.close()
		toEngine := make(chan struct{})
		pipe := func(to net.Conn, from io.Reader) {
			// Hiding the sockets' own copy methods keeps the bytes on the path through Read.
			if _, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}); err != nil || closeWrite(to) != nil {
				conn.close()
				client.reset()
			}
		}
		go func() {
			defer close(toEngine)
			pipe(conn.Conn, buffered)
		}()
		pipe(client.Conn, conn)
		<-toEngine
	})
}
