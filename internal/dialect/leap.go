package dialect

import (
	"bytes"

	"asiai-proxy/internal/jsonscan"
)

// A coding agent sends hundreds of kilobytes of messages, and after them the model that routing waits
// for. Every message has a role, so the nesting at the last role is what it was at the first, and all
// between them can be passed over unread.

const (
	minLeap = 16 << 10
	roleKey = `"role":`
)

// readByLeap reports false if the body is not such a conversation, and must be read through.
func (r *Request) readByLeap(body []byte) bool {
	if len(body) < minLeap {
		return false
	}
	first, last := firstRole(body), -1
	const growth = 4
	for size := minLeap / growth; first >= 0 && last < 0; size *= growth {
		// From the end, in growing windows: searching forwards is many times faster than backwards.
		for from := max(len(body)-size, first); ; from = last + 1 {
			next := firstRole(body[from:])
			if next < 0 {
				break
			}
			last = from + next
		}
	}
	var scanner jsonscan.Scanner[Request]
	scanner.Reset(requestSchema(), r)
	if last-first < minLeap || scanner.Scan(body[:first]) < first || !scanner.Leap(last-first) {
		return false
	}
	// Had the two been nested differently, the document would not end where the body does.
	end := last + scanner.Scan(body[last:])
	whole := scanner.Done() && len(bytes.TrimSpace(body[end:])) == 0 && r.messagesStart < first && last < r.MessagesEnd && body[r.MessagesEnd-1] == ']'
	// The last role may still belong to a later list, so what routing and the edit go by must have
	// been seen, or be absent for certain. The underscore is that key's rarest byte.
	return whole && r.Model != "" && r.saysStream && (r.options != span{} || !bytes.Contains(body[first:last], []byte(`_options"`)))
}

// firstRole returns the offset of the first key "role" with a string for its value, or -1.
func firstRole(p []byte) int {
	for from := 0; ; {
		found := bytes.Index(p[from:], []byte(roleKey))
		if found < 0 {
			return -1
		}
		at := from + found
		from = at + len(roleKey)
		if (at == 0 || p[at-1] != '\\') && bytes.HasPrefix(bytes.TrimLeft(p[from:], " "), []byte(`"`)) {
			return at
		}
	}
}
