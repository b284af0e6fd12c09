// Package dialect knows the engines' APIs: which paths generate, what their requests ask for and
// what each event of their replies means. It does no I/O and keeps no time.
package dialect

import (
	"strings"
	"sync"

	"asiai-proxy/internal/jsonscan"
)

// An API is one way of asking an engine for tokens.
type API struct {
	Name      string // the record's api
	Operation string // as OpenTelemetry names it
	// StreamsByDefault holds for Ollama's own API, whose streams are lines of JSON.
	StreamsByDefault bool
	// ServerTimed says that the methodology takes TTFT and tok/s from the engine's own clock here.
	ServerTimed bool
	// HasUsageOption says that stream_options.include_usage applies.
	HasUsageOption bool
	// RequiresDetails says that counts of cached and reasoning tokens must be given, known or not.
	RequiresDetails bool
	// limitKey caps the reply, where that is not max_tokens.
	limitKey string
	// Reply reads one event.
	Reply *jsonscan.Schema[Event]
}

// The operations.
const (
	OpChat       = "chat"
	OpCompletion = "text_completion"
	OpEmbeddings = "embeddings"
)

var routes = sync.OnceValue(func() map[string]*API {
	reply := func(sets []fields) *jsonscan.Schema[Event] { return jsonscan.Compile(append(sets, failures())...) }
	openAI, ollama, embeddings := reply(openAIReply()), reply(ollamaReply()), reply(embeddingsReply())
	byPath := map[string]*API{}
	add := func(api API, paths ...string) {
		for _, path := range paths {
			byPath[path] = &api
		}
	}
	add(API{Name: "openai.chat", Operation: OpChat, HasUsageOption: true, Reply: openAI}, "/v1/chat/completions", "/chat/completions")
	add(API{Name: "openai.completions", Operation: OpCompletion, HasUsageOption: true, Reply: openAI}, "/v1/completions")
	add(API{Name: "openai.responses", Operation: OpChat, RequiresDetails: true, limitKey: "max_output_tokens", Reply: reply(responsesReply())},
		"/v1/responses", "/responses")
	add(API{Name: "openai.embeddings", Operation: OpEmbeddings, Reply: embeddings}, "/v1/embeddings")
	add(API{Name: "anthropic.messages", Operation: OpChat, Reply: reply(messagesReply())}, "/v1/messages")
	add(API{Name: "ollama.generate", Operation: OpCompletion, StreamsByDefault: true, ServerTimed: true, Reply: ollama}, "/api/generate")
	add(API{Name: "ollama.chat", Operation: OpChat, StreamsByDefault: true, ServerTimed: true, Reply: ollama}, "/api/chat")
	add(API{Name: "ollama.embed", Operation: OpEmbeddings, Reply: embeddings}, "/api/embed", "/api/embeddings")
	// Without /v1 this path is llama.cpp's own dialect on one engine and OpenAI's on the others.
	add(API{Name: "llamacpp.completion", Operation: OpCompletion, limitKey: "n_predict", Reply: reply(append(openAIReply(), llamaReply()...))},
		"/completion", "/completions", "/infill")
	add(API{Name: "llamacpp.embeddings", Operation: OpEmbeddings, Reply: embeddings}, "/embedding", "/embeddings")
	add(API{Name: "lmstudio.v0.chat", Operation: OpChat, Reply: openAI}, "/api/v0/chat/completions")
	add(API{Name: "lmstudio.v0.completions", Operation: OpCompletion, Reply: openAI}, "/api/v0/completions")
	add(API{Name: "lmstudio.v0.embeddings", Operation: OpEmbeddings, Reply: embeddings}, "/api/v0/embeddings")
	add(API{Name: "lmstudio.chat", Operation: OpChat, limitKey: "max_output_tokens", Reply: reply(lmStudioReply())}, "/api/v1/chat")
	return byPath
})

// ForPath returns the API that a POST to path calls, or nil when the path generates nothing.
func ForPath(path string) *API { return routes()[strings.TrimSuffix(path, "/")] }
