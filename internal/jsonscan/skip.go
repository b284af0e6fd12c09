package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// Most bytes of a prompt or a reply are skipped, so they are looked at eight at a time.
// In a mask, a byte of interest has its top bit set.
const (
	lowBits  = 0x0101010101010101
	topBits  = lowBits * 0x80
	restBits = lowBits * 0x7f
)

func equalTo(word uint64, c byte) uint64 {
	return ^((word&restBits ^ lowBits*uint64(c)) + restBits | word) & topBits
}

// bracketLike marks [ ] { } and four bytes that JSON has only inside strings (Y _ y DEL).
func bracketLike(word uint64) uint64 {
	return ((word&restBits | lowBits*0x26) + lowBits) &^ word & topBits
}

// nextQuoteOrEscape returns the index of the first " or \ from i on, or len(p).
func nextQuoteOrEscape(p []byte, i int) int {
	for ; i+8 <= len(p); i += 8 {
		word := binary.LittleEndian.Uint64(p[i:])
		if mask := equalTo(word, '"') | equalTo(word, '\\'); mask != 0 {
			return i + bits.TrailingZeros64(mask)/8
		}
	}
	for i < len(p) && p[i] != '"' && p[i] != '\\' {
		i++
	}
	return i
}

// A skipper finds the end of an object or array. Nesting is only counted, so it needs no limit.
type skipper struct {
	depth   int
	quoted  uint64 // topBits inside a string, else 0
	escaped uint64 // 0x80 after a backslash, else 0
}

// skip returns how many bytes of p belong to the value. It has ended when depth is 0.
func (s *skipper) skip(p []byte) int {
	for i := 0; i < len(p); {
		i += s.skipPlainWords(p[i:])
		for end := min(i+8, len(p)); i < end; i++ {
			if s.step(p[i]); s.depth == 0 {
				return i + 1
			}
		}
	}
	return len(p)
}

// skipPlainWords stops at the first word that has a bracket outside a string, or two backslashes in a row.
func (s *skipper) skipPlainWords(p []byte) int {
	quoted, escaped, rest := s.quoted, s.escaped, p
	for len(rest) >= 8 {
		word := binary.LittleEndian.Uint64(rest)
		backslashes := equalTo(word, '\\')
		afterBackslash := backslashes<<8 | escaped
		// The product sums the quotes up to each byte; an odd sum is inside a string.
		inside := ((equalTo(word, '"')&^afterBackslash)*lowBits)&topBits ^ quoted
		if backslashes&afterBackslash|bracketLike(word)&^inside != 0 {
			break
		}
		quoted, escaped, rest = -(inside>>63)&topBits, backslashes>>56, rest[8:]
	}
	s.quoted, s.escaped = quoted, escaped
	return len(p) - len(rest)
}

func (s *skipper) step(c byte) {
	escaped := s.escaped != 0
	s.escaped = 0
	switch {
	case c == '\\' && !escaped:
		s.escaped = 0x80
	case c == '"' && !escaped:
		s.quoted ^= topBits
	case s.quoted != 0:
	case c == '{' || c == '[':
		s.depth++
	case c == '}' || c == ']':
		s.depth--
	}
}
