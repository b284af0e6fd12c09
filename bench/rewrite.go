package bench

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"asiai-proxy/internal/dialect"
)

// callTo readies a recorded request for a contender: its model, a stream to time, and a token
// limit. A request in one engine's own API is put into OpenAI's for the others.
func (r *recordedRequest) callTo(c *contender, maxTokens int, opening string) call {
	raw, path := maps.Clone(r.Body), r.Path
	raw.dropSecrets()
	raw.prepend(opening)
	body := object{}
	for key, value := range raw {
		body[key] = value
	}
	if family := dialect.FamilyOf(path); !c.kind.Speaks(family) {
		switch {
		case family == dialect.Ollama:
			path, body = fromOllama(raw)
		case path == "/completion":
			path = "/v1/completions"
		case strings.HasPrefix(path, "/api/v0/"):
			path = "/v1/" + strings.TrimPrefix(path, "/api/v0/")
		}
	}
	if path == "/chat/completions" || path == "/responses" { // not every engine has these without /v1
		path = "/v1" + path
	}
	for _, key := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "keep_alive"} {
		delete(body, key)
	}
	body["model"], body["stream"] = c.Model, true
	switch api := dialect.ForPath(path); api.Name {
	case "ollama.chat", "ollama.generate":
		options := object{}
		_ = json.Unmarshal(raw["options"], &options) // there may be none
		if options == nil {
			options = object{}
		}
		options["num_predict"], body["options"] = maxTokens, options
	case "openai.responses", "lmstudio.chat":
		body["max_output_tokens"] = maxTokens
	case "llamacpp.completion":
		body["n_predict"] = maxTokens
	default:
		if body["max_tokens"] = maxTokens; api.HasUsageOption {
			body["stream_options"] = object{"include_usage": true}
		}
	}
	return call{path: path, body: body}
}

// prepend puts an opening before the first text of the prompt.
func (o rawObject) prepend(opening string) {
	if opening == "" {
		return
	}
	for _, key := range []string{"system", "instructions", "messages", "input", "prompt"} {
		if opened, done := prependTo(o[key], opening); done {
			o[key] = opened
			return
		}
	}
}

// prependTo descends through lists of messages and of their parts, to the first string of text.
func prependTo(value json.RawMessage, opening string) (opened json.RawMessage, done bool) {
	var (
		text   string
		list   []json.RawMessage
		fields rawObject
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

type ollamaMessage struct {
	Role, Content string
	Images        [][]byte
	ToolCalls     []struct {
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

// fromOllama puts a request to /api/chat or /api/generate into OpenAI's terms.
func fromOllama(raw rawObject) (path string, body object) {
	var native struct {
		Messages       []ollamaMessage
		System, Prompt string
		Images         [][]byte
		Raw            bool
		Options        rawObject
		Format         json.RawMessage
	}
	whole, _ := json.Marshal(raw)      // it was just decoded
	_ = json.Unmarshal(whole, &native) // a member of the wrong type is left out, and the rest still read
	body = object{}
	for _, key := range []string{"temperature", "top_p", "top_k", "seed", "stop", "presence_penalty", "frequency_penalty"} {
		if value := native.Options[key]; value != nil {
			body[key] = value
		}
	}
	if native.Raw {
		body["prompt"] = native.Prompt
		return "/v1/completions", body
	}
	if native.Messages == nil {
		if native.System != "" {
			native.Messages = []ollamaMessage{{Role: "system", Content: native.System}}
		}
		native.Messages = append(native.Messages, ollamaMessage{Role: "user", Content: native.Prompt, Images: native.Images})
	}
	if body["messages"] = openAIMessages(native.Messages); raw["tools"] != nil {
		body["tools"] = raw["tools"]
	}
	if format := string(native.Format); format == `"json"` {
		body["response_format"] = object{"type": "json_object"}
	} else if strings.HasPrefix(format, "{") {
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "reply", "schema": native.Format}}
	}
	return chatPath, body
}

// openAIMessages numbers the tool calls, since OpenAI pairs calls and results by id and Ollama by order.
func openAIMessages(native []ollamaMessage) (messages []object) {
	called, answered := 0, 0
	for _, m := range native {
		out := object{"role": m.Role, "content": m.Content}
		if len(m.Images) > 0 {
			parts := []object{{"type": "text", "text": m.Content}}
			for _, image := range m.Images {
				url := "data:" + http.DetectContentType(image) + ";base64," + base64.StdEncoding.EncodeToString(image)
				parts = append(parts, object{"type": "image_url", "image_url": object{"url": url}})
			}
			out["content"] = parts
		}
		var calls []object
		for _, c := range m.ToolCalls {
			called++
			function := object{"name": c.Function.Name, "arguments": cmp.Or(string(c.Function.Arguments), "{}")}
			calls = append(calls, object{"id": "call_" + strconv.Itoa(called), "type": "function", "function": function})
		}
		if calls != nil {
			out["tool_calls"], answered = calls, called-len(calls)
		}
		if m.Role == "tool" {
			answered++
			out["tool_call_id"] = "call_" + strconv.Itoa(answered)
		}
		messages = append(messages, out)
	}
	return messages
}
