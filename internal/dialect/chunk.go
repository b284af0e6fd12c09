package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/samber/lo"
)

// A Chunk is a line of the stream that answers OpenAIChat or OllamaChat, as any client would read it.
// It shares no code with the meter, and so can be a check on that.
type Chunk struct {
	Text             string
	HasOutput        bool // text or reasoning
	Finished         bool // only in OpenAI's form, as is the count
	CompletionTokens int
}

// ReadChunk finds nothing in a line that is not JSON, such as a comment or [DONE].
func ReadChunk(line []byte) Chunk {
	type delta struct {
		Content, Reasoning string
		ReasoningContent   string `json:"reasoning_content"`
	}
	var event struct {
		Choices []struct {
			Delta        delta
			FinishReason string `json:"finish_reason"`
		}
		Message delta
		Usage   struct {
			CompletionTokens int `json:"completion_tokens"`
		}
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("data:")), &event) != nil {
		return Chunk{}
	}
	choice := lo.FirstOrEmpty(event.Choices)
	output := cmp.Or(choice.Delta, event.Message)
	return Chunk{output.Content, output != delta{}, choice.FinishReason != "", event.Usage.CompletionTokens}
}
