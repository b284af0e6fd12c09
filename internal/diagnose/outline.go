package diagnose

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"asiai-proxy/internal/jsonscan"
)

const (
	// Messages beyond these are hashed as one part: visiting each costs many times more than skipping it.
	maxParts  = 256
	maxChunks = 2048
	// No body has use for more parts than its messages and these: the tools, the system prompt, the rest.
	spareParts = 8
	tailBytes  = 32
	// The body is scanned in pieces of this size, between which the scan can change its schema.
	scanPiece = 2 << 10
)

// A section is a region of the prompt. Sections sort as chat templates usually lay them out.
type section uint8

const (
	inTools section = iota
	inSystem
	inMessages
	inLaterMessages // all those beyond maxParts
	inRawPrompt
)

// An outline is the shape of a prompt, in keyed hashes and sizes. It holds no text.
type outline struct {
	parts  []part
	chunks []chunk
	size   int
	// words is about how many there are in what a template always renders, so not in tools or in the
	// model's own turns, whose reasoning may be left out. A word is at least one token.
	words   int
	replies int // the model's own turns
}

// A part is the tools, the system prompt or one message.
type part struct {
	hash, tail uint32
	size       int32
	from, to   uint16 // its chunks
	number     uint16 // its place among the messages, from 1; 0 outside them
	section    section
}

// A chunk is a stretch of a part. Chunks grow with their offset, so that a few of them locate a change.
type chunk struct {
	hash uint32
	end  int32
}

func (o *outline) chunksOf(p *part) []chunk { return o.chunks[p.from:p.to] }

func (o *outline) hasTools() bool { return len(o.parts) > 0 && o.parts[0].section == inTools }

// A sketcher makes one outline at a time, in buffers that it keeps.
type sketcher struct {
	seed    maphash.Seed
	scanner jsonscan.Scanner[sketcher]
	body    []byte
	// Past maxParts the scan is resumed at this offset, and shift leads from its offsets to the body's.
	resumed, shift int
	countsWords    bool
	outline

	messages, messagesEnd int
	conversing            bool // a message other than a leading system message has been seen
	open                  draft
}

// A draft is the part being read.
type draft struct {
	part
	words                  int
	role                   role
	blocksStart, blocksEnd int
}

type role uint8

const (
	otherRole role = iota
	systemRole
	inputRole
	modelRole
)

type fields = jsonscan.Fields[sketcher]

// The schemas hold for every dialect, since none gives another's keys a different meaning.
var schemas = sync.OnceValues(func() (eachMessage, skipMessages *jsonscan.Schema[sketcher]) {
	whole := func(in section) func(*sketcher, *jsonscan.Value) {
		return func(s *sketcher, v *jsonscan.Value) {
			if v.Kind != jsonscan.Literal {
				s.closePart(in, v)
			}
		}
	}
	around := fields{
		"tools": whole(inTools), "functions": whole(inTools), "prompt": whole(inRawPrompt),
		"system": whole(inSystem), "instructions": whole(inSystem), "system_prompt": whole(inSystem),
		"system[]": func(s *sketcher, v *jsonscan.Value) { s.addBlock(inSystem, v) },
	}
	message := fields{
		"role":      (*sketcher).noteRole,
		"content[]": func(s *sketcher, v *jsonscan.Value) { s.addBlock(s.messageSection(), v) },
	}
	lists := fields{
		"messages[]": (*sketcher).closeMessage, "input[]": (*sketcher).closeMessage, "input[].type": (*sketcher).noteRole,
		"input": func(s *sketcher, v *jsonscan.Value) {
			if v.Kind == jsonscan.String {
				s.closeMessage(v)
			}
		},
	}
	return jsonscan.Compile(around, lists, message.Under("messages[]"), message.Under("input[]")),
		jsonscan.Compile(around, fields{"later": func(s *sketcher, v *jsonscan.Value) {
			if v.Start+s.shift < s.resumed { // and not a key of that name in the body
				v.Start = s.messagesEnd - s.shift
				s.closePart(inLaterMessages, v)
			}
		}})
})

// sketch returns the outline of a request's body, which is empty unless that is JSON.
// listEnd is where its messages end, or 0 if that is not known.
func (s *sketcher) sketch(body []byte, listEnd int, countsWords bool) outline {
	s.body, s.countsWords, s.resumed, s.shift = body, countsWords, 0, 0
	s.messages, s.conversing, s.open = 0, false, draft{}
	s.outline = outline{parts: s.parts[:0], chunks: s.chunks[:0]}
	eachMessage, skipMessages := schemas()
	s.scanner.Reset(eachMessage, s)
	for piece := range slices.Chunk(body, scanPiece) {
		if s.scanner.Scan(piece) < len(piece) || s.messages >= maxParts {
			break
		}
	}
	if s.messages >= maxParts {
		// What follows the last message read is the end of an array, and then of an object.
		const opening = `{"later":[`
		s.resumed = max(s.messagesEnd, listEnd-1)
		s.shift = s.resumed - len(opening)
		s.scanner.Reset(skipMessages, s)
		s.scanner.Scan([]byte(opening))
		s.scanner.Scan(body[s.resumed:])
	}
	if s.body = nil; !s.scanner.Done() {
		return outline{}
	}
	slices.SortStableFunc(s.parts, func(a, b part) int { return cmp.Compare(a.section, b.section) })
	return outline{slices.Clone(s.parts), slices.Clone(s.chunks), s.size, s.words, s.replies}
}

// full reports whether the scan is only running to the end of its piece, which will be read again.
func (s *sketcher) full() bool { return s.messages >= maxParts && s.resumed == 0 }

func (s *sketcher) noteRole(v *jsonscan.Value) {
	if s.full() {
		return
	}
	switch string(v.Raw) {
	case "system", "developer":
		s.open.role = systemRole
	case "user", "tool", "function_call_output":
		s.open.role = inputRole
	case "assistant", "function_call":
		s.open.role = modelRole
	}
}

// messageSection counts the system messages that open a conversation as its system prompt.
func (s *sketcher) messageSection() section {
	if s.open.role == systemRole && !s.conversing {
		return inSystem
	}
	return inMessages
}

func (s *sketcher) closeMessage(v *jsonscan.Value) {
	if s.full() {
		return
	}
	in := s.messageSection()
	s.open.number = uint16(s.messages + 1)
	s.closePart(in, v)
	s.messages, s.messagesEnd, s.conversing = s.messages+1, v.End, in == inMessages
}

// addBlock hashes one block of content on its own, because each may gain or lose a cache mark.
func (s *sketcher) addBlock(in section, v *jsonscan.Value) {
	if s.full() {
		return
	}
	if s.open.blocksEnd == 0 {
		s.open.blocksStart = v.Start + s.shift
	}
	s.open.blocksEnd = v.End + s.shift
	s.add(in, s.body[v.Start+s.shift:s.open.blocksEnd])
}

func (s *sketcher) closePart(in section, v *jsonscan.Value) {
	if s.full() {
		return
	}
	start, end := v.Start+s.shift, v.End+s.shift
	if s.open.blocksEnd > 0 {
		s.add(in, s.body[start:s.open.blocksStart])
		start = s.open.blocksEnd
	}
	s.add(in, s.body[start:end])
	d := &s.open
	if d.size > 0 && len(s.parts) < maxParts+spareParts {
		d.section, d.to = in, uint16(len(s.chunks))
		s.parts, s.size = append(s.parts, d.part), s.size+int(d.size)
		if d.role == modelRole {
			s.replies++
		} else if d.role != otherRole || v.Kind == jsonscan.String || in == inSystem {
			s.words += d.words
		}
	}
	s.open = draft{part: part{from: uint16(len(s.chunks))}}
}

// add hashes the next stretch of the open part.
func (s *sketcher) add(in section, text []byte) {
	d := &s.open
	if text = trimSyntax(text); len(text) == 0 {
		return
	}
	if s.countsWords && in != inTools && in != inLaterMessages && d.role != modelRole {
		d.words += countWords(text)
	}
	if len(text) > 2*tailBytes {
		d.tail = uint32(maphash.Bytes(s.seed, text[len(text)-tailBytes:]))
	}
	for len(text) > 0 {
		n := min(chunkSize(in, int(d.size)), len(text))
		hash := uint32(maphash.Bytes(s.seed, text[:n]))
		const mixer = 0x9e3779b1 // odd, so that the order of the chunks counts and no bit is lost
		d.hash, d.size, text = d.hash*mixer+hash, d.size+int32(n), text[n:]
		if len(s.chunks) < maxChunks {
			s.chunks = append(s.chunks, chunk{hash, d.size})
		}
	}
}

// chunkSize is finer in the sections that a prompt has only one of.
func chunkSize(in section, offset int) int {
	if in == inMessages {
		return max(256, offset)
	}
	return max(32, offset/4)
}

// trimSyntax takes punctuation and the dialects' fixed words off both ends of a message or block.
// What is left stays the same when a client moves its cache_control mark, or wraps a string in a
// text block to carry one; neither reaches the model.
func trimSyntax(text []byte) []byte {
	const longestWord = len(`"cache_control"`)
	for len(text) > 0 {
		if isPunctuation(text[0]) {
			text = text[1:]
			continue
		}
		if text[0] != '"' {
			break
		}
		n := 1
		for n < min(longestWord, len(text)) && text[n] != '"' {
			n++
		}
		if n == len(text) || text[n] != '"' || !isFixedWord(text[1:n]) {
			break
		}
		text = text[n+1:]
	}
	for len(text) > 0 {
		last := len(text) - 1
		if isPunctuation(text[last]) {
			text = text[:last]
			continue
		}
		if text[last] != '"' {
			break
		}
		from := max(len(text)-longestWord, 0)
		opening := bytes.LastIndexByte(text[from:last], '"')
		if opening < 0 || !isFixedWord(text[from+opening+1:last]) {
			break
		}
		text = text[:from+opening]
	}
	return text
}

func isPunctuation(c byte) bool {
	return c <= ' ' || c == ',' || c == ':' || c == '{' || c == '}' || c == '[' || c == ']'
}

func isFixedWord(word []byte) bool {
	switch string(word) {
	case "role", "system", "developer", "user", "assistant", "content", "type", "text", "input_text", "message",
		"cache_control", "ephemeral", "ttl", "5m", "1h":
		return true
	}
	return false
}

// countWords counts the spaces that a letter follows, in a sample of the text.
func countWords(text []byte) int {
	const window, stride = 64, 2048
	if len(text) < window {
		return 0
	}
	found, read := 0, 0
	for at := (min(len(text), stride) - window) / 2; at+window <= len(text); at += stride {
		sample := (*[window]byte)(text[at:])
		for i := 1; i < window; i++ {
			if sample[i-1] == ' ' && sample[i] >= 'A' {
				found++
			}
		}
		read += window
	}
	return found * len(text) / read
}
