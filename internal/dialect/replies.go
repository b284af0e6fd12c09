package dialect

import (
	"asiai-proxy/internal/jsonscan"
)

// llamaTimings is llama.cpp's account, which it attaches to several dialects.
func llamaTimings() fields {
	return fields{
		"timings.prompt_n":     figure(Uncached),
		"timings.cache_n":      figure(Cached),
		"timings.predicted_n":  figure(Completion),
		"timings.prompt_ms":    figure(PrefillTime),
		"timings.predicted_ms": figure(DecodeTime),

		"timings.draft_n":          figure(Drafted),
		"timings.draft_n_accepted": figure(DraftsAccepted),
	}
}

// openAIReply covers chat and completions, streamed or not, and LM Studio's /api/v0 forms of them.
func openAIReply() []fields {
	message := fields{
		"content":                         answer,
		"content[].text":                  answer,
		"refusal":                         answer,
		"reasoning":                       reasoning,
		"reasoning_content":               reasoning,
		"tool_calls[].function.name":      toolCall,
		"tool_calls[].function.arguments": toolCall,
		"function_call.name":              toolCall,
		"function_call.arguments":         toolCall,
	}
	return []fields{message.Under("choices[].delta"), message.Under("choices[].message"), llamaTimings(), {
		"model":                   model,
		"choices[].index":         choiceIndex,
		"choices[].text":          answer,
		"choices[].finish_reason": finishedBecause,
		"id":                      id,
		"system_fingerprint":      fingerprint,

		"usage.prompt_tokens":                              figure(Prompt),
		"usage.completion_tokens":                          figure(Completion),
		"usage.prompt_tokens_details.cached_tokens":        figure(Cached),
		"usage.completion_tokens_details.reasoning_tokens": figure(Reasoning),

		// oMLX
		"usage.cached_tokens":        figure(Cached),
		"usage.time_to_first_token":  scaled(FirstEventTime, seconds),
		"usage.model_load_duration":  scaled(LoadTime, seconds),
		"usage.prompt_eval_duration": scaled(PrefillTime, seconds),
		"usage.generation_duration":  scaled(DecodeTime, seconds),
		// LM Studio
		"stats.time_to_first_token":         scaled(PrefillTime, seconds),
		"stats.tokens_per_second":           figure(DecodeRate),
		"stats.total_draft_tokens_count":    figure(Drafted),
		"stats.accepted_draft_tokens_count": figure(DraftsAccepted),
		"usage.total_draft_tokens_count":    figure(Drafted),
		"usage.accepted_draft_tokens_count": figure(DraftsAccepted),
	}}
}

func responsesReply() []fields {
	response := fields{
		"model":                     model,
		"status":                    responseStatus,
		"incomplete_details.reason": finishReason,

		"usage.input_tokens":                           figure(Prompt),
		"usage.output_tokens":                          figure(Completion),
		"usage.input_tokens_details.cached_tokens":     figure(Cached),
		"usage.output_tokens_details.reasoning_tokens": figure(Reasoning),
	}
	return []fields{response, response.Under("response"), failures().Under("response"), llamaTimings(), {
		"output[].content[].text": answer,
		"output[].arguments":      toolCall,
		"delta":                   pending,
		"item.name":               pending,
		"type": typed(map[string]kind{
			"response.output_text.delta":             isText,
			"response.refusal.delta":                 isText,
			"response.reasoning_text.delta":          isReasoning,
			"response.reasoning_summary_text.delta":  isReasoning,
			"response.output_item.added":             isToolCall, // only a call's item has a name
			"response.function_call_arguments.delta": isToolCall,
			"response.custom_tool_call_input.delta":  isToolCall,
			"response.completed":                     isEnd,
			"response.incomplete":                    isEnd,
			"response.failed":                        isFailure,
			"error":                                  isFailure,
		}),
		"": applyKind,
	}}
}

func responseStatus(e *Event, v *jsonscan.Value) {
	switch string(v.Raw) {
	case "completed", "incomplete":
		e.Finished = true
		if e.FinishReason == "" {
			finishReason(e, v)
		}
	case "failed":
		e.Failure.Failed = true
	}
}

func messagesReply() []fields {
	input := fields{
		"model":                             model,
		"usage.input_tokens":                figure(Uncached),
		"usage.cache_read_input_tokens":     figure(Cached),
		"usage.cache_creation_input_tokens": figure(CacheWritten),
	}
	block := fields{"text": answer, "thinking": reasoning, "name": toolCall, "partial_json": toolCall}
	return []fields{input, input.Under("message"), block.Under("delta"), block.Under("content_block"), block.Under("content[]"), {
		"usage.output_tokens": figure(Completion),
		"content[].input":     toolCall,
		"stop_reason":         finishedBecause,
		"delta.stop_reason":   finishReason,
		"type":                typed(map[string]kind{"message_stop": isEnd, "error": isFailure}),
		"":                    applyKind,
	}}
}

func ollamaReply() []fields {
	return []fields{{
		"model":                              model,
		"response":                           answer,
		"thinking":                           reasoning,
		"message.content":                    answer,
		"message.thinking":                   reasoning,
		"message.tool_calls[].function.name": toolCall,
		"message.tool_calls[].function.arguments": toolCall,
		"done":                     finishedIf,
		"done_reason":              finishReason,
		"prompt_eval_count":        figure(Prompt),
		"prompt_eval_cached_count": figure(Cached),
		"eval_count":               figure(Completion),
		"load_duration":            scaled(LoadTime, nanoseconds),
		"prompt_eval_duration":     scaled(PrefillTime, nanoseconds),
		"eval_duration":            scaled(DecodeTime, nanoseconds),
	}}
}

// llamaReply leaves out tokens_cached, which counts the output too.
func llamaReply() []fields {
	reply := fields{
		"model":            model,
		"content":          answer,
		"stop":             finishedIf,
		"stop_type":        finishReason,
		"tokens_evaluated": figure(Prompt),
		"tokens_predicted": figure(Completion),
	}
	// Several prompts are answered by an array, whose counts belong to no one generation.
	return []fields{reply, llamaTimings(), {"[].stop": finishedIf}}
}

func lmStudioReply() []fields {
	result := fields{
		"model_instance_id":                 model,
		"stats":                             finished,
		"stats.input_tokens":                figure(Prompt),
		"stats.total_output_tokens":         figure(Completion),
		"stats.reasoning_output_tokens":     figure(Reasoning),
		"stats.model_load_time_seconds":     scaled(LoadTime, seconds),
		"stats.time_to_first_token_seconds": scaled(PrefillTime, seconds),
		"stats.tokens_per_second":           figure(DecodeRate),
	}
	return []fields{result, result.Under("result"), {
		"output[].content": answer,
		"content":          pending,
		"tool":             pending,
		"type": typed(map[string]kind{
			"message.delta":   isText,
			"reasoning.delta": isReasoning,
			"tool_call.start": isToolRun,
			"chat.end":        isEnd,
			"error":           isFailure,
		}),
		"": applyKind,
	}}
}

// embeddingsReply covers the OpenAI, Ollama and llama.cpp forms.
func embeddingsReply() []fields {
	return []fields{{
		"model":               model,
		"data":                finished,
		"embedding":           finished,
		"embeddings":          finished,
		"[].embedding":        finished,
		"usage.prompt_tokens": figure(Prompt),
		"prompt_eval_count":   figure(Prompt),
		"load_duration":       scaled(LoadTime, nanoseconds),
	}}
}
