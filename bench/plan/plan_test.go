package plan

import (
	"fmt"
	"strings"
	"testing"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/dev/want"
)

func TestPromptFiles(t *testing.T) {
	const two = "[{my_1 One 256} {my_2 Two 256}]"
	for _, test := range [][3]string{
		{"my.txt", "One\nTwo", two},
		{"my.TXT", "\ufeff One \r\n\r\nTwo\r\n", two},
		{"my.txt", want.UTF16("One\r\nTwo"), two},
		{"my.json", ` ["One", {"prompt": "Two"}]`, two},
		{"my.JSONL", "\"One\"\r\n\r\n{\"Prompt\":\"Two\"}\r\n", two},
		{"my.json", `{"name": "x\u001b", "prompt": "a\nb", "max_tokens": 9}`, "[{x\ufffd a\nb 9}]"},
		{"my.txt", "One\nTwo", "Read 2 prompts from my.txt, one a line."},
		{"my.json", `["One"]`, "Read 1 prompt from my.json, as JSON."},
		{"my.CSV", "name,prompt\na,One", "looks like CSV data, which is not read; give text with one prompt a line"},
		{"my.jsonl", "\"One\"\n\"Two\"", two},
		{"my.txt", "\"One\"", `{my_1 "One" 256}`},
		{"my.json", "[One,\nTwo]", "line 1: invalid character 'O'"},
		{"my.yml", "- One", "not read from .yml files"},
		{"my.txt", " \n", "no prompt in it"},
		{"my.jsonl", "\"One\"\n\n{\"txet\":\"Two\"}", `line 3: no "messages" or "prompt"`},
		{"my.txt", `{"id":1,"prompt":"One"}` + "\n" + `{"id":2,"text":"Two"}`, two},
		{"my.jsonl", `{"prompt":"a","max_tokens":999999999}`, "line 1: a token limit over"},
		{"my.jsonl", `{"prompt":"a","max_tokens":-1}`, `line 1: "max_tokens" is -1`},
		{"my.json", `["One"] "Two"`, "brackets do not match"},
		{"my.json", `[{"name":"x","prompt":"a"},{"name":"x","prompt":"b"}]`, `two prompts are named "x"`},
		{"my.txt", strings.Repeat("x\n", 1001), "more than 1000 prompts"},
	} {
		var said strings.Builder
		prompts, err := ChoosePrompts([]string{want.File(t, test[0], test[1])}, func(line string) { said.WriteString(line) })
		want.Says(t, fmt.Sprint(prompts, err, &said), test[2])
	}
	named, _ := ChoosePrompts([]string{"Long_Gen", " code", "code"}, nil)
	want.Equal(t, "named prompts", fmt.Sprint(len(named), named[0].MaxTokens), "2 1024")
}

func TestSizesAndSLO(t *testing.T) {
	sizes, _ := ParseContextSizes([]string{"4k", " 128K", "1.5k", "2000"})
	want.Equal(t, "sizes", fmt.Sprint(sizes), "[4096 131072 1536 2000]")
	for _, bad := range []string{"", "4", "129k", "-4k", "nan", "4kb", "2000.5"} {
		if _, err := ParseContextSizes([]string{bad}); err == nil {
			t.Errorf("the size %q is accepted", bad)
		}
	}
	slo, _ := ParseSLO([]string{"TTFT = 1.5s", "tps=20"})
	want.Equal(t, "SLO", slo, result.SLO{TTFTMs: 1500, TokPerSec: 20})
	for _, bad := range []string{"ttft=2", "ttft=-1s", "tps=0", "tps=inf", "tps=nan", "itl=1s", "fast"} {
		if _, err := ParseSLO([]string{bad}); err == nil {
			t.Errorf("the SLO %q is accepted", bad)
		}
	}
}
