package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"sync"

	"asiai-proxy/internal/jsonscan"
)

// A Failure is an error that an engine put in a reply.
type Failure struct {
	Failed bool
	// Cause is one of this package's own phrases, or empty. Engines quote prompts, replies and
	// keys in their messages, so their words are never kept.
	Cause string
}

// Update takes in a later failure, if there is one, and keeps a cause that it does not replace.
func (f *Failure) Update(later Failure) {
	if later.Failed {
		*f = Failure{true, cmp.Or(later.Cause, f.Cause)}
	}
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
	e.Failure.Update(failureSaying(v.Raw))
}

func failureSaying(message []byte) Failure {
	message = bytes.ToLower(message)
	for _, c := range causes {
		if bytes.Contains(message, []byte(c.words)) {
			return Failure{true, c.cause}
		}
	}
	return Failure{Failed: true}
}

var bareFailure = sync.OnceValue(func() *jsonscan.Schema[Event] { return jsonscan.Compile(failures()) })

// FailureInLine reads the start of a line of an event stream that is no data. Engines put errors
// in a field of their own, in the event's name, and in JSON with no field before it.
func FailureInLine(line []byte) Failure {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch {
	case string(field) == "error" && len(value) > 0, string(field) == "event" && string(value) == "error":
		return failureSaying(value)
	case bytes.HasPrefix(line, []byte("{")):
		var e Event
		_, message, named := bytes.Cut(line, []byte(`"error":`))
		if !jsonscan.Scan(bareFailure(), &e, line) && named && !bytes.HasPrefix(bytes.TrimSpace(message), []byte("null")) {
			return failureSaying(message) // it goes on beyond this start
		}
		return e.Failure
	}
	return Failure{}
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
