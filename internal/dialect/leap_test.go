package dialect

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"asiai-proxy/internal/jsonscan"
)

const turn = `{"content":"say {\"role\":\"x\"} ]","role": "user"},{"role":"assistant","tool_calls":[{"function":{"arguments":{"model":"no"}}}]},`

func TestALeapReadsWhatAFullScanDoes(t *testing.T) {
	random, leaps := rand.New(rand.NewPCG(5, 5)), 0
	lastMessages := []string{`{"role":"user"}`, `{"type":"function_call_output"}`, `{"role":"tool","content":[{"role":"deeper"}]}`, `{"role":"user","content":"` + strings.Repeat("x", 70_000) + `"}`}
	for range 500 {
		members := []string{
			`"messages":[` + strings.Repeat(turn, random.IntN(400)) + lastMessages[random.IntN(len(lastMessages))] + `]`, `"model":"m"`,
			`"stream":true`, `"stream_options":{"include_usage":true}`, `"max_tokens":7`,
			`"tools":[{"parameters":{"role":{"type":"string"}}}]`, `"tools":[{"parameters":{"default":{"role":"admin"}}}]`, `"metadata":{"user":{"role":"x"}}`,
		}[:5+random.IntN(4)]
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		body := []byte("{" + strings.Join(members[random.IntN(3):], ",") + "}\n")
		want := new(Request)
		want.complete = jsonscan.Scan(requestSchema(), want, body)
		if got := ReadRequest(nil, body); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v from %.200q", got, want, members)
		}
		if new(Request).readByLeap(body) {
			leaps++
		}
	}
	if leaps < 25 {
		t.Errorf("only %d bodies were leapt through", leaps)
	}
}

func TestALaterListOfRolesHidesNothingThatMatters(t *testing.T) {
	for _, between := range []string{`"model":"m"`, `"stream":true`, `"stream_options":{"include_usage":true}`} {
		before := strings.Replace(`"model":"m","stream":true,"stream_options":{"include_usage":true},`, between+",", "", 1)
		body := []byte(`{` + before + `"messages":[` + strings.Repeat(turn, 400) + `{}],` + between + `,"examples":[{"role":"user"}]}`)
		if r := ReadRequest(nil, body); r.Model != "m" || !r.Stream || r.AskForUsage(body) != nil {
			t.Errorf("with %s between: %+v", between, r)
		}
	}
}

func BenchmarkReadRequest(b *testing.B) {
	body := []byte(`{"messages":[` + strings.Repeat(turn, 400<<10/len(turn)) + `{"role":"user"}],"model":"m","stream":true}`)
	for b.Loop() {
		ReadRequest(nil, body)
	}
}
