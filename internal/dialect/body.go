package dialect

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A Body is someone's request. Its members stay as they were written, since the order of keys in a
// tool's schema is part of the prompt.
type Body map[string]json.RawMessage

// HasPrompt reports whether the body asks for anything, as a request to load a model does not.
func (b Body) HasPrompt() bool {
	return slices.ContainsFunc(promptKeys, func(key string) bool {
		return !slices.Contains([]string{"", "null", `""`, "[]"}, string(b[key]))
	})
}

// Check finds the mistakes that people make when they write a body.
func (b Body) Check() error {
	if messages := b[MessagesKey]; messages != nil && json.Unmarshal(messages, new([]struct{ Role string })) != nil {
		return errors.New(`"messages" is not a list of messages`)
	}
	return nil
}

// UsualPath returns the path of OpenAI's that takes such a body.
func (b Body) UsualPath() string {
	switch {
	case b[MessagesKey] != nil:
		return chatPath
	case b[InputKey] != nil:
		return "/v1/responses"
	}
	return completionPath
}

// DropSecrets removes the members in which some clients put keys, and the MCP servers, which hold
// their own keys and which a replay must not make an engine call.
func (b Body) DropSecrets() {
	maps.DeleteFunc(b, func(key string, _ json.RawMessage) bool {
		plain := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
		return strings.HasSuffix(plain, "apikey") || slices.Contains([]string{"authorization", "headers", "extraheaders", "mcpservers", "integrations"}, plain)
	})
	var tools []json.RawMessage
	if json.Unmarshal(b["tools"], &tools) == nil && len(tools) > 0 {
		b["tools"], _ = json.Marshal(slices.DeleteFunc(tools, func(tool json.RawMessage) bool { // they were just decoded
			var kind struct{ Type string }
			return json.Unmarshal(tool, &kind) == nil && kind.Type == "mcp"
		}))
	}
}

// Resend readies a body that went to a path for another engine and model: a stream to time, with a token limit, and
// an opening before the prompt. A request in an API that the engine does not speak is put into OpenAI's.
func (b Body) Resend(path string, speaks func(Family) bool, model string, maxTokens int, opening string) Call {
	b = lo.OmitByKeys(b, append([]string{"keep_alive"}, limitKeys...))
	b.DropSecrets()
	b.prepend(opening)
	c := Call{path, lo.MapValues(b, func(value json.RawMessage, _ string) any { return value })}
	switch family := FamilyOf(path); {
	case path == "/chat/completions" || path == "/responses": // not every engine has these without /v1
		c.Path = "/v1" + path
	case family == Ollama && speaks(family):
		var options object
		_ = json.Unmarshal(b["options"], &options) // there may be none
		c.Body["options"] = options
	case speaks(family):
	case family == Ollama:
		c.Path, c.Body = fromOllama(b)
	case path == "/completion":
		c.Path = completionPath
	case strings.HasPrefix(path, "/api/v0/"):
		c.Path = "/v1/" + strings.TrimPrefix(path, "/api/v0/")
	}
	return c.streaming(model, maxTokens)
}

// prepend puts an opening before the first text of the prompt.
func (b Body) prepend(opening string) {
	if opening == "" {
		return
	}
	for _, key := range slices.Concat(SystemKeys, promptKeys) {
		if opened, done := prependTo(b[key], opening); done {
			b[key] = opened
			return
		}
	}
}

// prependTo descends through lists of messages and of their parts, to the first string of text.
func prependTo(value json.RawMessage, opening string) (opened json.RawMessage, done bool) {
	var (
		text   string
		list   []json.RawMessage
		fields Body
		result any
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		result, done = opening+text, text != ""
	case json.Unmarshal(value, &list) == nil:
		for i := 0; i < len(list) && !done; i++ {
			list[i], done = prependTo(list[i], opening)
		}
		result = list
	case json.Unmarshal(value, &fields) == nil:
		for _, key := range []string{"content", "text"} {
			if fields[key] != nil && !done {
				fields[key], done = prependTo(fields[key], opening)
			}
		}
		result = fields
	}
	if !done {
		return value, false
	}
	opened, _ = json.Marshal(result) // it was just decoded
	return opened, true
}
