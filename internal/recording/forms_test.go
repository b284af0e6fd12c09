package recording

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"

	"asiai-proxy/internal/dev/want"
)

const talk = `{"id":"a","conversations":[{"from":"human","value":"Q1"},{"from":"gpt","value":"twelve chars"},{"from":"human","value":"Q2"}]}`

// told gives each request's name, limit and body in short, or the error.
func told(r *Recording, err error) string {
	if err != nil {
		return err.Error()
	}
	short := strings.NewReplacer(`{"messages":[`, "", `{"role":"`, "", `","content":"`, ":", `"}]}`, "", `"},`, " ")
	return strings.Join(lo.Map(r.Requests, func(q Request, _ int) string {
		body, _ := json.Marshal(q.Body)
		return fmt.Sprintf("%s (%d) %s", q.Name(), q.MaxTokens, short.Replace(string(body)))
	}), "; ") + "."
}

func TestFormsOfRequests(t *testing.T) {
	const both = "line 1 (3) user:Q1; line 1.2 (0) user:Q1 assistant:twelve chars user:Q2"
	var indented bytes.Buffer
	want.NoError(t, json.Indent(&indented, []byte("["+talk+","+hello+"]"), "", "  "))
	for _, test := range [][2]string{
		{talk, both + "."},
		{"[" + talk + "," + hello + `,"Hi"]`, both + "; line 1.3 (0) user:Hello; line 1.4 (0) user:Hi."},
		{indented.String(), "line 2.2 (0) user:Q1 assistant:twelve chars user:Q2; line 19 (0) user:Hello."},
		{`{"Conversation":[{"role":"User","content":[{"text":"Q1"}]},{"role":"assistant","content":"twelve chars"},{"role":"user","content":"Q2"}]}`, both},
		{`{"conversation":[{"human":"Q1","assistant":"twelve chars"},{"human":"Q2"}]}`, both},
		{`{"conversations":[]}` + "\n" + `{"system":"Be","conversations":[{"from":"gpt","value":"x"},{"from":"human","value":"a"},{"from":"gpt","value":""},` +
			`{"from":"human","value":"b"},{"from":"bing","value":"c"}]}`, `line 2 (1) system:Be user:a\n\nb.`},
		{`{"timestamp":300,"text":"b","output_length":20.0,"hash_ids":[1]}` + "\n" + `{"timestamp":0,"id":1,"output_length":7,` + hello[1:],
			"line 2 (7) user:Hello; line 1 (20) user:b."},
		{`{"output_length":7,"body":{"prompt":"a"}}`, "line 1 (7)"},
		{`{"id":1,"body":"a"}`, `line 1: no "messages" or "prompt"`},
		{`{"Prompt":"a","MAX_TOKENS":5,"topK":1}`, `(5) {"max_tokens":5,"prompt":"a","topK":1}`},
		{`{"prompt":"a","max_tokens":-1}`, "line 1 (0)"},
		{`{"body":{"prompt":"a","id":1,"max_new_tokens":5}}`, `{"id":1,"max_new_tokens":5,"prompt":"a"}`},

		{hello + "\n" + `{"prompt":"a","max_token":5}`, `line 2: "max_token" sets no limit; write "max_tokens"`},
		{`{"text":"a","output_lenght":5}`, `"output_lenght" sets no limit`},
		{`{"text":"a","output_length":"5"}`, `line 1: "output_length" is "5"; give a whole number`},
		{`{"timestamp":0,"input_length":9,"output_length":5,"hash_ids":[1]}`, "line 1: the trace has lengths"},
		{`{"instruction":"Add","input":"1 2","output":"3"}`, `no "messages" or "prompt"`},
		{`{"conversations":[{"from":"bob","value":"a"}]}`, `line 1: turn 1 is from "bob"`},
		{`{"conversations":"a"}`, "a conversation is a list of turns"},
		{"[\n{\n\"prompt\": oops\n}]", "line 3: invalid character 'o'"},
		{"[\n" + hello + "\n" + hello + "]", "line 3: a comma is missing"},
		{"[\n" + hello, "line 2: its brackets do not match"},
		{"[1]", "line 1: not an object"},
		{"id,prompt\n1,Hi", "looks like CSV"},
	} {
		want.Says(t, told(Parse([]byte(test[0]))), test[1])
	}
}

func TestATraceKeepsItsPace(t *testing.T) {
	for _, stamps := range [][]any{
		{0, 250.0}, {1800000000, 1800000000.25}, {1800000000000, 1800000000250}, {`"2027-01-01T10:00:00Z"`, `"2027-01-01T10:00:00.25Z"`},
	} {
		r, err := Parse(fmt.Appendf(nil, `[{"timestamp":%v,"text":"a"},{"timestamp":%v,"text":"b"}]`, stamps...))
		want.NoError(t, err)
		want.Equal(t, fmt.Sprint("timed, and the gap of ", stamps), fmt.Sprint(r.IsTimed(), r.Requests[1].Time.Sub(r.Requests[0].Time)), "true 250ms")
	}
}

func TestReadingSome(t *testing.T) {
	var timed string
	for i, client := range []string{"aider", "zed", "aider", "aider", "aider", "aider"} {
		timed += fmt.Sprintf(`{"time":"2027-01-01T10:00:0%dZ","client":%q,"body":%s}`+"\n", 9-i, client, hello)
	}
	for _, test := range []struct {
		content, client string
		limit           int
		want            string
	}{
		{timed, "ZED", 0, "line 2 (0) user:Hello."},
		{timed, "aider", 2, "line 6 (0) user:Hello; line 5 (0) user:Hello."},
		{timed, "vim", 0, `no request from "vim"; its clients are aider, zed`},
		{talk, "vim", 0, "it names no clients"},
		{"[" + talk + ", never read", "", 1, "line 1 (3) user:Q1."},
		{strings.Repeat(`"a"`+"\n", maxRequests+1), "", 0, "more than 100000 requests; take fewer with --limit"},
	} {
		want.Says(t, told(ReadSome(want.File(t, "some.json", test.content), test.client, test.limit)), test.want)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	s := selection{history: maxHistory - 50}
	want.Says(t, fmt.Sprint(s.add(entry{1, []byte(talk)}), len(s.Requests)), "more than 256 MiB of requests", "--limit 2")
}

func promptsIn(content string) (got string) {
	for p, err := range Prompts([]byte(content), false) {
		if err != nil {
			return err.Error()
		}
		got += fmt.Sprintf("<%s|%s|%d>", p.Name, p.Text, p.MaxTokens)
	}
	return got
}

func TestPromptsOfJSON(t *testing.T) {
	for _, test := range [][2]string{
		{"[" + talk + `,{"conversations":[]},` + hello + "]", "<|Q1|0><|Hello|0>"},
		{`{"id":7,"name":"x","text_input":"a","output_length":20}`, "<x|a|20>"},
		{`{"completion_tokens":9,"engine":"e","body":{"max_tokens":-1,"prompt":"a"}}`, "<|a|9>"},
		{"[ {\n  \"prompt\" : \"a\"\n}, {\n  \"prompt\" : \"b\"\n} ]", "<|a|0><|b|0>"},
		{"// mine\n[\n\"a\"\n]", "line 1: invalid character '/'"},
		{"```json\n[\"a\"]\n```", "line 1: invalid character '`'"},
		{`{prompt: "a"}`, "line 1: invalid character 'p'"},
		{"[1,\n2]", "line 1: not an object"},
		{`{"messages":[{"role":"system","content":"Be"}]}`, "line 1: no text"},
		{`{"messages":[{"role":"user","content":[{"type":"image_url"}]}]}`, "is not text"},
		{`{"prompt":"a","maxTokens":5}`, `"maxTokens" sets no limit`},
		{"{\n\"prompts\": [\"a\"]\n}", `line 1: no "messages" or "prompt"`},
		{"{'prompt': 'a'}", "line 1: invalid character"},
		{"My prompts\n" + hello + "\n" + hello, "line 1: invalid character"},
		{hello + "\n" + hello[:9], "line 2: it is cut short"},
	} {
		want.Says(t, promptsIn(test[0]), test[1])
	}
}

func TestOtherFormatsAreToldFromProse(t *testing.T) {
	for format, contents := range map[string][]string{
		"CSV":  {"name, prompt\na, One", "Prompt\nOne", "id;frage\n1;Wer", `"act","prompt"` + "\n" + `"a","b, c"`, "My list\nid,prompt\n1,a", "1,Why?\n2,How?", "Why?,20\nHow?,30"},
		"TSV":  {"a\tWhy is it?\nb\tHow, then?"},
		"YAML": {"---\n- One", "# mine\nprompts:\n  - One", "- name: a\n  prompt: b", "- prompt: a\n- prompt: b", "name: a\nprompt: b", "version: 1\ntests:\n- a"},
		"TOML": {"[[prompts]]\ntext = \"One\"", "prompts = [\"a\", \"b\"]", "prompts = [\n\"a\",\n]", "title = 'a'\n[x]"},
		"XML":  {"<?xml version=\"1.0\"?>\n<a/>", "<prompts>\n<p>One</p>\n</prompts>\n"},
		"INI":  {"[prompts]\na = Why is it?"}, "Markdown table": {"# Mine\n| a | b |\n|---|:---:|\n| 1 | Why? |"},
		"gzip": {"\x1f\x8b\x08"}, "Parquet": {"PAR1\x15"}, "binary": {"a\x00b"},
	} {
		for _, content := range contents {
			want.Says(t, promptsIn(content), "looks like "+format)
		}
	}
	for _, prose := range []string{
		"Hello, world\nHi, there", "Translate: good day\nSummarize: a text", "question: why\nquestion: how", "What is 1,000 + 2?\nCount to 2,000",
		"[Draft] Write a poem\nMore", "[1] Who wrote it?", "{name} is a slot; fill it", `{"a": 1} is what?` + "\nMore", "[[wiki]] links are what?",
		`{a: "b"} is what?`, `["a", "b"], which is first?`,
		"\"To be or not to be\"\nWho said that?", "<task>One</task>\n<task>Two</task>", "x = 5, so what is 2x?", "- One\n- Two", "42\n43", "\"a\"\n\"b\"", "[Draft]\nA poem",
	} {
		want.Equal(t, "prose", promptsIn(prose), "<|"+strings.ReplaceAll(prose, "\n", "|0><|")+"|0>")
	}
}
