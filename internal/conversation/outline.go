// Package conversation tells how a prompt stands to those that an engine has read before. It keeps
// keyed hashes and sizes, never text.
package conversation

import (
	"hash/maphash"
	"sync"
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

// An Outline is the shape of a prompt, in keyed hashes and sizes. It holds no text.
type Outline struct {
	parts  []part
	chunks []chunk
	Size   int // in bytes
	// Words is about how many there are in what a template always renders, so not in tools or in the
	// model's own turns, whose reasoning may be left out. A word is at least one token.
	Words   int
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

func (o *Outline) chunksOf(p *part) []chunk { return o.chunks[p.from:p.to] }

func (o *Outline) HasTools() bool { return len(o.parts) > 0 && o.parts[0].section == inTools }

// An Outliner reads requests' bodies. It is safe for concurrent use.
type Outliner struct{ sketchers sync.Pool }

// NewOutliner returns an Outliner whose hashes have a random key, which never leaves the process.
func NewOutliner() *Outliner {
	seed := maphash.MakeSeed()
	return &Outliner{sync.Pool{New: func() any { return &sketcher{seed: seed} }}}
}

// Outline returns the shape of a body, which is empty unless that is JSON. listEnd is where its messages end, or 0.
func (o *Outliner) Outline(body []byte, listEnd int, countWords bool) Outline {
	s := o.sketchers.Get().(*sketcher)
	defer o.sketchers.Put(s)
	return s.sketch(body, listEnd, countWords)
}

// ToolsSize returns the bytes of the tool list.
func (o *Outline) ToolsSize() int {
	if !o.HasTools() {
		return 0
	}
	return int(o.parts[0].size)
}
