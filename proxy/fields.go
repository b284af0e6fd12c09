package proxy

import (
	"bytes"
	"iter"
)

// fields yields the names and values in a block of header lines that fasthttp has found valid.
// Going by the raw lines keeps their order, spelling and repeats, and the engine's own Date.
// A folded line, which is obsolete, is yielded as the rest of a value with no name.
func fields(block []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for line := range bytes.Lines(block) {
			name, value, _ := bytes.Cut(line, []byte(":"))
			if line[0] == ' ' || line[0] == '\t' {
				name, value = nil, line
			}
			name, value = bytes.Trim(name, " \t\r\n"), bytes.Trim(value, " \t\r\n")
			if len(name)+len(value) > 0 && !yield(name, value) {
				return
			}
		}
	}
}

func is(name []byte, want string) bool {
	return len(name) == len(want) && bytes.EqualFold(name, []byte(want))
}

// listed reports whether a comma-separated value has the token.
func listed(list, token []byte) bool {
	for item := range bytes.SplitSeq(list, []byte(",")) {
		if bytes.EqualFold(bytes.TrimSpace(item), token) {
			return true
		}
	}
	return false
}

// hopByHop reports whether a field is always about one connection (RFC 9110, section 7.6.1).
// The framing fields are among them here, because the relay writes its own.
func hopByHop(name []byte) bool {
	for _, hop := range [...]string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
		"TE", "Transfer-Encoding", "Upgrade", "Content-Length",
	} {
		if is(name, hop) {
			return true
		}
	}
	return false
}

// appendEndToEnd copies the fields of block that are meant for the far end, except those that drop names.
func appendEndToEnd(out, block []byte, drop func(name []byte) bool) []byte {
	var room [64]byte
	connection := room[:0]
	for name, value := range fields(block) {
		if is(name, "Connection") {
			connection = append(append(connection, ','), value...)
		}
	}
	kept := false
	for name, value := range fields(block) {
		if len(name) > 0 {
			kept = !hopByHop(name) && !listed(connection, name) && !drop(name)
			if kept {
				out = appendField(out, name, value)
			}
		} else if kept {
			out = append(append(append(out[:len(out)-len(crlf)], ' '), value...), crlf...)
		}
	}
	return out
}

const crlf = "\r\n"

func appendField[N, V string | []byte](out []byte, name N, value V) []byte {
	return append(append(append(append(out, name...), ": "...), value...), crlf...)
}
