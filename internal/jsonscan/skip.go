package jsonscan

import "bytes"

// A quoting finds where a string ends. Most bytes of a prompt or a reply are inside strings, and
// the search for one byte is the fastest loop that Go has on every processor.
type quoting struct {
	escaped bool // the last piece ended in the middle of an escape
}

// end returns the index of the closing quote in p, or len(p).
func (q *quoting) end(p []byte) int {
	from := 0
	if q.escaped && len(p) > 0 {
		from, q.escaped = 1, false
	}
	for {
		at := len(p)
		if found := bytes.IndexByte(p[from:], '"'); found >= 0 {
			at = from + found
		}
		plain := at
		for plain > from && p[plain-1] == '\\' {
			plain--
		}
		if (at-plain)%2 == 0 {
			return at
		}
		if at == len(p) {
			q.escaped = true
			return at
		}
		from = at + 1
	}
}

// A skipper finds the end of an object or array. Nesting is only counted, so it needs no limit.
type skipper struct {
	depth  int
	quoted bool
	quoting
}

// skip returns how many bytes of p belong to the value. It has ended when depth is 0.
func (s *skipper) skip(p []byte) int {
	for i := 0; i < len(p); i++ {
		if s.quoted {
			i += s.end(p[i:])
			s.quoted = i == len(p)
			continue
		}
		for i < len(p)-1 && !structural[p[i]] {
			i++
		}
		switch p[i] {
		case '"':
			s.quoted = true
		case '{', '[':
			s.depth++
		case '}', ']':
			s.depth--
			if s.depth == 0 {
				return i + 1
			}
		}
	}
	return len(p)
}

var structural = [256]bool{'"': true, '{': true, '[': true, '}': true, ']': true}
