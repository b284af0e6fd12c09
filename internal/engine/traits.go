package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dialect"
)

// Traits say what a kind of engine can do, and how it behaves. The zero value is a server of which nothing is known.
type Traits struct {
	Simulated  bool
	Variables  []string // the prefixes of the environment variables that configure it
	HasRunners bool     // its child processes are Ollama's runners, which show the backend

	// Its replies.
	CountsOnlyIfAsked  bool   // OpenAI-style streams carry counts only with stream_options.include_usage
	MovesFieldsToUsage bool   // and the event with those then takes fields from the one before
	CountsCachedTokens bool   // it says how much of each prompt came from its cache
	CountsAtStart      bool   // its count of the prompt at the start of a stream is no guess
	FillerZeros        bool   // in Responses it may write 0 for cached and reasoning tokens without counting them
	LoadingAsReasoning bool   // its progress messages arrive as reasoning
	ClosesAfterStream  bool   // although it says that it keeps the connection
	TimedPath          string // a chat path that gives its own timings, where the usual one does not

	// Its work.
	OneAtATime       bool // for each model, unless told otherwise
	CutsPrompts      bool // it answers one that does not fit, where others refuse
	ContextByRequest bool // each request sets the context length, and a new one loads the model again
	LosesSettings    bool // no call can load a model with all that the user had set

	// What its user can change, where that has a name of its own.
	ContextSetting, ContextAdvice, ParallelAdvice, KeepAdvice string

	title          string           // as its makers spell it, where that is not its kind
	owner          string           // the owned_by in its list of models, if that identifies it
	own, lacks     []dialect.Family // the products' own paths that it serves, and the common ones that it does not
	answersAnyPath bool             // with 200
	strictNames    bool             // it refuses a request unless that names a model that it takes
	ignoresNames   bool             // it answers with what it holds, whatever is asked for
	renames        bool             // its replies have another server's name for the model
	hidesModels    bool             // some are unlisted, and it refuses other names without harm
	swaps          bool             // it loads and unloads as asked, and lists what it holds
	startsUnlisted bool             // a model that is still starting holds memory, and is not yet listed as loaded
	loadsUnseen    bool             // it loads on first use, and does not say so

	// These are nil where there is nothing to do.
	takes     func(s *State, name string) bool // names beyond its list
	sendsAway func(name string) bool           // unlisted names that run on another machine
	version   func(fingerprint string) string
	describe  func(*probe, *State)
	load      func(ctx context.Context, e *Engine, m *Model, contextLength int) (began time.Time, err error)
	unload    func(context.Context, *Engine, *Model) error
	reload    func(context.Context, *Engine, *Model) error // as it was in an earlier state
}

// The table is made on first use, since its functions refer to it.
var table struct {
	sync.Once
	known   map[Kind]*Traits
	unknown Traits
}

func knownKinds() map[Kind]*Traits {
	table.Do(func() { table.known = kinds() })
	return table.known
}

// Traits returns the kind's row of the table.
func (k Kind) Traits() *Traits { return cmp.Or(knownKinds()[k], &table.unknown) }

// IsKnown reports whether the engine has been identified as a particular product.
func (k Kind) IsKnown() bool { return knownKinds()[k] != nil }

// Title returns the product's name for a sentence.
func (k Kind) Title() string { return cmp.Or(k.Traits().title, string(k)) }

// Speaks reports whether the engine serves a family of paths.
func (k Kind) Speaks(family dialect.Family) bool {
	if family.HasOwner() {
		return slices.Contains(k.Traits().own, family)
	}
	return !slices.Contains(k.Traits().lacks, family)
}

// Chat returns a greedy, streamed chat in the API that tells the most of the engine. Not every API takes a context length.
func (k Kind) Chat(model string, maxTokens, contextLength int, messages ...dialect.Message) dialect.Call {
	if k.Speaks(dialect.Ollama) {
		return dialect.OllamaChat(model, maxTokens, contextLength, messages...)
	}
	return dialect.OpenAIChat(model, maxTokens, messages...)
}

// VersionFrom returns the engine's version if a reply's system_fingerprint gives it.
func (k Kind) VersionFrom(fingerprint string) string {
	if version := k.Traits().version; version != nil {
		return version(fingerprint)
	}
	return ""
}

// Kinds returns the known kinds, in no order.
func Kinds() []Kind { return lo.Keys(knownKinds()) }

// KindWith returns a kind whose traits match, or "".
func KindWith(matches func(*Traits) bool) Kind {
	kind, _ := lo.FindKeyBy(knownKinds(), func(_ Kind, t *Traits) bool { return matches(t) })
	return kind
}
