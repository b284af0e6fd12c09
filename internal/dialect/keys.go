package dialect

import "slices"

// The keys of a request's body. They hold for every API, since none gives another's keys a different meaning.
const (
	MessagesKey = "messages"
	InputKey    = "input" // a list of messages, or one text
	TextKey     = "prompt"
	infillKey   = "input_prefix"

	ollamaLimitKey = "num_predict" // within its options
)

// The keys by what they hold.
var (
	ToolKeys    = []string{"tools", "functions"}
	SystemKeys  = []string{"system", "instructions", "system_prompt"}
	MessageKeys = []string{MessagesKey, InputKey}

	promptKeys = append(slices.Clone(MessageKeys), infillKey, TextKey) // in the order that a model reads them
	limitKeys  = []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict"}
)

// IsLimitKey reports whether a key of a body caps the reply in any API.
func IsLimitKey(key string) bool { return slices.Contains(limitKeys, key) }
