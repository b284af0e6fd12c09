package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/text"
)

const limitKey = "max_tokens"

var (
	conversationKeys = []string{"conversations", "conversation"}
	textKeys         = []string{"text_input", "text"}
	lengthKeys       = []string{"output_length", "output_len", "output_tokens"}
	// ownKeys are what traces and data sets note about a request. They are not for the engine.
	ownKeys = slices.Concat(lengthKeys, []string{"id", "name", "timestamp", "delay", "session_id", "input_length", "hash_ids"})
	// caselessKeys are read in any letter case. All others reach the engine as they were written.
	caselessKeys = slices.Concat(conversationKeys, textKeys, ownKeys, []string{dialect.MessagesKey, dialect.TextKey, limitKey})

	likeALimit = regexp.MustCompile(`(?i)^\s*(m[ax]{1,2}[ _-]*(new|output|completion)?[ _-]*(t[oken]{2,6}s?|len[gth]*)|out?put[ _-]*len[gth]*)\s*$`)

	errOnlyLengths = errors.New(`the trace has lengths ("input_length", "hash_ids") but no text to send; give each request "text_input" or "messages"`)
)

// An item is what an entry holds: one request, or else a conversation.
type item struct {
	Request
	talk conversation
	name json.RawMessage
}

func (it item) requests() iter.Seq[Request] {
	if it.Body == nil {
		return it.talk.requests()
	}
	return slices.Values([]Request{it.Request})
}

// parseItem reads a line of a recording or a batch file, a request's body, a line of a trace, a conversation or a text.
func parseItem(raw json.RawMessage) (it item, err error) {
	var body dialect.Body
	if raw[0] == '"' {
		body = dialect.Body{textKeys[0]: raw}
	} else if json.Unmarshal(raw, &body) != nil {
		return it, fmt.Errorf("not an object; %s", expected)
	}
	if bytes.HasPrefix(body["body"], []byte("{")) {
		it.CompletionTokens, err = replyLength(body)
		if err == nil {
			err = it.readLine(raw)
		}
		return it, err
	}
	for _, key := range slices.Sorted(maps.Keys(body)) {
		if lower := strings.ToLower(key); lower != key && body[lower] == nil && slices.Contains(caselessKeys, lower) {
			body[lower] = body[key]
			delete(body, key)
		}
	}
	it.name = body["name"]
	talkKey, textKey := firstKey(body, conversationKeys...), firstKey(body, textKeys...)
	switch {
	case body["instruction"] != nil && firstKey(body, dialect.MessagesKey, dialect.TextKey) == "" && talkKey+textKey == "":
		return it, fmt.Errorf("%w; %s", errNoPrompt, expected) // Alpaca's "input" is only a part of its prompt
	case body.HasPrompt():
	case talkKey != "":
		var instructions string
		_ = json.Unmarshal(body[system], &instructions) // there may be none
		it.talk, err = parseConversation(body[talkKey], instructions)
		return it, err
	case textKey != "":
		var words string
		if json.Unmarshal(body[textKey], &words) != nil || strings.TrimSpace(words) == "" {
			return it, errNoText
		}
		body = lo.OmitByKeys(body, textKeys)
		body[dialect.MessagesKey], _ = json.Marshal(conversation{dialect.User(words)}) // it holds only strings
	case firstKey(body, "input_length", "hash_ids") != "":
		return it, errOnlyLengths
	}
	it.CompletionTokens, err = replyLength(body)
	if err != nil {
		return it, err
	}
	it.Time, it.Body = timeOf(body["timestamp"]), lo.OmitByKeys(body, ownKeys)
	err = it.settle()
	return it, cmp.Or(err, it.misspeltLimit())
}

// firstKey returns the first of the keys that has a value, or "".
func firstKey(body dialect.Body, keys ...string) string {
	key, _ := lo.Find(keys, func(key string) bool { return body[key] != nil && string(body[key]) != "null" })
	return key
}

// replyLength returns the length that a trace notes, or 0 if it notes none.
func replyLength(body dialect.Body) (int, error) {
	key := firstKey(body, lengthKeys...)
	if key == "" {
		return 0, nil
	}
	length, err := tokenCount(body, key)
	return max(length, 1), err
}

func tokenCount(body dialect.Body, key string) (int, error) {
	var n float64 // data frames write 20 as 20.0
	if json.Unmarshal(body[key], &n) != nil || n < 0 || n > math.MaxInt32 || n != math.Trunc(n) {
		return 0, fmt.Errorf("%q is %s; give a whole number of tokens", key, text.Name(string(body[key])))
	}
	return int(n), nil
}

// timeOf reads a trace's milliseconds, Unix time, or a date and time. Anything else leaves a request without one.
func timeOf(stamp json.RawMessage) (at time.Time) {
	const latest = 1e15
	var ms *float64
	if json.Unmarshal(stamp, &ms) == nil && ms != nil && math.Abs(*ms) < latest {
		if *ms >= 1e9 && *ms < 4e9 { // seconds since 1970: as milliseconds this would be weeks into a trace
			*ms *= 1e3
		}
		return time.UnixMicro(int64(*ms * 1e3))
	}
	_ = json.Unmarshal(stamp, &at)
	return at
}

// misspeltLimit keeps the default from taking the place of a limit that was meant.
func (r Request) misspeltLimit() error {
	if r.MaxTokens > 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(r.Body)) {
		if likeALimit.MatchString(key) && !dialect.IsLimitKey(key) {
			return fmt.Errorf("%q sets no limit; write %q", text.Name(key), limitKey)
		}
	}
	return nil
}
