package meter

import (
	"strings"
	"testing"
)

func TestOnlyASilenceThatHeldNothingBackIsNoted(t *testing.T) {
	for after, want := range map[string]float64{
		word: 5000,
		delta(`"tool_calls":[{"function":{"name":"read"}}]`):     20,
		delta(`"content":"` + strings.Repeat("held ", 20) + `"`): 20,
	} {
		rec := reply{path: chat, arrivals: []arrival{{100, word}, {120, word}, {5120, after}, {5130, word + stop}}}.measure(1 << 10)
		if silence := rec.Request.Silence; silence.EndMs-silence.StartMs != want || rec.Request.LastOutputMs != 5130 {
			t.Errorf("before %s: %+v, want %v ms", after, silence, want)
		}
	}
}
