package lineup

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"asiai-proxy/internal/engine"
)

// A modelName is what a name says of a model, however an engine spells it: gemma2:9b and
// mlx-community/gemma-2-9b-it-4bit have the same family and size.
type modelName struct {
	family       string // every word and version number, in order
	size         string // such as 9b, 135m or 30b a3b; empty if the name has none
	tuned        bool   // it says "instruct", which Ollama's names leave unsaid
	quantization string
}

var namePatterns = sync.OnceValues(func() (word, vendor *regexp.Regexp) {
	// A word is a size, a number or a run of letters.
	return regexp.MustCompile(`(?:\b[ae])?(?:\d+x)?\d+(?:\.\d+)?[bm]\b|\d+(?:\.\d+)*|\pL+`), regexp.MustCompile(`^[a-z]+(?:-[a-z]+)?_`)
})

func parseModelName(id string) (n modelName) {
	word, vendor := namePatterns()
	name := strings.ToLower(path.Base(strings.ReplaceAll(engine.ModelName(id), `\`, "/")))
	n.quantization = engine.QuantizationIn(name)
	if n.quantization != "" {
		at := strings.LastIndex(name, n.quantization)
		name = name[:at] + name[at+len(n.quantization):]
	}
	// Some publishers write vendor_model-size, where others separate every word with _.
	if rest := vendor.ReplaceAllString(name, ""); strings.Contains(rest, "-") && rest[0] >= 'a' {
		name = rest
	}
	var family, size []string
	for _, w := range word.FindAllString(strings.ReplaceAll(name, "_", "-"), -1) {
		switch {
		case w == "instruct" || w == "it" || w == "chat":
			n.tuned = true
		case slices.Contains([]string{"gguf", "mlx", "hf", "meta", "ud"}, w):
		case strings.ContainsAny(w, "0123456789") && strings.ContainsAny(w, "bm"):
			size = append(size, w)
		default:
			family = append(family, w)
		}
	}
	// Ollama's qwen3:30b is elsewhere Qwen3-30B-A3B: the active share adds nothing to the total.
	if len(size) == 2 && size[1][0] == 'a' {
		size = size[:1]
	}
	n.family, n.size = strings.Join(family, " "), strings.Join(size, " ")
	return n
}

// bitsOf returns the digits of a quantization, by which Q4_K_M and 4bit are alike and F16 is not.
func bitsOf(quantization string) string {
	digits := strings.FieldsFunc(quantization, func(r rune) bool { return r < '0' || r > '9' })
	return append(digits, "")[0]
}
