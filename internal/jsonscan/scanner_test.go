package jsonscan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

type visits []string

func logging(paths ...string) *Schema[visits] {
	fields := Fields[visits]{}
	for _, path := range paths {
		fields[path] = func(log *visits, v *Value) {
			*log = append(*log, fmt.Sprintf("%s=%s/%d@%d-%d", path, v.Raw, v.Chars, v.Start, v.End))
		}
	}
	return Compile(fields)
}

func scanInPieces(schema *Schema[visits], document []byte, size int) (log visits, done bool) {
	var s Scanner[visits]
	s.Reset(schema, &log)
	for piece := range slices.Chunk(document, size) {
		s.Scan(piece)
	}
	return log, s.Done()
}

func TestFieldsAreFoundAtTheirPathsOnly(t *testing.T) {
	document := `{"x":{"a":0},"a" : -1.5e3,"s":"\"a\":1","l":[ {"t":"hé\n\u00e9"},7,{"t":null}],"o":{"k":["]"]},"e":[ ]}`
	got, done := scanInPieces(logging("a", "l[].t", "o", "e[]"), []byte(document), len(document))
	want := visits{`a=-1.5e3/0@19-25`, `l[].t=hé\n\u00e9/4@51-64`, `l[].t=null/0@73-77`, `o=/0@84-95`}
	if !done || !slices.Equal(got, want) {
		t.Errorf("done %v with\n%q, want\n%q", done, got, want)
	}
}

func TestWhatIsNoDocumentIsNotDone(t *testing.T) {
	for _, document := range []string{``, `{"a":1`, `{"a" 1}`, `{"a":1]`, `{a:1}`, `}`, `{"b":[1}`, `{"a":"x`} {
		if Scan(logging("a"), new(visits), []byte(document)) {
			t.Errorf("%q passed for a whole document", document)
		}
	}
}

func TestSizeAndNestingCostNoMemory(t *testing.T) {
	const n = 1 << 20
	document := []byte(`{"deep":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `,"a":"` + strings.Repeat("é", n) + `"}`)
	var (
		s           Scanner[Value]
		seen        Value
		schema, end = Compile(Fields[Value]{"a": func(to, v *Value) { *to = *v }}), len(document) / 4 * 3
	)
	allocations := testing.AllocsPerRun(2, func() {
		s.Reset(schema, &seen)
		s.Scan(document[:end])
		s.Scan(document[end:])
	})
	if !s.Done() || seen.Chars != n || len(seen.Raw) != MaxText || allocations > 0 {
		t.Errorf("done %v, %d characters, %d bytes kept, %v allocations", s.Done(), seen.Chars, len(seen.Raw), allocations)
	}
}

func randomText(random *rand.Rand) string {
	parts := []string{`"`, `\`, `\\`, "{", "}", "[", "]", "é", "\n", "_y", "plain words ", "\u2028"}
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(4); {
	case kind == 0 && depth > 0:
		return []any{randomValue(random, depth-1), randomValue(random, depth-1)}
	case kind == 1 && depth > 0:
		return map[string]any{randomText(random): randomValue(random, depth-1), "m": randomValue(random, depth-1)}
	case kind == 2:
		return random.NormFloat64()
	}
	return randomText(random)
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	type found struct {
		text  string
		chars int
	}
	schema := Compile(Fields[found]{"m": func(f *found, v *Value) { *f = found{v.Text(), v.Chars} }})
	for range 3000 {
		want := randomText(random)
		document, _ := json.Marshal(map[string]any{"a": randomValue(random, 4), "m": want, "z": randomValue(random, 4)})
		var (
			s   Scanner[found]
			got found
		)
		s.Reset(schema, &got)
		for piece := range slices.Chunk(document, 1+random.IntN(len(document))) {
			s.Scan(piece)
		}
		if !s.Done() || got != (found{want, utf8.RuneCountInString(want)}) {
			t.Fatalf("done %v with %+v from %s", s.Done(), got, document)
		}
	}
}

func FuzzSplitsChangeNothing(f *testing.F) {
	f.Add([]byte(`{"a":1,"l":[{"t":"x\u00e9"}],"o":{"k":["\\\"]", {"aaaaaaaaaaaaaaaa":"\\\\"}]}}`), uint8(3))
	schema := logging("", "a", "l[].t", "o")
	f.Fuzz(func(t *testing.T, document []byte, size uint8) {
		whole, wholeDone := scanInPieces(schema, document, len(document)+1)
		for _, size := range []int{1, int(size) + 2} {
			if pieces, done := scanInPieces(schema, document, size); done != wholeDone || !slices.Equal(pieces, whole) {
				t.Fatalf("in pieces of %d: %q, whole: %q", size, pieces, whole)
			}
		}
		if trimmed := strings.TrimSpace(string(document)); json.Valid(document) && strings.ContainsAny(trimmed[:1], `{["`) && !wholeDone {
			t.Fatal("valid JSON was not read to its end")
		}
	})
}

func BenchmarkSkip(b *testing.B) {
	turn, _ := json.Marshal(map[string]string{"role": "tool", "content": strings.Repeat("if a[i] == \"x\" {\n\treturn b_c\n}\n", 40)})
	document := []byte(`{"messages":[` + strings.Repeat(string(turn)+",", 300) + `{}],"a":1}`)
	schema := Compile(Fields[int]{"a": func(n *int, _ *Value) { *n++ }})
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		Scan(schema, new(int), document)
	}
}

func BenchmarkSkipManySmall(b *testing.B) {
	const turn = `{"role":"assistant","content":"I will read the file first.","tool_calls":[{"id":"call_1","function":{"name":"read","arguments":"{\"path\":\"a.go\"}"}}]},`
	document := []byte(`{"messages":[` + strings.Repeat(turn, 2600) + `{}],"a":1}`)
	schema := Compile(Fields[int]{"a": func(n *int, _ *Value) { *n++ }})
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		Scan(schema, new(int), document)
	}
}
