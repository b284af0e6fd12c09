package text

import (
	"strings"
	"testing"
)

func TestName(t *testing.T) {
	for given, want := range map[string]string{
		"qwen3:8b 模型":                     "qwen3:8b 模型",
		"a\x1b[2Jb\r\nc\u009bd\u202ee":    "a\ufffd[2Jb\ufffd\ufffdc\ufffdd\ufffde",
		"bad\xffbyte":                     "bad\ufffdbyte",
		strings.Repeat("x", 199) + "éééé": strings.Repeat("x", 199) + "\ufffd",
	} {
		if got := Name(given); got != want {
			t.Errorf("Name(%q) = %q, want %q", given, got, want)
		}
	}
}
