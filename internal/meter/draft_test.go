package meter

import (
	"testing"

	"asiai-proxy/internal/dev/want"
)

func TestDraftCounts(t *testing.T) {
	for account, wanted := range map[string]string{
		`"timings":{"predicted_n":9,"draft_n":8,"draft_n_accepted":6}`:           "[8,6,0.75]",
		`"timings":{"draft_n":8,"draft_n_accepted":0}`:                           "[8,0,0]",
		`"stats":{"total_draft_tokens_count":4,"accepted_draft_tokens_count":1}`: "[4,1,0.25]",
		`"usage":{"total_draft_tokens_count":4,"accepted_draft_tokens_count":4}`: "[4,4,1]",
		`"timings":{"predicted_n":9}`:                                            "[null,null,null]",
		`"timings":{"draft_n":0,"draft_n_accepted":0}`:                           "[null,null,null]",
		`"timings":{"draft_n":2,"draft_n_accepted":3}`:                           "[null,null,null]",
	} {
		ending := `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],` + account + "}\n\n"
		r := reply{path: "/v1/chat/completions", arrivals: []arrival{{10, ending}}}.measure(7)
		want.Equal(t, account, want.JSON(t, []any{r.DraftTokens, r.AcceptedDraftTokens, r.DraftAcceptance()}), wanted)
	}
}
