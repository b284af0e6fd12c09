package session

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/dialect"
)

func TestOnlyOutputBreaksASilence(t *testing.T) {
	const chat = "/v1/chat/completions"
	for _, test := range []struct{ path, keepAlive, output string }{
		{chat, ": keepalive 12/345\n\n", `data: {"choices":[{"delta":{"content":"a"}}]}`},
		{chat, `data: {"model":"keepalive","choices":[{"delta":{"content":""}}]}` + "\n\n", `data: {"choices":[{"delta":{"reasoning":"a"}}]}`},
		{chat, "\r\n", `data: {"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"{"}}]}}]}`},
		{chat, " ", `{"choices":[{"message":{"content":"a whole reply"}}]}`},
		{"/v1/messages", "event: ping\n" + `data: {"type":"ping"}` + "\n\n", `data: {"type":"content_block_delta","delta":{"text":"a"}}`},
		{"/v1/responses", `data: {"type":"response.in_progress"}` + "\n\n", `data: {"type":"response.output_text.delta","delta":"a"}`},
		{"/api/chat", `{"message":{"content":""}}` + "\n", `{"message":{"content":"a"}}`},
		{"/completion", ":\n\n", `data: {"content":"a"}`},
	} {
		for reply, wanted := range map[string]int{test.keepAlive + test.keepAlive: 0, test.keepAlive + test.output: 1} {
			engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) }))
			c, heard := &client{transport: &http.Transport{}}, 0
			_, err := c.post(t.Context(), engine.URL, "", http.Header{}, dialect.Call{Path: test.path}, func() { heard++ }, nil)
			engine.Close()
			want.NoError(t, err)
			want.Equal(t, "output heard in "+reply, heard, wanted)
		}
	}
}
