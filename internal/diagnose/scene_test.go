package diagnose

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/conversation"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// prose returns n words, the same for the same topic.
func prose(topic string, n int) string {
	var seed [32]byte
	copy(seed[:], topic)
	random := rand.New(rand.NewChaCha8(seed))
	words := make([]string, n)
	for i := range words {
		words[i] = string([]byte{'a' + byte(random.IntN(26)), "aeiou"[random.IntN(5)], 'a' + byte(random.IntN(26))})
	}
	return strings.Join(words, " ")
}

// A talk is a conversation. Its turns alternate, from the user's on.
type talk struct {
	tools, system string
	turns         []string
}

func newTalk(topic string) talk {
	return talk{prose("tools", 300), "It is 12:00:00. " + prose("system", 2000), []string{prose(topic, 400)}}
}

// next adds a reply and what answers that.
func (c talk) next() talk {
	topic := fmt.Sprint(len(c.turns), c.turns[len(c.turns)-1])
	c.turns = append(slices.Clone(c.turns), prose("a"+topic, 40), prose("u"+topic, 60))
	return c
}

func (c talk) at(clock string) talk {
	c.system = strings.Replace(c.system, "12:00:00", clock, 1)
	return c
}

func (c talk) tokens() []string {
	return strings.Fields(c.tools + " " + c.system + " " + strings.Join(c.turns, " "))
}

type object = map[string]any

func encode(value any) []byte {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return body
}

func (c talk) toolList() []object {
	if c.tools == "" {
		return nil
	}
	return []object{{"name": "read", "description": c.tools}}
}

func roleOf(turn int) string { return [...]string{"user", "assistant"}[turn%2] }

func chatBody(c talk) []byte {
	messages := []object{{"role": "system", "content": c.system}}
	for i, turn := range c.turns {
		messages = append(messages, object{"role": roleOf(i), "content": turn})
	}
	return encode(object{"messages": messages, "tools": c.toolList()})
}

// messagesBody marks the last two of the user's turns, as Anthropic's clients do, and sends the others as plain strings.
func messagesBody(c talk) []byte {
	marked := func(text string) []object {
		return []object{{"type": "text", "text": text, "cache_control": object{"type": "ephemeral"}}}
	}
	var messages []object
	for i, turn := range c.turns {
		messages = append(messages, object{"role": roleOf(i), "content": turn})
		if i%2 == 0 && i >= len(c.turns)-3 {
			messages[i]["content"] = marked(turn)
		}
	}
	return encode(object{"messages": messages, "system": marked(c.system), "tools": c.toolList()})
}

func responsesBody(c talk) []byte {
	input := []object{{"type": "message", "role": "user", "content": []object{{"type": "input_text", "text": c.turns[0]}}}}
	for i := 1; i < len(c.turns); i += 2 {
		input = append(input, object{"type": "function_call", "arguments": c.turns[i]}, object{"type": "function_call_output", "output": c.turns[i+1]})
	}
	return encode(object{"input": input, "instructions": c.system, "tools": c.toolList()})
}

var bodies = map[string]func(talk) []byte{"chat": chatBody, "messages": messagesBody, "responses": responsesBody}

// A witness is what an engine's API tells.
type witness struct {
	kind           engine.Kind
	cached, timing bool
}

var (
	llamaChat     = witness{engine.LlamaCpp, true, true}
	llamaMessages = witness{engine.LlamaCpp, true, false}
	ollamaNative  = witness{engine.Ollama, false, true}
	ollamaV1      = witness{engine.Ollama, false, false}
	witnesses     = map[string]witness{"counts and times": llamaChat, "counts": llamaMessages, "times": ollamaNative, "neither": ollamaV1}
)

// A scene is a Diagnoser in front of an engine on paper: a word is a token and takes a millisecond to read.
type scene struct {
	*Diagnoser
	witness
	t         *testing.T
	body      func(talk) []byte
	now       time.Time
	state     *engine.State
	slots     int
	cache     [][]string
	tokPerSec float64
}

var outliner = conversation.NewOutliner()

func newScene(t *testing.T, w witness) *scene {
	s := &scene{Diagnoser: new(Diagnoser), witness: w, t: t, body: chatBody, now: time.Unix(1e9, 0), slots: 1, tokPerSec: 50}
	s.probe(engine.Model{ID: "m", Loaded: new(true), ContextLength: 32768})
	return s
}

func (s *scene) probe(models ...engine.Model) {
	s.now = s.now.Add(time.Second)
	s.state = &engine.State{Kind: s.kind, Models: models, Probed: s.now}
	s.now = s.now.Add(time.Second)
}

func (s *scene) cached(tokens []string) (n int) {
	for _, earlier := range s.cache {
		same := 0
		for same < min(len(earlier), len(tokens)-1) && earlier[same] == tokens[same] {
			same++
		}
		n = max(n, same)
	}
	s.cache = append(s.cache, tokens)
	s.cache = s.cache[max(len(s.cache)-s.slots, 0):]
	return n
}

type tweak = func(*record.Record)

// record describes a reply of 101 tokens, sent now.
func (s *scene) record(c talk, tweaks ...tweak) *record.Record {
	tokens := c.tokens()
	cached := s.cached(tokens)
	prefill, decode := float64(len(tokens)-cached), 1e5/s.tokPerSec
	rec := &record.Record{}
	rec.What = record.What{Time: s.now, Kind: record.Live, Engine: "e", Model: "m", Client: "agent", MetricsVersion: record.MetricsVersion}
	rec.Outcome, rec.Concurrency, rec.DecodeTokPerSec = record.OK, 1, new(s.tokPerSec)
	rec.Tokens = record.Tokens{PromptTokens: new(len(tokens)), CompletionTokens: new(101), TokensSource: record.FromEngine}
	rec.TTFTClientMs, rec.DurationMs, rec.ITLP50Ms = new(prefill+10), prefill+10+decode, new(decode/100)
	if s.witness.cached {
		rec.CachedTokens = &cached
	}
	if s.timing {
		rec.PrefillMs, rec.DecodeMs = &prefill, &decode
		if s.kind == engine.Ollama {
			rec.LoadMs = new(5.0)
		}
	}
	for _, change := range tweaks {
		change(rec)
	}
	return rec
}

func (s *scene) begin(rec *record.Record, c talk) *Case {
	body := s.body(c)
	rec.Request.MessagesEnd = dialect.ReadRequest(nil, body).MessagesEnd
	return new(s.Begin(rec, s.state, outliner.Outline(body, rec.Request.MessagesEnd, s.state.Traits().CutsPrompts)))
}

func (s *scene) finish(c *Case, rec *record.Record) outcome {
	s.End(c, rec)
	s.Explain(c, rec, s.state)
	s.now = rec.Ended().Add(100 * time.Millisecond)
	lost := 0.0
	for _, f := range rec.Findings {
		lost += record.Or(f.LostMs, 0)
	}
	if lost > rec.DurationMs {
		s.t.Errorf("%v ms are blamed in a request of %v ms: %s", lost, rec.DurationMs, encode(rec.Findings))
	}
	return outcome{s.t, rec}
}

func (s *scene) send(c talk, tweaks ...tweak) outcome {
	rec := s.record(c, tweaks...)
	return s.finish(s.begin(rec, c), rec)
}

// warm shows the Diagnoser the engine's speeds.
func (s *scene) warm() *scene {
	for i := range 2 {
		s.send(talk{system: prose(fmt.Sprint("warm", i), 300), turns: []string{fmt.Sprint("hello", i)}}).has()
	}
	return s
}

func delayed(ms float64) tweak {
	return func(rec *record.Record) { *rec.TTFTClientMs, rec.DurationMs = *rec.TTFTClientMs+ms, rec.DurationMs+ms }
}

func from(client string) tweak { return func(rec *record.Record) { rec.Client = client } }

type outcome struct {
	t   *testing.T
	rec *record.Record
}

// has checks that the findings are exactly these.
func (o outcome) has(codes ...string) outcome {
	o.t.Helper()
	if !slices.EqualFunc(o.rec.Findings, codes, func(f record.Finding, code string) bool { return f.Code == code }) {
		o.t.Fatalf("want %v, got %s", codes, encode(o.rec.Findings))
	}
	for _, f := range o.rec.Findings {
		o.t.Log(f.Message)
	}
	return o
}

// saying checks the first finding's message.
func (o outcome) saying(words string) outcome {
	o.t.Helper()
	if message := o.rec.Findings[0].Message; !strings.Contains(message, words) {
		o.t.Errorf("%q does not say %q", message, words)
	}
	return o
}

// costing checks each finding's cost to a tenth; 0 stands for none.
func (o outcome) costing(ms ...float64) outcome {
	o.t.Helper()
	for i, want := range ms {
		if got := record.Or(o.rec.Findings[i].LostMs, 0); got < 0.9*want || got > 1.1*want {
			o.t.Errorf("cost %v ms, want %v: %s", got, want, o.rec.Findings[i].Message)
		}
	}
	return o
}
