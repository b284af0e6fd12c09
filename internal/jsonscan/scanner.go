package jsonscan

type state uint8

const (
	beforeValue state = iota
	beforeKey
	inKey
	beforeColon
	inString
	inLiteral
	inSkipped
	afterValue
	done
	broken
)

// A Scanner reads one document and hands the fields of its Schema to a target.
type Scanner[T any] struct {
	target  *T
	node    *Schema[T] // for the value being read; nil when nothing in it is wanted
	open    []container[T]
	state   state
	offset  int // of the piece being scanned
	quoting quoting
	skipper skipper
	value   Value
	kept    []byte // the start of a token that began in an earlier piece
}

type container[T any] struct {
	node  *Schema[T]
	kind  Kind
	start int
}

// Reset readies the scanner for a new document.
func (s *Scanner[T]) Reset(schema *Schema[T], target *T) {
	s.target, s.node, s.open, s.kept = target, schema, s.open[:0], s.kept[:0]
	s.state, s.offset, s.quoting = beforeValue, 0, quoting{}
}

// Done reports whether the document has ended.
func (s *Scanner[T]) Done() bool { return s.state == done }

// Broken reports whether the input has turned out not to be JSON.
func (s *Scanner[T]) Broken() bool { return s.state == broken }

// Scan reads the next piece and returns how much of it was used: all, unless Done or Broken.
func (s *Scanner[T]) Scan(p []byte) int {
	i := 0
	for i < len(p) && s.state < done {
		if p[i] <= ' ' && s.state != inKey && s.state != inString && s.state != inLiteral && s.state != inSkipped {
			i++
			continue
		}
		switch s.state {
		case beforeValue:
			i = s.beginValue(p, i)
		case beforeKey:
			i = s.beginKey(p, i)
		case inKey:
			i = s.readKey(p, i)
		case beforeColon:
			i = s.expect(p[i] == ':', beforeValue, i)
		case inString:
			i = s.readString(p, i)
		case inLiteral:
			i = s.readLiteral(p, i)
		case inSkipped:
			i += s.skipper.skip(p[i:])
			if s.skipper.depth == 0 {
				s.endValue(nil, i)
			}
		default:
			i = s.continueContainer(p, i)
		}
	}
	s.offset += i
	return i
}

// Leap passes over n bytes unread, if the scanner is in the midst of a value that it skips. The caller
// vouches that they hold only whole parts of that value.
func (s *Scanner[T]) Leap(n int) bool {
	possible := s.state == inSkipped && !s.skipper.quoted
	if possible {
		s.offset += n
	}
	return possible
}

// Scan reads a document that is all there, and reports whether it was complete.
func Scan[T any](schema *Schema[T], target *T, document []byte) bool {
	var s Scanner[T]
	s.Reset(schema, target)
	s.Scan(document)
	return s.Done()
}

func (s *Scanner[T]) expect(ok bool, next state, i int) int {
	if !ok {
		s.state = broken
		return i
	}
	s.state = next
	return i + 1
}

func (s *Scanner[T]) beginValue(p []byte, i int) int {
	s.value.Start, s.value.Chars = s.offset+i, 0
	switch p[i] {
	case '"':
		s.value.Kind, s.state = String, inString
		return s.readString(p, i+1)
	case '{':
		if s.enter(Object, s.node != nil && len(s.node.members) > 0) {
			s.state = beforeKey
		}
	case '[':
		if s.enter(Array, s.node != nil && s.node.element != nil) {
			s.node = s.node.element
		}
	case ']', '}', ',':
		return s.closeContainer(p, i)
	default:
		s.value.Kind, s.state = Literal, inLiteral
		return s.readLiteral(p, i)
	}
	return i + 1
}

func (s *Scanner[T]) enter(kind Kind, wanted bool) bool {
	if wanted {
		s.open = append(s.open, container[T]{s.node, kind, s.value.Start})
	} else {
		s.value.Kind, s.state, s.skipper = kind, inSkipped, skipper{depth: 1}
	}
	return wanted
}

func (s *Scanner[T]) beginKey(p []byte, i int) int {
	if p[i] != '"' {
		return s.closeContainer(p, i)
	}
	s.state = inKey
	return s.readKey(p, i+1)
}

func (s *Scanner[T]) readKey(p []byte, i int) int {
	end := i + s.quoting.end(p[i:])
	if end == len(p) {
		s.keep(p[i:])
		return end
	}
	s.node = s.open[len(s.open)-1].node.member(s.token(p[i:end]))
	if end+1 < len(p) && p[end+1] == ':' {
		s.state = beforeValue
		return end + 2
	}
	s.state = beforeColon
	return end + 1
}

func (s *Scanner[T]) readString(p []byte, i int) int {
	escaped := s.quoting.escaped
	end := i + s.quoting.end(p[i:])
	if s.wanted() {
		s.value.Chars += countChars(p[i:end], escaped)
	}
	if end == len(p) {
		s.keep(p[i:])
		return end
	}
	s.endValue(p[i:end], end+1)
	return end + 1
}

// LeadingString returns the size, with its quotes, of the string that p begins with, and its characters.
// The size is 0 unless a whole string is there.
func LeadingString(p []byte) (size, chars int) {
	if len(p) == 0 || p[0] != '"' {
		return 0, 0
	}
	end := 1 + new(quoting).end(p[1:])
	if end == len(p) {
		return 0, 0
	}
	return end + 1, countChars(p[1:end], false)
}

// countChars counts the bytes that start a character, which holds for a piece cut anywhere.
func countChars(p []byte, escaped bool) (chars int) {
	for _, c := range p {
		switch {
		case escaped:
			escaped = false
			if c == 'u' {
				chars -= len("0000")
			}
		case c&0xc0 != 0x80:
			chars, escaped = chars+1, c == '\\'
		}
	}
	return chars
}

func (s *Scanner[T]) readLiteral(p []byte, i int) int {
	for end := i; end < len(p); end++ {
		if c := p[end]; c == ',' || c == '}' || c == ']' || c <= ' ' {
			s.endValue(p[i:end], end)
			return end
		}
	}
	s.keep(p[i:])
	return len(p)
}

func (s *Scanner[T]) continueContainer(p []byte, i int) int {
	if p[i] != ',' {
		return s.closeContainer(p, i)
	}
	if top := &s.open[len(s.open)-1]; top.kind == Array {
		s.node, s.state = top.node.element, beforeValue
	} else {
		s.state = beforeKey
	}
	return i + 1
}

func (s *Scanner[T]) closeContainer(p []byte, i int) int {
	last := len(s.open) - 1
	if last < 0 || p[i] != [...]byte{Object: '}', Array: ']'}[s.open[last].kind] {
		s.state = broken
		return i
	}
	top := s.open[last]
	s.open, s.node = s.open[:last], top.node
	s.value.Kind, s.value.Start, s.value.Chars = top.kind, top.start, 0
	s.endValue(nil, i+1)
	return i + 1
}

func (s *Scanner[T]) wanted() bool { return s.node != nil && s.node.visit != nil }

func (s *Scanner[T]) endValue(tail []byte, end int) {
	if raw := s.token(tail); s.wanted() {
		s.value.Raw, s.value.End = raw, s.offset+end
		s.node.visit(s.target, &s.value)
	}
	s.state = afterValue
	if len(s.open) == 0 {
		s.state = done
	}
}

func (s *Scanner[T]) keep(part []byte) {
	s.kept = append(s.kept, part[:min(len(part), MaxText-len(s.kept))]...)
}

// token joins a token's last part to what was kept of it. One that came whole is not copied.
func (s *Scanner[T]) token(tail []byte) []byte {
	if len(s.kept) == 0 {
		return tail[:min(len(tail), MaxText)]
	}
	s.keep(tail)
	whole := s.kept
	s.kept = s.kept[:0]
	return whole
}
