package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/captures"
)

func edit(body string) string {
	return string(bytes.Join(ReadRequest(ForPath("/v1/chat/completions"), []byte(body)).AskForUsage([]byte(body)), nil))
}

func TestAskForUsageChangesNothingElse(t *testing.T) {
	const on = `"include_usage":true`
	for body, want := range map[string]string{
		`{ "stream" : true, "n":1.0 }` + "\n":                      `{ "stream" : true, "n":1.0 ,"stream_options":{` + on + `}}` + "\n",
		`{"stream_options":null,"stream":true}`:                    `{"stream_options":{` + on + `},"stream":true}`,
		`{"stream_options":{ },"stream":true}`:                     `{"stream_options":{ ` + on + `},"stream":true}`,
		`{"stream_options":{"x":1},"stream":true}`:                 `{"stream_options":{"x":1,` + on + `},"stream":true}`,
		`{"stream_options":{"include_usage":false},"stream":true}`: `{"stream_options":{` + on + `},"stream":true}`,

		`{"stream":true,"stream_options":{` + on + `}}`:            "",
		`{"stream":true,"stream_options":{"include_usage":"yes"}}`: "",
		`{"stream":true,"stream_options":7}`:                       "",
		`{"stream":false}`:                                         "",
		`{"messages":[{"stream":true}]}`:                           "",
		`{"stream":true`:                                           "",
	} {
		if got := edit(body); got != want {
			t.Errorf("%s became %q, want %q", body, got, want)
		}
	}
}

func FuzzAskForUsage(f *testing.F) {
	f.Add(`{"stream":true,"messages":[{"content":"}"}],"stream_options":{"include_usage":false,"x":[]}}`)
	f.Add(`{"stream_options":{"include_usage":false},"stream_options":{},"stream":true}`)
	f.Fuzz(func(t *testing.T, body string) {
		edited := edit(body)
		var before, after map[string]any
		if edited == "" || json.Unmarshal([]byte(body), &before) != nil || strings.Contains(body, `\u`) {
			return
		}
		options, _ := before["stream_options"].(map[string]any)
		if options == nil {
			options = map[string]any{}
		}
		options["include_usage"], before["stream_options"] = true, options
		if err := json.Unmarshal([]byte(edited), &after); err != nil || !reflect.DeepEqual(before, after) {
			t.Fatalf("%s became %s (%v)", body, edited, err)
		}
	})
}

func filtered(stream string, size int) string {
	var (
		f   UsageFilter
		out []byte
	)
	f.Reset(true)
	for piece := range slices.Chunk([]byte(stream), size) {
		out = f.Append(out, piece)
	}
	return string(f.Flush(out))
}

func TestFilterGivesWhatOllamaSendsUnasked(t *testing.T) {
	asked, unasked := captures.Load(t, "ollama/completions-stream-usage"), captures.Load(t, "ollama/completions-stream")
	id := func(body []byte) string { return strings.Split(string(body), `,"choices"`)[0] }
	want := strings.ReplaceAll(string(unasked.Body), id(unasked.Body), id(asked.Body))
	for size := 1; size <= len(asked.Body); size++ {
		if got := filtered(string(asked.Body), size); got != want {
			t.Fatalf("in pieces of %d:\n%s\nwant:\n%s", size, got, want)
		}
	}
}

func TestFilterMovesBackWhatTheUsageEventTook(t *testing.T) {
	const (
		finish = `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]%s}` + "\r\n\r\n"
		stamp  = `,"system_fingerprint":"vllm-0.33.0"`
	)
	// The two captures differ in what a second request may.
	alike := regexp.MustCompile(`"(id|created|\w+_ms|\w+_second)":[^,}]+`)
	for asked, unasked := range map[string]string{
		string(captures.Load(t, "llamaswap/chat-stream-usage").Body):                 string(captures.Load(t, "llamaswap/chat-stream").Body),
		fmt.Sprintf(finish, "") + `data: {"choices":[],"usage":{}` + stamp + "}\n\n": fmt.Sprintf(finish, stamp),
		fmt.Sprintf(finish, stamp) + `data: {"usage":{}` + stamp + "}\n\n":           fmt.Sprintf(finish, stamp),
	} {
		for size := 1; size <= len(asked); size += 7 {
			if got := filtered(asked, size); alike.ReplaceAllString(got, "$1") != alike.ReplaceAllString(unasked, "$1") {
				t.Fatalf("in pieces of %d:\n%s\nwant:\n%s", size, got, unasked)
			}
		}
	}
}

func TestFilterHoldsNoWholeEventButAFinishThatMayChange(t *testing.T) {
	const (
		token  = `data: {"choices":[{"delta":{"content":"\"finish_reason\":\"x\""},"finish_reason":null}]}` + "\n\n"
		finish = `data: {"choices":[{"finish_reason": "stop"}]}` + "\n\n"
	)
	for movesBack, want := range map[bool]string{false: token + finish, true: token} {
		var f UsageFilter
		f.Reset(movesBack)
		if got := string(f.Append(nil, []byte(token+finish))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFilterDropsOnlyTheUsageEvent(t *testing.T) {
	kept := []string{
		`data: {"choices":[{"delta":{"content":"\"usage\""}}]}` + "\n\n",
		`data: {"choices":[{"finish_reason":"stop"}],"usage":{"completion_tokens":2}}` + "\n\n",
		`data: {"choices":[],"usage":null}` + "\n\n",
		`data: {"error":{},"usage":{}}` + "\n\n",
		`: "usage"` + "\n\n",
		`data: {"choices":[{"text":"` + strings.Repeat("x", 2*maxUsageLine) + `"}],"usage":{}}` + "\n\n",
	}
	for _, usage := range []string{
		`data: {"choices": [], "usage": {"completion_tokens": 2}}` + "\n\n",
		`data:{"usage":{"completion_tokens":2}}` + "\r\n\r\n",
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			want := strings.Join(kept, "") + "data: [DONE"
			if got := filtered(strings.Join(kept, usage)+usage+"data: [DONE", size); got != want {
				t.Errorf("in pieces of %d, %q was not the only thing dropped", size, usage)
			}
		}
	}
}

func FuzzFilterPassesStreamsWithoutUsage(f *testing.F) {
	f.Add(`data: {"choices":[{"finish_reason":"stop"}]}`+"\n\n"+`data: {"usage":{},"timings":{}}`+"\n", uint8(9))
	f.Add("data: {\"choices\":[]}\r\n\r\n: x\n\ndata: [DONE]", uint8(4))
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		whole := filtered(stream, len(stream)+1)
		if pieces := filtered(stream, int(size)+1); pieces != whole || whole != stream && !strings.Contains(stream, `"usage"`) {
			t.Fatalf("whole %q, in pieces %q", whole, pieces)
		}
	})
}
