// Package jsonscan picks a few fields out of JSON that arrives in pieces of any size.
//
// The JSON libraries at hand need a whole document in memory, or pull from a reader on a goroutine
// of their own. A relay has neither: it is handed bytes as they pass, and the token counts may sit
// behind ten megabytes of embeddings. A Scanner keeps a fixed, small state, allocates nothing, and
// gives the same result wherever its input is split. It checks only the structure on the way to the
// wanted fields, so it is no validator.
package jsonscan

import "strings"

// Fields maps paths to the functions that receive their values. Dots part an object's keys, "[]"
// stands for each element of an array and "" is the document: "choices[].delta.content".
// An object or array is reported once it closes, after its own fields.
type Fields[T any] map[string]func(*T, *Value)

// A Schema is a compiled set of Fields. It may be shared by any number of Scanners.
type Schema[T any] struct {
	visit   func(*T, *Value)
	members []member[T]
	element *Schema[T]
}

type member[T any] struct {
	key    string
	schema *Schema[T]
}

// Compile merges the sets; where two name the same path, the later one wins.
func Compile[T any](sets ...Fields[T]) *Schema[T] {
	root := &Schema[T]{}
	for _, fields := range sets {
		for path, visit := range fields {
			node := root
			for step := range strings.FieldsFuncSeq(strings.ReplaceAll(path, "[]", ".[]"), isDot) {
				node = node.grow(step)
			}
			node.visit = visit
		}
	}
	return root
}

// Under returns the fields as they are found inside the member named by prefix.
func (f Fields[T]) Under(prefix string) Fields[T] {
	nested := make(Fields[T], len(f))
	for path, visit := range f {
		nested[prefix+"."+path] = visit
	}
	return nested
}

func isDot(r rune) bool { return r == '.' }

func (s *Schema[T]) grow(step string) *Schema[T] {
	if step == "[]" {
		if s.element == nil {
			s.element = &Schema[T]{}
		}
		return s.element
	}
	child := s.member([]byte(step))
	if child == nil {
		child = &Schema[T]{}
		s.members = append(s.members, member[T]{step, child})
	}
	return child
}

func (s *Schema[T]) member(key []byte) *Schema[T] {
	for i := range s.members {
		if m := &s.members[i]; m.key == string(key) {
			return m.schema
		}
	}
	return nil
}
