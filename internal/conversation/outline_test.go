package conversation

import (
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/dialect"
)

func (s *sketcher) of(body string) Outline {
	return s.sketch([]byte(body), dialect.ReadRequest(nil, []byte(body)).MessagesEnd, true)
}

func hashesOf(o Outline) (hashes []uint32) {
	for _, p := range o.parts {
		hashes = append(hashes, p.hash)
	}
	return hashes
}

func TestOnlyWhatTheModelReadsCounts(t *testing.T) {
	const mark, result = `"cache_control":{"type":"ephemeral","ttl":"1h"}`, `"type":"tool_result","tool_use_id":"7","content":"done"`
	s := &sketcher{seed: maphash.MakeSeed()}
	for _, alike := range [][]string{
		{
			`{"messages":[{"role":"user","content":"hello"}]}`,
			`{"model": "m", "messages": [ {"content": "hello", "role": "user"} ], "tools": [], "system": null}`,
			`{"messages":[{"role":"user","content":[{"type":"text","text":"hello",` + mark + `}]}]}`,
			`{"messages":[{"content":[{` + mark + `,"text":"hello","type":"text"}],"role":"user"}]}`,
			`{"input":"hello"}`,
		},
		{
			`{"messages":[{"role":"user","content":[{` + result + `},{` + result + `}]}]}`,
			`{"messages":[{"role":"user","content":[{` + result + `,` + mark + `},{` + mark + `,` + result + `}]}]}`,
		},
		{
			`{"tools":[{"name":"a"}],"system":"b","messages":[{"role":"user","content":"c"}]}`,
			`{"messages":[{"role":"system","content":"b"},{"role":"user","content":"c"}],"tools":[{"name":"a"}]}`,
		},
	} {
		want := hashesOf(s.of(alike[0]))
		for _, body := range alike[1:] {
			if got := hashesOf(s.of(body)); len(got) == 0 || !slices.Equal(got, want) {
				t.Errorf("%s differs from %s", body, alike[0])
			}
		}
	}
}

func TestOutlineIsBounded(t *testing.T) {
	s := &sketcher{seed: maphash.MakeSeed()}
	for _, body := range []string{
		`{"messages":[` + strings.Repeat(`{"role":"user","content":"a"},`, 100_000) + `{}]}`,
		`{"messages":[{"content":[` + strings.Repeat(`"a",`, 100_000) + `"a"]}]}`,
		`{` + strings.Repeat(`"tools":"a",`, 100_000) + `"a":1}`,
	} {
		if o := s.of(body); len(o.parts) == 0 || len(o.parts) > maxParts+spareParts || len(o.chunks) > maxChunks {
			t.Errorf("%d parts and %d chunks for %.40s", len(o.parts), len(o.chunks), body)
		}
	}
}

func FuzzOutline(f *testing.F) {
	f.Add(`{"tools":[{"name":"a"}],"system":[{"text":"b"}],"messages":[{"role":"user","content":[{"text":"c"}]},{"role":"assistant","content":"d"}]}`, uint8(0))
	f.Add(`{"instructions":"b","input":[{"type":"function_call","arguments":"c"},{"type":"function_call_output","output":"d"}]}`, uint8(0))
	f.Add(`{"role":"user","content":["a"]}],"later":[1],"input":[2],"system":["b"]}`, uint8(255))
	s := &sketcher{seed: maphash.MakeSeed()}
	f.Fuzz(func(t *testing.T, body string, messages uint8) {
		if messages > 0 {
			body = `{"messages":[` + strings.Repeat(`"a",`, int(messages)) + body
		}
		o := s.of(body)
		if o.Size > len(body) || !reflect.DeepEqual(o, s.of(body)) {
			t.Errorf("%+v is too large, or depends on the body before", o)
		}
		if o.Size > 0 {
			var hashes hashSet
			hashes.fill(o.parts)
			if m := compare(&Prompt{Outline: o}, &o, &hashes, true); m.Common != o.Size {
				t.Errorf("it has %d of its %d bytes in common with itself", m.Common, o.Size)
			}
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	var m Memory
	for i := range 200 {
		m.Remember(&Prompt{Tokens: i}, nil)
	}
	if len(m.prompts) != maxPrompts || m.prompts[maxPrompts-1].Tokens != 199 {
		t.Errorf("%d prompts are kept, or not the latest", len(m.prompts))
	}
}
