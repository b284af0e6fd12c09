package meter

import (
	"bytes"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/jsonscan"
)

// framing is how a body parts its JSON documents. It is told from the body's first byte,
// because engines label their replies wrongly or not at all.
type framing uint8

const (
	unknownFraming framing = iota
	bareJSON               // one document, or one a line
	serverSent             // text/event-stream
)

// lineState is the place in a line of a server-sent event.
type lineState uint8

const (
	inFieldName lineState = iota
	inData
	inOther // any other field, or no field at all
	inIgnored
)

const dataField = "data:"

// Of a line that is no data, this much is read for an error.
const maxOtherLine = 1 << 10

// events cuts a body into dialect events as it arrives. It keeps no line whole, so none is too long.
type events struct {
	schema  *jsonscan.Schema[dialect.Event]
	scanner jsonscan.Scanner[dialect.Event]
	event   dialect.Event
	echo    echo
	stale   bool // event has been handed out, or is garbage

	framing framing
	line    lineState
	matched int           // bytes of dataField at the start of this line
	other   []byte        // the start of a line that is no data
	failure dialect.Event // what that says; event may be half read meanwhile
	afterCR bool          // an LF now belongs to the line end before it
}

func (s *events) reset(schema *jsonscan.Schema[dialect.Event]) {
	*s = events{schema: schema, scanner: s.scanner, event: s.event, echo: s.echo, other: s.other[:0], stale: true}
	s.echo.reset()
}

// next reads p up to the end of an event. It returns the event, valid until the next call,
// and the rest of p; or nil when p is used up.
func (s *events) next(p []byte) (*dialect.Event, []byte) {
	if s.framing == unknownFraming {
		// The three bytes of a byte order mark may come apart.
		for len(p) > 0 && (p[0] <= ' ' || p[0] == 0xef || p[0] == 0xbb || p[0] == 0xbf) {
			p = p[1:]
		}
		if len(p) == 0 {
			return nil, nil
		}
		s.framing = serverSent
		if p[0] == '{' || p[0] == '[' {
			s.framing, s.line = bareJSON, inData
		}
	}
	for len(p) > 0 {
		var complete bool
		switch {
		case s.framing == bareJSON:
			p, complete = s.readBare(p)
		case s.line == inOther:
			p = s.readOther(p)
			if len(p) > 0 && s.end() != nil {
				return &s.failure, p
			}
		default:
			p, complete = s.readLine(p)
		}
		if complete {
			return &s.event, p
		}
	}
	return nil, nil
}

func (s *events) readOther(p []byte) (rest []byte) {
	end := lineEnd(p)
	s.other = append(s.other, p[:min(end, maxOtherLine-len(s.other))]...)
	return p[end:]
}

// end is for the end of a line or of the body. It returns the failure that a line other than data reports, or nil.
func (s *events) end() *dialect.Event {
	if s.line != inOther {
		return nil
	}
	s.failure.Failure, s.line = dialect.FailureInLine(s.other), inIgnored
	if !s.failure.Failure.Failed {
		return nil
	}
	return &s.failure
}

func (s *events) scan(p []byte) (used int, complete bool) {
	begins := s.stale
	if begins {
		// The event still holds all that an echo repeats.
		if length, output := s.echo.match(p); length > 0 {
			s.event.Output = output
			return length, true
		}
		s.echo.forget()
		s.event.Reset()
		s.scanner.Reset(s.schema, &s.event)
	}
	used = s.scanner.Scan(p)
	if begins && s.scanner.Done() {
		s.echo.learn(p[:used], &s.event)
	}
	s.stale = s.scanner.Done() || s.scanner.Broken()
	if s.scanner.Broken() {
		s.line = inIgnored
	}
	return used, s.scanner.Done()
}

func (s *events) readBare(p []byte) (rest []byte, complete bool) {
	if s.line == inIgnored {
		_, rest, found := bytes.Cut(p, []byte("\n"))
		if found {
			s.line = inData
		}
		return rest, false
	}
	used, complete := s.scan(p)
	return p[used:], complete
}

// readLine follows the HTML standard's event stream format, except that an event is handed out
// as soon as its JSON closes.
func (s *events) readLine(p []byte) (rest []byte, complete bool) {
	c, afterCR := p[0], s.afterCR
	s.afterCR = c == '\r'
	switch {
	case c == '\n' && afterCR:
	case c == '\n' || c == '\r':
		if s.line == inFieldName && s.matched == 0 {
			s.stale = true // a blank line ends the event, whole or not
		}
		s.line, s.matched = inFieldName, 0
	case s.line == inIgnored:
		return p[lineEnd(p):], false
	case s.line == inData:
		used, complete := s.scan(p[:lineEnd(p)])
		if complete {
			s.line = inIgnored
		}
		return p[used:], complete
	case s.matched == 0 && bytes.HasPrefix(p, []byte(dataField)):
		s.line = inData
		return p[len(dataField):], false
	case c != dataField[s.matched]:
		s.line, s.other = inOther, append(s.other[:0], dataField[:s.matched]...)
		return p, false
	default:
		s.matched++
		if s.matched == len(dataField) {
			s.line = inData
		}
	}
	return p[1:], false
}

// lineEnd returns the index of the first CR or LF, or len(p). It looks through a window at a time,
// so that a stream with only one of the two does not cost a search of everything for each line.
func lineEnd(p []byte) int {
	const window = 512
	for start := 0; start < len(p); start += window {
		part, found := p[start:min(start+window, len(p))], false
		for _, c := range [...]byte{'\n', '\r'} {
			if i := bytes.IndexByte(part, c); i >= 0 {
				part, found = part[:i], true
			}
		}
		if found {
			return start + len(part)
		}
	}
	return len(p)
}
