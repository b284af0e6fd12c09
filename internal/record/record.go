// Package record defines what is known about one request. The relay produces a Record and
// everything else reads it. The package imports nothing else of this project.
//
// An unknown figure is a nil pointer or an empty string, and is left out of the JSON.
package record

import "time"

// MetricsVersion changes whenever a formula does; figures of different versions do not compare.
const MetricsVersion = 1

// A Record describes one request to an engine. It never holds a prompt, a reply or a key.
type Record struct {
	What
	End
	Tokens
	Timing
	Rates
	Machine
	Findings []Finding `json:"findings,omitempty"`

	// Trace and Request serve the sinks of this process and are not stored.
	Trace   Trace   `json:"-"`
	Request Request `json:"-"`
}

// Kind tells live traffic from a benchmark's.
type Kind string

// The kinds of request.
const (
	Live  Kind = "live"
	Bench Kind = "bench"
)

// What says who asked which engine for what.
type What struct {
	ID                string    `json:"id"`
	Time              time.Time `json:"time"` // when the request was sent to the engine
	TraceID           string    `json:"trace_id,omitempty"`
	Kind              Kind      `json:"kind"`
	Simulated         bool      `json:"simulated,omitempty"` // answered by the reference engine
	Client            string    `json:"client,omitempty"`
	API               string    `json:"api"`
	Stream            bool      `json:"stream"`
	Engine            string    `json:"engine,omitempty"`      // its name in this proxy
	EngineKind        string    `json:"engine_kind,omitempty"` // the product: ollama, llama.cpp, ...
	EngineVersion     string    `json:"engine_version,omitempty"`
	Runner            string    `json:"runner,omitempty"`
	Model             string    `json:"model,omitempty"`
	ModelFormat       string    `json:"model_format,omitempty"`
	ModelQuantization string    `json:"model_quantization,omitempty"`
	HWChip            string    `json:"hw_chip,omitempty"`
	OSVersion         string    `json:"os_version,omitempty"`
	MetricsVersion    int       `json:"metrics_version"`
}

// Outcome is how a request ended.
type Outcome string

// The outcomes. Only OK means that the dialect's own ending arrived.
const (
	OK          Outcome = "ok"
	EngineError Outcome = "engine_error"
	Truncated   Outcome = "truncated"
	Cancelled   Outcome = "cancelled"
	Unreachable Outcome = "unreachable"
)

// A Caveat says why a record lacks figures that it would otherwise have, or how to read them.
type Caveat string

// The caveats.
const (
	Burst          Caveat = "burst"           // the engine held its output back and sent it at once
	Batched        Caveat = "batched"         // several tokens came first, so TTFT includes making them
	SlowClient     Caveat = "slow_client"     // the relay had to wait for the client to read
	ClockJump      Caveat = "clock_jump"      // the machine slept, or its clock was set, meanwhile
	SeveralChoices Caveat = "several_choices" // the counts cover generations that ran side by side
	Unreadable     Caveat = "unreadable"      // the reply was compressed, or the meter failed on it
)

// End says how the request ended.
type End struct {
	Status       int      `json:"status,omitempty"`
	FinishReason string   `json:"finish_reason,omitempty"`
	Error        string   `json:"error,omitempty"`
	Outcome      Outcome  `json:"outcome"`
	Caveats      []Caveat `json:"caveats,omitempty"`
}

// Source says where a figure came from.
type Source string

// The sources. Counts come from the Engine or are an Estimate; times are taken by the
// Server, which is the engine, or by the Client, which is this proxy.
const (
	FromEngine   Source = "engine"
	FromEstimate Source = "estimate"
	FromServer   Source = "server"
	FromClient   Source = "client"
)

// CharsPerToken is the methodology's last resort, where an engine counts nothing.
const CharsPerToken = 4

// Tokens holds the counts. Cached tokens are part of the prompt, reasoning tokens of the completion.
type Tokens struct {
	PromptTokens     *int   `json:"prompt_tokens,omitempty"`
	CachedTokens     *int   `json:"cached_tokens,omitempty"`
	CompletionTokens *int   `json:"completion_tokens,omitempty"`
	ReasoningTokens  *int   `json:"reasoning_tokens,omitempty"`
	TokensSource     Source `json:"tokens_source,omitempty"`

	// In speculative decoding: the tokens that the drafter proposed, and those of them that the model kept.
	DraftTokens         *int `json:"draft_tokens,omitempty"`
	AcceptedDraftTokens *int `json:"accepted_draft_tokens,omitempty"`
}

// DraftAcceptance returns the share of drafted tokens that were kept, if any were drafted.
func (t Tokens) DraftAcceptance() *float64 {
	if Or(t.DraftTokens, 0) == 0 || t.AcceptedDraftTokens == nil {
		return nil
	}
	return new(float64(*t.AcceptedDraftTokens) / float64(*t.DraftTokens))
}

// Timing holds durations in milliseconds. The proxy's own count from Record.Time.
type Timing struct {
	TTFTMs        *float64 `json:"ttft_ms,omitempty"`
	TTFTSource    Source   `json:"ttft_source,omitempty"`
	TTFTClientMs  *float64 `json:"ttft_client_ms,omitempty"`
	FirstByteMs   *float64 `json:"first_byte_ms,omitempty"`   // to the first byte of the body, token or not
	FirstAnswerMs *float64 `json:"first_answer_ms,omitempty"` // to the first output that is not reasoning
	DurationMs    float64  `json:"duration_ms"`
	ITLP50Ms      *float64 `json:"itl_p50_ms,omitempty"`
	ITLP99Ms      *float64 `json:"itl_p99_ms,omitempty"`
	ITLMaxMs      *float64 `json:"itl_max_ms,omitempty"`

	// The engine's own account of its phases.
	LoadMs    *float64 `json:"load_ms,omitempty"`
	PrefillMs *float64 `json:"prefill_ms,omitempty"`
	DecodeMs  *float64 `json:"decode_ms,omitempty"`
}

// Rates holds speeds in tokens a second.
type Rates struct {
	TokPerSec        *float64 `json:"tok_per_sec,omitempty"`
	DecodeTokPerSec  *float64 `json:"decode_tok_per_sec,omitempty"`
	DecodeSource     Source   `json:"decode_source,omitempty"`
	PrefillTokPerSec *float64 `json:"prefill_tok_per_sec,omitempty"`
	PrefillSource    Source   `json:"prefill_source,omitempty"`
	// Concurrency is the most requests that the engine held at once during this one, itself included.
	Concurrency int `json:"concurrency,omitempty"`
}

// A Finding names one reason why a request was slow.
type Finding struct {
	Code    string   `json:"code"`
	Message string   `json:"message"`
	LostMs  *float64 `json:"lost_ms,omitempty"`
}

// Ended returns the instant at which the reply ended.
func (r *Record) Ended() time.Time { return r.At(r.DurationMs) }

// At returns the instant that lies ms after the request was sent.
func (r *Record) At(ms float64) time.Time { return r.Time.Add(Duration(ms)) }

// Millis expresses d in milliseconds, to the microsecond.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1e3 }

// Duration is the inverse of Millis.
func Duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// Or returns the figure, or fallback when it is unknown.
func Or[T any](figure *T, fallback T) T {
	if figure == nil {
		return fallback
	}
	return *figure
}

// PerSecond returns tokens over a time in milliseconds, or nil when either is not positive.
func PerSecond(tokens int, ms float64) *float64 {
	if tokens <= 0 || ms < 1e-3 {
		return nil
	}
	return new(float64(tokens) / ms * 1e3)
}
