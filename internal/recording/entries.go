package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

const blanks = " \t\r\n"

var (
	errTorn     = errors.New("it is cut short")
	errEarlyEnd = errors.New("unexpected end of the file")
	errBrackets = errors.New("its brackets do not match")
	errNoComma  = errors.New("a comma is missing before this entry")
)

// An entry is one JSON value of a file, and the line on which it starts or goes wrong.
type entry struct {
	line int
	json json.RawMessage
}

func (e entry) blame(err error) error { return fmt.Errorf("line %d: %w", e.line, err) }

// A cursor is a place in a file.
type cursor struct {
	rest []byte
	line int
}

func (c *cursor) advance(n int) {
	c.line += bytes.Count(c.rest[:n], []byte("\n"))
	c.rest = c.rest[n:]
}

// pass moves over n bytes and the blanks after them.
func (c *cursor) pass(n int) { c.advance(len(c.rest) - len(bytes.TrimLeft(c.rest[n:], blanks))) }

func (c *cursor) isAt(mark string) bool { return bytes.HasPrefix(c.rest, []byte(mark)) }

// value passes one JSON value, or stops where it goes wrong.
func (c *cursor) value() (entry, error) {
	c.pass(0)
	e := entry{line: c.line}
	err := json.NewDecoder(bytes.NewReader(c.rest)).Decode(&e.json)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		c.advance(int(syntax.Offset) - 1)
		e.line = c.line
	} else if err != nil {
		err = errEarlyEnd
	}
	c.pass(len(e.json))
	return e, err
}

// entries yields the values of a JSON array, or values that follow one another, on a line each or indented.
// It reads no further than it is asked to, and goes on after no error but errTorn.
func entries(content []byte) iter.Seq2[entry, error] {
	c := &cursor{content, 1}
	c.pass(0)
	if c.isAt("[") {
		return c.elements
	}
	return c.values
}

func (c *cursor) elements(yield func(entry, error) bool) {
	c.pass(len("["))
	for !c.isAt("]") {
		e, err := c.value()
		if !yield(e, err) || err != nil {
			return
		}
		switch {
		case c.isAt(","):
			c.pass(len(","))
		case c.isAt("{") || c.isAt(`"`):
			yield(entry{line: c.line}, errNoComma)
			return
		case !c.isAt("]"):
			yield(entry{line: c.line}, errBrackets)
			return
		}
	}
	c.pass(len("]"))
	if len(c.rest) > 0 {
		yield(entry{line: c.line}, errBrackets)
	}
}

func (c *cursor) values(yield func(entry, error) bool) {
	for first := true; ; first = false {
		c.pass(0)
		for c.isAt(tornMark) {
			c.pass(len(tornMark))
			first = false
		}
		if len(c.rest) == 0 {
			return
		}
		start := *c
		e, err := c.value()
		if err != nil {
			line, after, _ := bytes.Cut(start.rest, []byte("\n"))
			switch {
			case !isCutShort(bytes.TrimSpace(line)):
			case !first && len(bytes.TrimSpace(after)) == 0 || bytes.HasPrefix(after, []byte(tornMark)):
				*c, e.line, err = cursor{after, start.line + 1}, start.line, errTorn
			case bytes.HasPrefix(bytes.TrimLeft(after, "\r\n"), []byte("{")): // the next line is no part of it
				e.line, err = start.line, errors.New("unexpected end of the line")
			}
		}
		if !yield(e, err) || err != nil && !errors.Is(err, errTorn) {
			return
		}
	}
}

// isCutShort tells an object that stops too soon from one that is wrong.
func isCutShort(line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) &&
		errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}
