package conversation

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"asiai-proxy/internal/dialect"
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

// A sketcher makes one outline at a time, in buffers that it keeps.
type sketcher struct {
	seed    maphash.Seed
	scanner jsonscan.Scanner[sketcher]
	body    []byte
	// Past maxParts the scan is resumed at this offset, and shift leads from its offsets to the body's.
	resumed, shift int
	countsWords    bool
	Outline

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
	around := fields{dialect.TextKey: whole(inRawPrompt)}
	for _, key := range dialect.ToolKeys {
		around[key] = whole(inTools)
	}
	for _, key := range dialect.SystemKeys {
		around[key], around[key+"[]"] = whole(inSystem), func(s *sketcher, v *jsonscan.Value) { s.addBlock(inSystem, v) }
	}
	message := fields{
		"role":      (*sketcher).noteRole,
		"content[]": func(s *sketcher, v *jsonscan.Value) { s.addBlock(s.messageSection(), v) },
	}
	lists := fields{
		dialect.InputKey + "[].type": (*sketcher).noteRole,
		dialect.InputKey: func(s *sketcher, v *jsonscan.Value) {
			if v.Kind == jsonscan.String {
				s.closeMessage(v)
			}
		},
	}
	for _, key := range dialect.MessageKeys {
		lists[key+"[]"] = (*sketcher).closeMessage
		maps.Copy(lists, message.Under(key+"[]"))
	}
	return jsonscan.Compile(around, lists),
		jsonscan.Compile(around, fields{"later": func(s *sketcher, v *jsonscan.Value) {
			if v.Start+s.shift < s.resumed { // and not a key of that name in the body
				v.Start = s.messagesEnd - s.shift
				s.closePart(inLaterMessages, v)
			}
		}})
})

func (s *sketcher) sketch(body []byte, listEnd int, countsWords bool) Outline {
	s.body, s.countsWords, s.resumed, s.shift = body, countsWords, 0, 0
	s.messages, s.conversing, s.open = 0, false, draft{}
	s.Outline = Outline{parts: s.parts[:0], chunks: s.chunks[:0]}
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
	s.body = nil
	if !s.scanner.Done() {
		return Outline{}
	}
	slices.SortStableFunc(s.parts, func(a, b part) int { return cmp.Compare(a.section, b.section) })
	return Outline{slices.Clone(s.parts), slices.Clone(s.chunks), s.Size, s.Words, s.replies}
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
		s.parts, s.Size = append(s.parts, d.part), s.Size+int(d.size)
		if d.role == modelRole {
			s.replies++
		} else if d.role != otherRole || v.Kind == jsonscan.String || in == inSystem {
			s.Words += d.words
		}
	}
	s.open = draft{from: uint16(len(s.chunks))}
}

// add hashes the next stretch of the open part.
func (s *sketcher) add(in section, text []byte) {
	d := &s.open
	text = trimSyntax(text)
	if len(text) == 0 {
		return
	}
	if s.countsWords && in != inTools && in != inLaterMessages && d.role != modelRole {
		d.words += countWords(text)
	}
	if len(text) > 2*tailBytes { // or the tail would be most of it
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
	const leastInMessage, leastElsewhere, fineness = 256, 32, 4
	if in == inMessages {
		return max(leastInMessage, offset)
	}
	return max(leastElsewhere, offset/fineness)
}
