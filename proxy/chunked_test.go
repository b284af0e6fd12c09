package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http/httputil"
	"slices"
	"testing"
)

func dechunk(wire []byte, size int) (data []byte, result string) {
	var d dechunker
	leftover := 0
	for piece := range slices.Chunk(bytes.Clone(wire), size) {
		part, left, err := d.decode(piece)
		data, leftover = append(data, part...), leftover+left
		if err != nil {
			return data, "broken"
		}
	}
	return data, fmt.Sprintf("%v %d %q", d.done(), leftover, d.trailers)
}

func TestDechunker(t *testing.T) {
	for wire, want := range map[string]string{
		"A;x=\"y\"\r\n0123456789\r\n001\r\n!\r\n0\r\nA: b\r\n\r\nnext": `0123456789! true 4 "A: b\r\n"`,
		"5\r\nab":                `ab false 0 ""`,
		"1\r\nab\r\n":            "a broken",
		"\r\n":                   " broken",
		"-1\r\n":                 " broken",
		"ffffffffffffffff\r\nab": " broken",
	} {
		if data, result := dechunk([]byte(wire), 1<<10); string(data)+" "+result != want {
			t.Errorf("%q gave %s %s, want %s", wire, data, result, want)
		}
	}
}

func FuzzDechunker(f *testing.F) {
	f.Add([]byte("2;e\r\nhi\r\nb\r\nhello world\r\n0\r\nA: b\r\n\r\nmore"), uint8(2))
	f.Fuzz(func(t *testing.T, wire []byte, size uint8) {
		data, result := dechunk(wire, len(wire)+1)
		if pieces, again := dechunk(wire, int(size)+1); !bytes.Equal(pieces, data) || again != result {
			t.Fatalf("whole: %q %s; in pieces: %q %s", data, result, pieces, again)
		}
		if want, err := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(wire))); err == nil && result != "broken" && !bytes.Equal(data, want) {
			t.Fatalf("got %q, and net/http %q", data, want)
		}
		if back, result := dechunk(append(appendChunk(nil, wire), "0\r\n\r\n"...), int(size)+1); !bytes.Equal(back, wire) || result != `true 0 ""` {
			t.Fatalf("framed and unframed: %q %s", back, result)
		}
	})
}
