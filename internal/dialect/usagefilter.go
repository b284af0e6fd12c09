package dialect

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"asiai-proxy/internal/jsonscan"
)

// A UsageFilter takes out of a stream what AskForUsage put in, so that the client gets the bytes
// it would have got anyway. It holds back an unfinished line, which no client could use yet, and
// where fields must be moved back, the event with the finish reason until the next.
type UsageFilter struct {
	movesBack bool
	finish    []byte // the event that is held, with its blank line
	line      []byte // the unfinished line
	overlong  bool   // the line was too long to be the usage event, and is passed as it comes
	dropped   bool   // the usage event's line was dropped, so its blank line goes too
	scanner   jsonscan.Scanner[usageEvent]
	event     usageEvent
}

const (
	dataField    = "data:"
	maxUsageLine = 16 << 10
)

// Ollama puts this in every chunk of a completion once usage is asked for.
const zeroUsage = `,"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`

// What vLLM and llama.cpp put in a stream's last event, which the usage event has become.
var trailingKeys = [...]string{"system_fingerprint", "timings"}

type usageEvent struct {
	usage, more bool
	trailing    [len(trailingKeys)]span
	end         int
}

var usageSchema = sync.OnceValue(func() *jsonscan.Schema[usageEvent] {
	more := func(e *usageEvent, v *jsonscan.Value) { e.more = e.more || !v.IsNull() }
	read := jsonscan.Fields[usageEvent]{
		"":          func(e *usageEvent, v *jsonscan.Value) { e.end = v.End },
		"usage":     func(e *usageEvent, v *jsonscan.Value) { e.usage = v.Kind == jsonscan.Object },
		"choices[]": more,
		"error":     more,
	}
	for i, key := range trailingKeys {
		read[key] = func(e *usageEvent, v *jsonscan.Value) {
			if !v.IsNull() {
				e.trailing[i] = span{start: v.Start, end: v.End}
			}
		}
	}
	return jsonscan.Compile(read)
})

// Reset readies the filter for a new stream. movesBack is for an engine that moves fields from its
// finishing event to the usage event.
func (f *UsageFilter) Reset(movesBack bool) {
	f.movesBack, f.finish, f.line, f.overlong, f.dropped = movesBack, f.finish[:0], f.line[:0], false, false
}

// Append appends to out what the client may have of the stream's next piece.
func (f *UsageFilter) Append(out, piece []byte) []byte {
	for part := range bytes.Lines(piece) {
		whole := part[len(part)-1] == '\n'
		switch {
		case f.overlong || len(f.line)+len(part) > maxUsageLine:
			out = append(f.Flush(out), part...)
			f.overlong, f.dropped = !whole, false
		case !whole:
			f.line = append(f.line, part...)
		case len(f.line) == 0:
			out = f.appendLine(out, part)
		default:
			f.line = append(f.line, part...)
			out, f.line = f.appendLine(out, f.line), f.line[:0]
		}
	}
	return out
}

// Flush appends what is held back. It is for the end of the stream.
func (f *UsageFilter) Flush(out []byte) []byte {
	out, f.line = append(f.release(out), f.line...), f.line[:0]
	return out
}

func (f *UsageFilter) release(out []byte) []byte {
	out, f.finish = append(out, f.finish...), f.finish[:0]
	return out
}

func (f *UsageFilter) appendLine(out, line []byte) []byte {
	afterDropped, isBlank := f.dropped, len(bytes.TrimSpace(line)) == 0
	f.dropped = false
	switch {
	case isBlank && afterDropped:
		return out
	case isBlank && bytes.Count(f.finish, []byte("\n")) == 1:
		f.finish = append(f.finish, line...)
		return out
	}
	data, isData := bytes.CutPrefix(line, []byte(dataField))
	if isData && bytes.Contains(data, []byte(`usage"`)) {
		event := f.read(data)
		f.dropped = event.usage && !event.more
		if f.dropped {
			f.moveBack(data, event)
			return f.release(out)
		}
		before, after, _ := bytes.Cut(line, []byte(zeroUsage))
		if len(after) > 0 {
			return append(append(f.release(out), before...), after...)
		}
	}
	out = f.release(out)
	if f.movesBack && isData && hasFinishReason(data) {
		f.finish = append(f.finish, line...)
		return out
	}
	return append(out, line...)
}

// read returns the zero event for data that is no whole document.
func (f *UsageFilter) read(data []byte) usageEvent {
	f.event = usageEvent{}
	f.scanner.Reset(usageSchema(), &f.event)
	f.scanner.Scan(data)
	if !f.scanner.Done() {
		return usageEvent{}
	}
	return f.event
}

// hasFinishReason cannot be misled by the reply's text, in which quotes are escaped.
func hasFinishReason(data []byte) bool {
	_, value, _ := bytes.Cut(data, []byte(`"finish_reason":`))
	return bytes.HasPrefix(bytes.TrimSpace(value), []byte(`"`))
}

// moveBack gives the held event the trailing fields that only the usage event has.
func (f *UsageFilter) moveBack(data []byte, usage usageEvent) {
	if len(f.finish) == 0 {
		return
	}
	held := f.read(f.finish[len(dataField):])
	var moved []byte
	for i, field := range usage.trailing {
		if field.end > 0 && held.trailing[i].end == 0 {
			moved = fmt.Appendf(moved, ",%q:%s", trailingKeys[i], data[field.start:field.end])
		}
	}
	if held.more {
		f.finish = slices.Insert(f.finish, len(dataField)+held.end-1, moved...)
	}
}
