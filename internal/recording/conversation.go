package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/internal/text"
)

const system, user, assistant = "system", "user", "assistant"

// roles are what data sets call the speakers. Their tool calls and results are plain text, without the ids that an API needs.
var roles = map[string]string{
	system: system, "developer": system,
	user: user, "human": user, "observation": user, "tool": user, "function": user,
	assistant: assistant, "gpt": assistant, "chatgpt": assistant, "bard": assistant, "bing": assistant, "model": assistant, "function_call": assistant,
}

// A conversation has no empty turn, no reply before the user's first turn, and no speaker twice in a row:
// data sets have all three, and chat templates refuse them.
type conversation []dialect.Message

// A turn is in ShareGPT's words, in OpenAI's, or a question with its answer.
type turn struct {
	From, Role       string
	Value, Content   wording
	Human, Assistant wording
}

// A wording is a message's text, given whole or in parts.
type wording string

func (w *wording) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text *string }
	if data[0] != '[' || json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(w))
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.Text == nil {
			return errors.New("a part of a message is not text")
		}
		texts[i] = *part.Text
	}
	*w = wording(strings.Join(texts, "\n"))
	return nil
}

func parseConversation(list json.RawMessage, instructions string) (conversation, error) {
	var turns []turn
	if err := json.Unmarshal(list, &turns); err != nil {
		if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen {
			err = errors.New(`a conversation is a list of turns, such as {"from":"human","value":"Hello"}`)
		}
		return nil, err
	}
	var (
		c     conversation
		said  [][]string // the texts that make up each message
		asked bool
	)
	add := func(role string, words wording) {
		if strings.TrimSpace(string(words)) == "" || role == assistant && !asked {
			return
		}
		if len(c) == 0 || c[len(c)-1].Role != role {
			c, said = append(c, dialect.Message{Role: role}), append(said, nil)
		}
		said[len(c)-1], asked = append(said[len(c)-1], string(words)), asked || role == user
	}
	add(system, wording(instructions))
	for i, t := range turns {
		speaker := cmp.Or(t.From, t.Role)
		if role := roles[strings.ToLower(strings.TrimSpace(speaker))]; role != "" {
			add(role, cmp.Or(t.Value, t.Content))
		} else if t.Human+t.Assistant == "" {
			return nil, fmt.Errorf(`turn %d is from %q; give "human", "gpt" or "system"`, i+1, text.Name(speaker))
		}
		add(user, t.Human)
		add(assistant, t.Assistant)
	}
	for i := range c {
		c[i].Content = strings.Join(said[i], "\n\n")
	}
	return c, nil
}

// requests yields one for each reply, and for a last turn that has none. Each is made only once it is
// asked for, since together they grow with the square of the conversation.
func (c conversation) requests() iter.Seq[Request] {
	return func(yield func(Request) bool) {
		ask := func(history conversation, replyTokens int) bool {
			r := Request{Body: dialect.Body{}, CompletionTokens: replyTokens}
			r.Body[dialect.MessagesKey], _ = json.Marshal(history) // it holds only strings
			_ = r.settle()                                         // nothing in such a body can be wrong
			return yield(r)
		}
		for i, message := range c {
			if message.Role == assistant && !ask(c[:i], max(utf8.RuneCountInString(message.Content)/record.CharsPerToken, 1)) {
				return
			}
		}
		if len(c) > 0 && c[len(c)-1].Role == user {
			ask(c, 0)
		}
	}
}
