package jsonscan

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
)

// MaxText is how much of a string or number a Value keeps.
const MaxText = 512

// Kind is the JSON type of a value.
type Kind uint8

// The kinds. A Literal is a number, true, false or null.
const (
	Literal Kind = iota
	String
	Object
	Array
)

// A Value is valid only during the call that receives it.
type Value struct {
	Kind       Kind
	Raw        []byte // the start of a literal, or of a string with its escapes and without its quotes
	Chars      int    // the characters in the whole of a string; 0 for any other kind
	Start, End int    // the value's byte offsets in the document
}

// Text returns a string's kept part, decoded, and "" for any other kind.
func (v *Value) Text() string {
	if v.Kind != String {
		return ""
	}
	var text string
	if bytes.IndexByte(v.Raw, '\\') < 0 || json.Unmarshal([]byte(`"`+string(v.Raw)+`"`), &text) != nil {
		return string(v.Raw)
	}
	return text
}

// Number returns a finite number's value.
func (v *Value) Number() (n float64, ok bool) {
	if v.Kind != Literal || v.IsNull() {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(v.Raw), 64)
	return n, err == nil && !math.IsInf(n, 0) && !math.IsNaN(n)
}

// IsTrue reports whether the value is true.
func (v *Value) IsTrue() bool { return v.Kind == Literal && string(v.Raw) == "true" }

// IsNull reports whether the value is null.
func (v *Value) IsNull() bool { return v.Kind == Literal && string(v.Raw) == "null" }
