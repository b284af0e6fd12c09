package proxy

import (
	"bufio"
	"bytes"
	"math/bits"
	"sync"

	"github.com/valyala/fasthttp"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/meter"
)

// A workspace is the memory that one exchange after another reuses.
type workspace struct {
	meter      meter.Meter
	filter     dialect.UsageFilter
	chunks     dechunker
	parsed     fasthttp.ResponseHeader
	headSource bytes.Reader
	headReader *bufio.Reader
	in         []byte // read from the engine
	out        []byte // about to be written
	passing    []byte // what the filter let through
}

const (
	// A stream of tokens never fills a small buffer, and hundreds may be open. One that does gets a large one.
	smallBuffer   = 2 << 10
	largeBuffer   = 64 << 10
	framedBuffer  = 2 * largeBuffer // a large one's bytes, and their framing
	uploadBuffer  = 4 * largeBuffer // uploads are rare, and may be gigabytes
	largestCopied = largeBuffer / 4 // copying more costs more than a second write
	// Larger buffers are left to the garbage collector.
	largestPooled = 4 << 20
)

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func takeWorkspace() *workspace {
	w := workspaces.Get().(*workspace) //nolint:forcetypeassert // the pool holds nothing else
	w.in, w.out = takeBuffer(smallBuffer), takeBuffer(smallBuffer)
	return w
}

func (w *workspace) release() {
	returnBuffer(w.in)
	returnBuffer(w.out)
	w.in, w.out = nil, nil
	if cap(w.passing) > smallBuffer {
		w.passing = nil
	}
	workspaces.Put(w)
}

// buffers holds, at index n, buffers of 2^n bytes.
var buffers [bits.UintSize]sync.Pool

// takeBuffer returns an empty buffer with room for size bytes.
func takeBuffer(size int) []byte {
	if size > largestPooled {
		return make([]byte, 0, size)
	}
	class := bits.Len(uint(max(size, smallBuffer) - 1))
	if pooled, ok := buffers[class].Get().(*[]byte); ok {
		return (*pooled)[:0]
	}
	return make([]byte, 0, 1<<class)
}

func returnBuffer(buffer []byte) {
	if size := cap(buffer); size >= smallBuffer && size <= largestPooled {
		buffers[bits.Len(uint(size))-1].Put(&buffer)
	}
}

// grow moves buffer's bytes to one with room for size.
func grow(buffer []byte, size int) []byte {
	if cap(buffer) >= size {
		return buffer
	}
	larger := append(takeBuffer(size), buffer...)
	returnBuffer(buffer)
	return larger
}
