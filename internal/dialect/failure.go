package dialect

import (
	"bytes"
	"encoding/json"
	"net/http"

	"asiai-proxy/internal/jsonscan"
)

// A Failure is an error that an engine put in a reply.
type Failure struct {
	Failed bool
	// Cause is one of this package's own phrases, or empty. Engines quote prompts, replies and
	// keys in their messages, so their words are never kept.
	Cause string
}

// ContextExceeded is the Cause when a prompt does not fit.
const ContextExceeded = "context size exceeded"

// causes pairs the words that engines use with what is recorded. The first match wins.
var causes = [...]struct{ words, cause string }{
	{"context size", ContextExceeded},
	{"context length", ContextExceeded},
	{"context window", ContextExceeded},
	{"out of memory", "out of memory"},
	{"more system memory", "out of memory"},
	{"insufficient memory", "out of memory"},
	{"while running the model", "the model's runner failed"},
	{"runner process", "the model's runner failed"},
	{"runner has unexpectedly stopped", "the model's runner failed"},
	{"loading model", "the model is not loaded"},
	{"failed to load", "the model is not loaded"},
	{"no models loaded", "the model is not loaded"},
	{"' not found", "model not found"},
	{`" not found`, "model not found"},
	{"model not found", "model not found"},
	{"does not exist", "model not found"},
	{"does not support", "not supported by this model or server"},
	{"api key", "the key was refused"},
	{"parse error", "the request could not be parsed"},
	{"unexpected eof", "unexpected end of input"},
	{"server busy", "the engine is busy"},
}

// failures covers the error bodies of all engines: a string, an object, or FastAPI's detail.
func failures() fields {
	return fields{"error": failure, "error.message": failure, "detail": failure}
}

func failure(e *Event, v *jsonscan.Value) {
	if v.Kind == jsonscan.Literal || v.Kind == jsonscan.String && v.Chars == 0 {
		return
	}
	e.Failure.Failed = true
	message := bytes.ToLower(v.Raw)
	for _, c := range causes {
		if bytes.Contains(message, []byte(c.words)) {
			e.Failure.Cause = c.cause
			return
		}
	}
}

// ErrorBody words one of the proxy's own errors as a client of path expects it.
func ErrorBody(path string, status int, message string) []byte {
	kind := "invalid_request_error"
	switch {
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusForbidden:
		kind = "permission_error"
	case status == http.StatusNotFound:
		kind = "not_found_error"
	}
	body := object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
	switch FamilyOf(Clean(path)) {
	case Anthropic:
		body = object{"type": "error", "error": object{"message": message, "type": kind}}
	case Ollama:
		body = object{"error": message}
	case OpenAI, LlamaCpp, LMStudio, LlamaSwap, Other:
	}
	encoded, _ := json.Marshal(body) // maps of strings always encode
	return append(encoded, '\n')
}
