package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

const (
	question  = "What is the capital of France?"
	maxTokens = 6
	clientKey = "sk-kept-secret"
)

// A reply is what a client got: the output, and the token counts if it was told them.
type reply struct {
	Output             string
	Prompt, Completion int64
}

// A call puts the question to the server at base, at temperature 0.
type call func(ctx context.Context, base, model string) (reply, error)

// Each call has a connection of its own, so that none meets an engine's idle timeout.
func openAIClient(base string) *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(base+"/v1/"), option.WithAPIKey(clientKey),
		option.WithMaxRetries(0), option.WithRequestTimeout(rig.Patience), option.WithHeader("Connection", "close")))
}

func anthropicClient(base string) *anthropic.Client {
	return new(anthropic.NewClient(anthropicoption.WithBaseURL(base+"/"), anthropicoption.WithAPIKey(clientKey),
		anthropicoption.WithMaxRetries(0), anthropicoption.WithRequestTimeout(rig.Patience), anthropicoption.WithHeader("Connection", "close")))
}

func chatParams(model string, tokens int64) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: model, MaxTokens: openai.Int(tokens), Temperature: openai.Float(0),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(question)},
	}
}

func chat(ctx context.Context, base, model string) (reply, error) {
	r, err := openAIClient(base).Chat.Completions.New(ctx, chatParams(model, maxTokens))
	if err != nil {
		return reply{}, err
	}
	return reply{r.Choices[0].Message.Content, r.Usage.PromptTokens, r.Usage.CompletionTokens}, nil
}

func chatStream(askForUsage bool) call {
	return func(ctx context.Context, base, model string) (got reply, err error) {
		params := chatParams(model, maxTokens)
		if askForUsage {
			params.StreamOptions.IncludeUsage = openai.Bool(true)
		}
		stream := openAIClient(base).Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			chunk := stream.Current()
			for _, choice := range chunk.Choices {
				got.Output += choice.Delta.Content
			}
			got.Prompt, got.Completion = chunk.Usage.PromptTokens, chunk.Usage.CompletionTokens
		}
		return got, stream.Err()
	}
}

func completionParams(model string) openai.CompletionNewParams {
	return openai.CompletionNewParams{
		Model: openai.CompletionNewParamsModel(model), MaxTokens: openai.Int(maxTokens), Temperature: openai.Float(0),
		Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String(question + " It is")},
	}
}

func completion(ctx context.Context, base, model string) (reply, error) {
	r, err := openAIClient(base).Completions.New(ctx, completionParams(model))
	if err != nil {
		return reply{}, err
	}
	return reply{r.Choices[0].Text, r.Usage.PromptTokens, r.Usage.CompletionTokens}, nil
}

func completionStream(ctx context.Context, base, model string) (got reply, err error) {
	stream := openAIClient(base).Completions.NewStreaming(ctx, completionParams(model))
	defer stream.Close()
	for stream.Next() {
		chunk := stream.Current()
		for _, choice := range chunk.Choices {
			got.Output += choice.Text
		}
		got.Prompt, got.Completion = chunk.Usage.PromptTokens, chunk.Usage.CompletionTokens
	}
	return got, stream.Err()
}

func responseParams(model string) responses.ResponseNewParams {
	return responses.ResponseNewParams{
		Model: model, MaxOutputTokens: openai.Int(maxTokens), Temperature: openai.Float(0),
		Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(question)},
	}
}

func response(ctx context.Context, base, model string) (reply, error) {
	r, err := openAIClient(base).Responses.New(ctx, responseParams(model))
	if err != nil {
		return reply{}, err
	}
	return reply{r.OutputText(), r.Usage.InputTokens, r.Usage.OutputTokens}, nil
}

func responseStream(ctx context.Context, base, model string) (got reply, err error) {
	stream := openAIClient(base).Responses.NewStreaming(ctx, responseParams(model))
	defer stream.Close()
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			got.Output += event.Delta
		case "response.completed":
			got.Prompt, got.Completion = event.Response.Usage.InputTokens, event.Response.Usage.OutputTokens
		}
	}
	return got, stream.Err()
}

func messageParams(model string) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: model, MaxTokens: maxTokens, Temperature: anthropic.Float(0),
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
	}
}

func messageReply(m *anthropic.Message) reply {
	got := reply{Prompt: m.Usage.InputTokens + m.Usage.CacheReadInputTokens, Completion: m.Usage.OutputTokens}
	for _, block := range m.Content {
		got.Output += block.Text
	}
	return got
}

func message(ctx context.Context, base, model string) (reply, error) {
	m, err := anthropicClient(base).Messages.New(ctx, messageParams(model))
	if err != nil {
		return reply{}, err
	}
	return messageReply(m), nil
}

func messageStream(ctx context.Context, base, model string) (reply, error) {
	stream := anthropicClient(base).Messages.NewStreaming(ctx, messageParams(model))
	defer stream.Close()
	var m anthropic.Message
	var err error
	for err == nil && stream.Next() {
		err = m.Accumulate(stream.Current())
	}
	return messageReply(&m), errors.Join(err, stream.Err())
}

func embedding(ctx context.Context, base, model string) (reply, error) {
	r, err := openAIClient(base).Embeddings.New(ctx, openai.EmbeddingNewParams{
		Model: model, Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String(question)},
	})
	if err != nil {
		return reply{}, err
	}
	return reply{Output: fmt.Sprint(r.Data[0].Embedding), Prompt: r.Usage.PromptTokens}, nil
}

// A native is an engine's own API, with the places of the output and the counts in its events.
type native struct{ path, request, output, prompt, completion string }

var (
	ollamaOptions  = fmt.Sprintf(`"options":{"temperature":0,"num_predict":%d}`, maxTokens)
	ollamaGenerate = native{"/api/generate", `"prompt":%q,` + ollamaOptions, "response", "prompt_eval_count", "eval_count"}
	ollamaChat     = native{
		"/api/chat", `"messages":[{"role":"user","content":%q}],` + ollamaOptions,
		"message.content", "prompt_eval_count", "eval_count",
	}
	ollamaEmbed     = native{"/api/embed", `"input":%q`, "embeddings", "prompt_eval_count", "eval_count"}
	llamaCompletion = native{
		"/completion", fmt.Sprintf(`"prompt":%%q,"temperature":0,"n_predict":%d`, maxTokens),
		"content", "tokens_evaluated", "tokens_predicted",
	}
)

func (n native) call(stream bool) call {
	return func(_ context.Context, base, model string) (got reply, err error) {
		body, err := rig.Post(base+n.path, fmt.Sprintf(`{"model":%q,"stream":%t,`+n.request+`}`, model, stream, question))
		for _, event := range events(body) {
			got.Output += event.Get(n.output).String()
			got.Prompt, got.Completion = event.Get(n.prompt).Int(), event.Get(n.completion).Int()
		}
		return got, err
	}
}

// events returns the JSON objects of a reply, be it one object, lines of them or server-sent events.
func events(body string) (objects []gjson.Result) {
	for line := range strings.Lines(body) {
		if object := gjson.Parse(strings.TrimPrefix(line, "data: ")); object.IsObject() {
			objects = append(objects, object)
		}
	}
	return objects
}

// streamChat streams a chat of that many tokens, with headers given as name, value, ..., and returns its events.
func streamChat(base, model string, tokens int, headers ...string) ([]gjson.Result, error) {
	body, err := rig.Post(base+"/v1/chat/completions", fmt.Sprintf(
		`{"model":%q,"stream":true,"max_tokens":%d,"messages":[{"role":"user","content":%q}]}`, model, tokens, question), headers...)
	return events(body), err
}
