package dialect

import (
	"cmp"

	"github.com/samber/lo"
)

type object = map[string]any

const (
	chatPath       = "/v1/chat/completions"
	completionPath = "/v1/completions"
)

// A Call is a request to make. Its body is sent as JSON.
type Call struct {
	Path string
	Body map[string]any
}

// A Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// User returns a message from the user.
func User(text string) Message { return Message{"user", text} }

// OpenAIChat is a greedy, streamed chat. Every engine gets the same: none is told to ignore its
// stop token, because Ollama cannot be.
func OpenAIChat(model string, maxTokens int, messages ...Message) Call {
	return Call{chatPath, object{MessagesKey: messages, "temperature": 0}}.streaming(model, maxTokens)
}

// OllamaChat is OpenAIChat on Ollama's own API, which has its timings and takes a context length.
func OllamaChat(model string, maxTokens, contextLength int, messages ...Message) Call {
	options := object{"temperature": 0}
	c := Call{"/api/chat", object{MessagesKey: messages, "options": options}}
	if len(messages) == 1 {
		c = Call{"/api/generate", object{TextKey: messages[0].Content, "options": options}}
	}
	if contextLength > 0 {
		// Without these Ollama cuts a prompt that is too long, and says nothing.
		options["num_ctx"], c.Body["truncate"], c.Body["shift"] = contextLength, false, false
	}
	return c.streaming(model, maxTokens)
}

// streaming has the call ask a model for a stream with counts, of at most so many tokens.
func (c Call) streaming(model string, maxTokens int) Call {
	api := ForPath(c.Path)
	c.Body["model"], c.Body["stream"] = model, true
	if api.HasUsageOption {
		c.Body["stream_options"] = object{"include_usage": true}
	}
	if FamilyOf(c.Path) == Ollama {
		options, _ := c.Body["options"].(object) // there may be none
		c.Body["options"] = lo.Assign(options, object{ollamaLimitKey: maxTokens})
	} else {
		c.Body[cmp.Or(api.limitKey, "max_tokens")] = maxTokens
	}
	return c
}

// Whole returns the call asking for its reply in one piece.
func (c Call) Whole() Call {
	c.Body = lo.OmitByKeys(c.Body, []string{"stream_options"})
	c.Body["stream"] = false
	return c
}
