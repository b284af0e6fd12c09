package proxy

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"

	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"asiai-proxy/internal/record"
)

// joinTrace continues the caller's trace, or starts one, and picks the ids of the proxy's spans.
func joinTrace(header *fasthttp.RequestHeader) record.Trace {
	t := record.Trace{Sampled: true}
	for _, id := range [][]byte{t.ID[:8], t.ID[8:], t.ServerSpan[:], t.ClientSpan[:]} {
		binary.BigEndian.PutUint64(id, max(rand.Uint64(), 1)) //nolint:gosec // trace ids are no secret
	}
	if parent := header.Peek("Traceparent"); len(parent) > 0 {
		carrier := propagation.MapCarrier{"traceparent": string(parent), "tracestate": string(header.Peek("Tracestate"))}
		caller := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
		if caller.IsValid() {
			t.ID, t.Parent, t.Sampled, t.State = caller.TraceID(), caller.SpanID(), caller.IsSampled(), caller.TraceState().String()
		}
	}
	return t
}

func appendTraceparent(out []byte, t *record.Trace) []byte {
	out = hex.AppendEncode(append(out, "traceparent: 00-"...), t.ID[:])
	out = hex.AppendEncode(append(out, '-'), t.ClientSpan[:])
	if t.Sampled {
		return append(out, "-01\r\n"...)
	}
	return append(out, "-00\r\n"...)
}
