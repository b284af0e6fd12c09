package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
)

func codingBody(messages, linesEach int) []byte {
	line := `Why does \"make test\" fail here?\nfunc main() {\n\tfmt.Println(\"total\", sum(items))\n}\nThe build log ends with exit status 2, as before.`
	turn := `{"role":"user","content":"` + strings.Repeat(line, linesEach) + `"},`
	return fmt.Appendf(nil, `{"messages":[%s{"role":"user","content":"Go on."}],"model":"m","stream":true}`, strings.Repeat(turn, messages))
}

func BenchmarkBegin(b *testing.B) {
	for name, body := range map[string][]byte{
		"1KiB": codingBody(6, 1), "400KiB in 2400 messages": codingBody(2400, 1), "400KiB in 100 messages": codingBody(100, 29),
	} {
		b.Run(name, func(b *testing.B) {
			d, rec, state := new(Diagnoser), &record.Record{}, &engine.State{}
			rec.Request.MessagesEnd = dialect.ReadRequest(nil, body).MessagesEnd
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				d.Begin(rec, state, outliner.Outline(body, rec.Request.MessagesEnd, false))
			}
		})
	}
}

// BenchmarkExplain keeps the memory full of other conversations. Only a slow prefill is compared with them all.
func BenchmarkExplain(b *testing.B) {
	for name, prefillMs := range map[string]float64{"quick": 5, "slow": 500} {
		b.Run(name, func(b *testing.B) {
			d, state := new(Diagnoser), &engine.State{}
			rec := &record.Record{}
			rec.Outcome, rec.Concurrency, rec.DurationMs, rec.PrefillMs, rec.DecodeTokPerSec = record.OK, 1, 1000, &prefillMs, new(50.0)
			rec.Tokens = record.Tokens{PromptTokens: new(250), CachedTokens: new(0), CompletionTokens: new(20), TokensSource: record.FromEngine}
			cases := make([]Case, 64) // twice what is remembered
			for i := range cases {
				cases[i] = d.Begin(rec, state, outliner.Outline([]byte(strings.ReplaceAll(string(codingBody(6, 1)), "Why", fmt.Sprint(i))), 0, false))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				rec.Time = rec.Time.Add(2 * time.Second)
				d.Explain(&cases[i%len(cases)], rec, state)
			}
		})
	}
}
