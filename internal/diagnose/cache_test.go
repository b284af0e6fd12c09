package diagnose

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

// everywhere runs a test in each dialect, on each kind of evidence.
func everywhere(t *testing.T, test func(*scene)) {
	for dialect, body := range bodies {
		for evidence, w := range witnesses {
			t.Run(dialect+" with "+evidence, func(t *testing.T) {
				s := newScene(t, w)
				s.body = body
				test(s.warm())
			})
		}
	}
}

func TestTimestampInTheSystemPrompt(t *testing.T) {
	everywhere(t, func(s *scene) {
		c := newTalk("task")
		s.send(c).has()
		s.send(c.next().at("12:00:07")).has(PrefixChanged).saying("The system prompt changed in its first 32 bytes").costing(2400)
		s.send(c.next().next().at("1:00")).has(PrefixChanged).costing(2500)
		s.send(c.next().next().next().at("1:00")).has()
	})
}

func TestChangeIsFoundBeforeAnySpeedIsKnown(t *testing.T) {
	for _, w := range witnesses {
		s, c := newScene(t, w), newTalk("task")
		s.send(c).has()
		s.send(c.at("12:00:07")).has(PrefixChanged).costing(2400)
	}
}

func TestChangeIsLocated(t *testing.T) {
	everywhere(t, func(s *scene) {
		c := newTalk("task").next().next().next().next().next().next().next().next()
		s.send(c).has()

		c = c.next()
		c.system = c.system[:4000] + "x" + c.system[4000:]
		var low, high int
		message := s.send(c).has(PrefixChanged).rec.Findings[0].Message
		if _, err := fmt.Sscanf(message, "The system prompt changed between bytes %d and %d", &low, &high); err != nil || low > 4000 || high < 4000 || high-low > 1000 {
			s.t.Errorf("the change at byte 4000 is given as: %s", message)
		}

		c = c.next()
		c.tools = "new " + c.tools
		s.send(c).has(PrefixChanged).saying("The tool list changed")

		c = c.next()
		c.tools = ""
		s.send(c).has(PrefixChanged).saying("The tool list was added or removed")

		c = c.next()
		c.turns[4] = "[cleared]"
		number := 5
		if strings.Contains(string(s.body(c)), `"role":"system"`) {
			number++
		}
		s.send(c).has(PrefixChanged).saying(fmt.Sprintf("Message %d changed", number)).costing(900)

		c = c.next()
		c.turns = slices.Delete(c.turns, 1, 3)
		s.send(c).has(PrefixChanged).saying(fmt.Sprintf("Message %d changed", number-3))
	})
}

func TestOtherConversationsAreNoChange(t *testing.T) {
	everywhere(t, func(s *scene) {
		s.slots = 20
		c := newTalk("task")
		s.send(talk{system: prose("give it a title", 100), turns: c.turns}).has()
		s.send(c).has()
		s.send(talk{system: prose("classify it", 200), turns: c.turns}).has()
		s.send(c.next()).has()
		s.send(newTalk("another task")).has()
		s.send(newTalk("a third task").at("13:00:00")).has()
		s.send(c.next().next().at("14:00:00"), from("another client")).has()

		retried := c.next()
		retried.turns[2] = prose("asked again in other words", 900)
		s.send(retried).has()
		s.send(talk{c.tools, c.system, []string{prose("a summary of it all", 900)}}).has()
	})
}

func TestEviction(t *testing.T) {
	everywhere(t, func(s *scene) {
		c := newTalk("task").next()
		s.send(c).has()
		s.send(talk{system: prose("other", 300), turns: []string{"hello"}}, from("editor")).has()
		s.send(c.next()).has(CacheEvicted).saying("after another request from editor").costing(2800)
		s.send(c.next().next()).has()

		s.cache = nil
		if unexplained := s.send(c.next().next().next()); s.witness == ollamaV1 {
			unexplained.has()
		} else {
			unexplained.has(CacheEvicted).saying("no request came between")
		}
	})
}

func TestSlowReadOfNewTokensIsNoEviction(t *testing.T) {
	s, c := newScene(t, ollamaNative).warm(), newTalk("task")
	s.send(c).has()
	c = c.next()
	c.turns[2] = prose("a file", 700)
	s.send(c, delayed(2200), func(rec *record.Record) { *rec.PrefillMs += 2200 }).has()
}

// The engine may have the conversation from before the proxy started, and then the first turn shows no cold speed.
func TestConversationJoinedMidway(t *testing.T) {
	s, c := newScene(t, ollamaNative), newTalk("task")
	s.cached(c.tokens())
	for i := range 5 {
		c = c.next()
		c.turns[len(c.turns)-1] = prose(fmt.Sprint("a file", i), 400)
		s.send(c).has()
	}
}

func TestCheapRereadsAreNotFindings(t *testing.T) {
	s, c := newScene(t, llamaChat), newTalk("task")
	quick := func(rec *record.Record) { rec.PrefillMs = new(150.0) }
	s.send(c, quick).has()
	s.send(c.next().at("12:00:07"), quick).has()
}

func TestHeldBackReplyIsNoSlowPrefill(t *testing.T) {
	s, c := newScene(t, ollamaV1).warm(), newTalk("task")
	s.slots = 2
	s.send(c).has()
	s.send(talk{system: prose("other", 300), turns: []string{"hello"}}).has()
	held := func(rec *record.Record) {
		rec.TTFTClientMs, rec.DecodeTokPerSec, rec.ITLP50Ms, rec.Caveats = new(rec.DurationMs), nil, nil, []record.Caveat{record.Burst}
	}
	s.send(c.next(), held).has()
	s.send(c.next().next().at("12:00:07"), held).has(PrefixChanged)

	// An agent whose every reply is a held-back call never shows a decode rate.
	s = newScene(t, ollamaV1)
	call := func(rec *record.Record) {
		rec.CompletionTokens, rec.DurationMs = new(20), *rec.TTFTClientMs+400
		held(rec)
	}
	s.send(c, call).has()
	s.send(c.next(), call).has()
	s.send(c.next().next().at("12:00:07"), call).has(PrefixChanged).costing(2500)
}

func TestVeryLongConversation(t *testing.T) {
	s, c := newScene(t, llamaChat), newTalk("task")
	for len(c.turns) < 512 { // twice as many as an outline tells apart
		c = c.next()
	}
	s.send(c).has()
	s.send(c.next()).has()
	s.cache = nil
	s.send(c.next().next()).has(CacheEvicted)
	c = c.next().next().next()
	c.tools = "new " + c.tools
	s.send(c).has(PrefixChanged).saying("The tool list changed")
}

func TestHealthyTrafficHasNoFindings(t *testing.T) {
	everywhere(t, func(s *scene) {
		random := rand.New(rand.NewPCG(1, 2))
		s.slots = 100
		talks := make([]talk, 4)
		for i := range 100 {
			at := random.IntN(len(talks))
			if talks[at].turns == nil || random.IntN(10) == 0 {
				talks[at] = newTalk(fmt.Sprint("task", i))
			} else {
				talks[at] = talks[at].next()
			}
			s.tokPerSec = 50 * (0.85 + 0.3*random.Float64())
			s.send(talks[at], from(fmt.Sprint("client", at%2)), delayed(100*random.Float64())).has()
		}
	})
}

func TestTruncation(t *testing.T) {
	read := func(tokens int) tweak { return func(rec *record.Record) { rec.PromptTokens = &tokens } }
	small := func(w witness) *scene {
		s := newScene(t, w)
		s.probe(engine.Model{ID: "m", Loaded: new(true), ContextLength: 2048})
		return s.warm()
	}
	long := talk{turns: []string{prose("long", 2100)}}
	small(ollamaV1).send(long, read(2048)).has(ContextTruncated).saying("2048 tokens").costing(0)
	small(ollamaV1).send(long, read(1026)).has(ContextTruncated).saying("half")
	small(ollamaV1).send(long.next(), read(100)).has(ContextTruncated).saying("it read 100 for some")
	small(ollamaV1).send(talk{turns: []string{prose("fits", 2040)}}).has()
	small(ollamaV1).send(talk{turns: []string{prose("happens to be half", 1026)}}).has()
	small(llamaChat).send(long, read(2048)).has()

	image := talk{turns: []string{strings.Repeat("iVBORw0KGgo", 20000)}}
	small(ollamaV1).send(image, read(800)).has()
	thought := talk{turns: []string{"why", prose("reasoning that the template leaves out", 5000), "go on"}}
	small(ollamaV1).send(thought, read(30)).has()

	s, c := small(ollamaNative), talk{system: prose("system", 1600), turns: []string{prose("task", 400)}}
	s.send(c).has()
	s.cache = nil
	s.send(c.next(), read(1700)).has(ContextTruncated).saying("it read 1700 after 2000")
	s.cache = nil
	s.send(c.next().next(), read(1800)).has(ContextTruncated).saying("already").costing(2070)
}
