package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/dialect"
)

// A Prompt is the first thing that an entry of a file asks, with the name and the limit that it gives, if any.
type Prompt struct {
	Name, Text string
	MaxTokens  int
	Line       int // 0 in prose
}

var errNoText = errors.New(`no text of a user's; a prompt looks like {"name": "mine", "prompt": "...", "max_tokens": 256}`)

// Prompts yields those of any file that Parse reads, or of prose with one a line. It ends with the first error.
// A file that is named as JSON is never prose, however broken it is.
func Prompts(content []byte, namedJSON bool) iter.Seq2[Prompt, error] {
	return func(yield func(Prompt, error) bool) {
		if format := foreignFormat(content); format != "" {
			yield(Prompt{}, fmt.Errorf("it looks like %s data, which is not read; give text with one prompt a line, a JSON array or JSON lines", format))
			return
		}
		if !namedJSON && !isJSON(content) {
			textLines(content)(func(line string) bool { return yield(Prompt{Text: strings.TrimSpace(line)}, nil) })
			return
		}
		for e, err := range entries(content) {
			p := Prompt{Line: e.line}
			if err == nil {
				err = p.read(e.json)
			}
			if err != nil && !errors.Is(err, errEmbeddings) {
				yield(p, e.blame(err))
				return
			}
			if p.Text != "" && !yield(p, nil) {
				return
			}
		}
	}
}

// read leaves the text empty for a conversation in which the user says nothing, as some in data sets are.
func (p *Prompt) read(raw json.RawMessage) error {
	it, err := parseItem(raw)
	if err != nil {
		return err
	}
	if it.name != nil && json.Unmarshal(it.name, &p.Name) != nil {
		return errors.New(`"name" is not text`)
	}
	if it.Body[limitKey] != nil {
		p.MaxTokens, err = tokenCount(it.Body, limitKey)
		if err != nil && it.Engine == "" { // an app may have sent -1
			return err
		}
	}
	p.MaxTokens = cmp.Or(max(it.CompletionTokens, 0), p.MaxTokens, it.MaxTokens)
	asked := it.Body[firstKey(it.Body, dialect.MessagesKey, dialect.TextKey, dialect.InputKey)]
	if asked != nil && json.Unmarshal(asked, &p.Text) != nil {
		it.talk, err = parseConversation(asked, "")
		if err != nil {
			return err
		}
	}
	if first, found := lo.Find(it.talk, func(m dialect.Message) bool { return m.Role == user }); found {
		p.Text = first.Content
	}
	if it.Body != nil && strings.TrimSpace(p.Text) == "" {
		return errNoText
	}
	return nil
}
