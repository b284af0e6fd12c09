package dialect

import (
	"bytes"
	"sync"

	"asiai-proxy/internal/jsonscan"
)

// AskForUsage returns body, in parts, with stream_options.include_usage set and every other byte
// as it was. It returns nil when the request needs no change or is too odd to change safely.
func (r *Request) AskForUsage(body []byte) [][]byte {
	if !r.complete || !r.Stream || r.wantsUsage || r.body.kind != jsonscan.Object {
		return nil
	}
	const option = `"include_usage":true`
	replace := func(start, end int, with string) [][]byte { return [][]byte{body[:start], []byte(with), body[end:]} }
	options, usage := r.options, r.usageOption
	switch {
	case options == span{}:
		return replace(r.body.end-1, r.body.end-1, `,"stream_options":{`+option+`}`)
	case string(body[options.start:options.end]) == "null":
		return replace(options.start, options.end, `{`+option+`}`)
	case options.kind != jsonscan.Object:
		return nil
	case usage.start > options.start:
		if was := string(body[usage.start:usage.end]); was != "false" && was != "null" {
			return nil
		}
		return replace(usage.start, usage.end, "true")
	case len(bytes.TrimSpace(body[options.start+1:options.end-1])) == 0:
		return replace(options.end-1, options.end-1, option)
	}
	return replace(options.end-1, options.end-1, ","+option)
}

// A UsageFilter takes out of a stream what AskForUsage put in, so that the client gets the bytes
// it would have got anyway. It holds back only an unfinished line, which no client could use yet.
type UsageFilter struct {
	line     []byte // the unfinished line
	overlong bool   // the line was too long to be the usage event, and is passed as it comes
	dropped  bool   // the usage event's line was dropped, so its blank line goes too
	scanner  jsonscan.Scanner[usageEvent]
	event    usageEvent
}

const maxUsageLine = 16 << 10

// Ollama puts this in every chunk of a completion once usage is asked for.
const zeroUsage = `,"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`

type usageEvent struct{ usage, more bool }

var usageSchema = sync.OnceValue(func() *jsonscan.Schema[usageEvent] {
	more := func(e *usageEvent, v *jsonscan.Value) { e.more = e.more || !v.IsNull() }
	return jsonscan.Compile(jsonscan.Fields[usageEvent]{
		"usage":     func(e *usageEvent, v *jsonscan.Value) { e.usage = v.Kind == jsonscan.Object },
		"choices[]": more,
		"error":     more,
	})
})

// Reset readies the filter for a new stream.
func (f *UsageFilter) Reset() { f.line, f.overlong, f.dropped = f.line[:0], false, false }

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
	out, f.line = append(out, f.line...), f.line[:0]
	return out
}

func (f *UsageFilter) appendLine(out, line []byte) []byte {
	afterDropped := f.dropped
	f.dropped = false
	if afterDropped && len(bytes.TrimSpace(line)) == 0 {
		return out
	}
	data, isData := bytes.CutPrefix(line, []byte("data:"))
	if !isData || !bytes.Contains(data, []byte(`usage"`)) {
		return append(out, line...)
	}
	f.event = usageEvent{}
	f.scanner.Reset(usageSchema(), &f.event)
	f.scanner.Scan(data)
	f.dropped = f.scanner.Done() && f.event.usage && !f.event.more
	if f.dropped {
		return out
	}
	before, after, _ := bytes.Cut(line, []byte(zeroUsage))
	return append(append(out, before...), after...)
}
