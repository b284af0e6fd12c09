package proxy

import (
	"errors"
	"strings"

	"github.com/valyala/fasthttp"
)

// The room first set aside for a decoded body, and how it grows with each try: steeply, since each decodes from the start.
const firstDecodedSize, decodedGrowth = 8 << 20, 4

// plainBody returns the held body without its Content-Encoding, or nil if that cannot be undone within the limits.
// The engine gets the body as it came.
func (x *exchange) plainBody() []byte {
	encoding := x.ctx.Request.Header.ContentEncoding()
	if !isCompressed(encoding) || len(x.body.bytes) == 0 {
		return x.body.bytes
	}
	if !x.body.triedDecoding {
		x.body.decoded, x.body.triedDecoding = x.decode(strings.ToLower(string(encoding))), true
	}
	return x.body.decoded
}

func isCompressed(encoding []byte) bool { return len(encoding) > 0 && !is(encoding, "identity") }

func (x *exchange) decode(encoding string) (plain []byte) {
	decoder := map[string]func(dst, src []byte, limit int) ([]byte, error){
		"gzip": fasthttp.AppendGunzipBytesWithLimit, "x-gzip": fasthttp.AppendGunzipBytesWithLimit,
		"deflate": fasthttp.AppendInflateBytesWithLimit, "br": fasthttp.AppendUnbrotliBytesWithLimit, "zstd": fasthttp.AppendUnzstdBytesWithLimit,
	}[encoding]
	if decoder == nil {
		return nil
	}
	held, most := int(x.body.reserved), x.server.Limits.Body
	defer func() { x.account(held + len(plain)) }()
	for room := min(firstDecodedSize, most); x.account(held + room); room = min(decodedGrowth*room, most) {
		decoded, err := decoder(nil, x.body.bytes, room)
		if err == nil {
			return decoded
		}
		if room == most || !errors.Is(err, fasthttp.ErrBodyTooLarge) {
			break
		}
	}
	return nil
}
