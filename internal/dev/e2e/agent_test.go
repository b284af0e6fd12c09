package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"strings"

	"asiai-proxy/internal/dev/e2e/rig"
)

const (
	chatPath      = "/v1/chat/completions"
	messagesPath  = "/v1/messages"
	responsesPath = "/v1/responses"
	ollamaPath    = "/api/chat"
)

var agentPaths = []string{chatPath, messagesPath, responsesPath, ollamaPath}

// An agent holds a conversation as a coding agent does, in the dialect of its path.
type agent struct {
	name, model, path, system string
	tools, whole              bool
	turns                     []agentTurn
	tokens                    int
	context                   int    // on Ollama's own API
	keepAlive                 string // likewise
	onEvent                   func(n int)
}

// An agentTurn is the user's text or a tool's result, and before that what the model said or called.
type agentTurn struct {
	reply, callID, text string
}

// words returns n of the words that are one token each to tiny, the same for the same topic.
func words(topic string, n int) string {
	known := strings.Fields("time day world word water light tree river stone house story model token fast slow write read tell make take give find")
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(topic))), 0))
	picked := make([]string, n)
	for i := range picked {
		picked[i] = known[random.IntN(len(known))]
	}
	return strings.Join(picked, " ")
}

func newChat(path, topic string, length int) *agent {
	return &agent{name: "agent", model: rig.Tiny, path: path, tokens: 2, turns: []agentTurn{{text: words(topic, length)}}}
}

func newAgent(path, topic string, systemLength int) *agent {
	a := newChat(path, "task "+topic, 20)
	a.system, a.tools = words(topic, systemLength), true
	return a
}

func (a *agent) say(length int) *agent {
	topic := fmt.Sprint(len(a.turns), a.turns[0].text)
	a.turns = append(a.turns, agentTurn{reply: words("reply"+topic, 5), text: words(topic, length)})
	return a
}

func (a *agent) callTool(resultLength int) *agent {
	a.say(resultLength).turns[len(a.turns)-1].callID = fmt.Sprint("call_", len(a.turns))
	return a
}

type jsonObject = map[string]any

func (a *agent) body() jsonObject {
	body := jsonObject{"model": a.model, "stream": !a.whole, "temperature": 0}
	var list []jsonObject
	if a.system != "" && a.path != messagesPath && a.path != responsesPath {
		list = append(list, jsonObject{"role": "system", "content": a.system})
	}
	for i, turn := range a.turns {
		list = append(list, a.messages(turn, i == len(a.turns)-1)...)
	}
	schema := jsonObject{"type": "object"}
	tool := jsonObject{"type": "function", "function": jsonObject{"name": "read", "parameters": schema}}
	switch a.path {
	case messagesPath:
		body["messages"], body["system"], body["max_tokens"] = list, a.system, a.tokens
		tool = jsonObject{"name": "read", "input_schema": schema}
	case responsesPath:
		body["input"], body["instructions"], body["max_output_tokens"] = list, a.system, a.tokens
		tool = jsonObject{"type": "function", "name": "read", "parameters": schema}
	case ollamaPath:
		options := jsonObject{"num_predict": a.tokens, "temperature": 0}
		body["messages"], body["options"] = list, options
		if a.context > 0 {
			options["num_ctx"], body["keep_alive"] = a.context, a.keepAlive
		}
	default:
		body["messages"], body["max_tokens"] = list, a.tokens
	}
	if a.tools {
		body["tools"] = []jsonObject{tool}
	}
	return body
}

func (a *agent) messages(turn agentTurn, last bool) []jsonObject {
	reply, answer := jsonObject{"role": "assistant", "content": turn.reply}, jsonObject{"role": "user", "content": turn.text}
	block := jsonObject{"type": "text", "text": turn.text}
	switch id := turn.callID; {
	case id == "":
	case a.path == messagesPath:
		reply["content"] = []jsonObject{{"type": "tool_use", "id": id, "name": "read", "input": jsonObject{}}}
		block = jsonObject{"type": "tool_result", "tool_use_id": id, "content": turn.text}
		answer["content"] = []jsonObject{block}
	case a.path == responsesPath:
		reply = jsonObject{"type": "function_call", "call_id": id, "name": "read", "arguments": "{}"}
		answer = jsonObject{"type": "function_call_output", "call_id": id, "output": turn.text}
	default:
		function := jsonObject{"name": "read", "arguments": "{}"}
		if a.path == ollamaPath {
			function["arguments"] = jsonObject{}
		}
		reply["content"], reply["tool_calls"] = "", []jsonObject{{"id": id, "type": "function", "function": function}}
		answer["role"], answer["tool_call_id"] = "tool", id
	}
	if a.path == responsesPath && turn.callID == "" {
		reply["type"], reply["content"] = "message", []jsonObject{{"type": "output_text", "text": turn.reply}}
	}
	if a.path == messagesPath && last {
		block["cache_control"], answer["content"] = jsonObject{"type": "ephemeral"}, []jsonObject{block}
	}
	if turn.reply == "" {
		return []jsonObject{answer}
	}
	return []jsonObject{reply, answer}
}

// start sends the request in the background. The function that it returns waits for the reply's end.
func (a *agent) start(ctx context.Context, base string) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- a.send(ctx, base) }()
	return func() error { return <-done } // send has a deadline
}

func (a *agent) send(ctx context.Context, base string) error {
	body, _ := json.Marshal(a.body()) // maps of strings and numbers always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+a.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {a.name + "/1.0"}}
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines, seen := bufio.NewScanner(response.Body), 0
	for lines.Scan() {
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s: %s", a.path, response.Status, lines.Text())
		}
		if a.onEvent != nil && strings.Contains(lines.Text(), "{") {
			seen++
			a.onEvent(seen)
		}
	}
	return lines.Err()
}
