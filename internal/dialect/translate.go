package dialect

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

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
func fromOllama(raw Body) (path string, body object) {
	var native struct {
		Messages       []ollamaMessage
		System, Prompt string
		Images         [][]byte
		Raw            bool
		Options        Body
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
		body[TextKey] = native.Prompt
		return completionPath, body
	}
	if native.Messages == nil {
		if native.System != "" {
			native.Messages = []ollamaMessage{{Role: "system", Content: native.System}}
		}
		native.Messages = append(native.Messages, ollamaMessage{Role: "user", Content: native.Prompt, Images: native.Images})
	}
	body[MessagesKey] = openAIMessages(native.Messages)
	if raw["tools"] != nil {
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
