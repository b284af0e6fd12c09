package record

import (
	"fmt"
	"testing"
	"time"
)

func TestPhases(t *testing.T) {
	ms := func(n float64) *float64 { return &n }
	for want, r := range map[string]Record{
		"[]": {Timing: Timing{DurationMs: 900}},
		"[{prefill 0 100 client} {decode 100 900 client}]": {Timing: Timing{DurationMs: 900, TTFTClientMs: ms(100)}},
		"[{load 0 300 server} {wait 300 450 client} {prefill 450 500 server} {decode 500 900 client}]": {
			Timing: Timing{DurationMs: 900, TTFTClientMs: ms(500), LoadMs: ms(300), PrefillMs: ms(50), DecodeMs: ms(390)}, Rates: Rates{DecodeSource: FromClient},
		},
		// A held-back reply: its first token says nothing of when decoding began.
		"[{prefill 5 100 server} {decode 100 900 server}]": {
			Timing: Timing{DurationMs: 900, TTFTClientMs: ms(899), PrefillMs: ms(95), DecodeMs: ms(800)}, Rates: Rates{DecodeSource: FromServer},
		},
		"[{decode 0 10 server}]": {Timing: Timing{DurationMs: 10, LoadMs: ms(50), PrefillMs: ms(50), DecodeMs: ms(50)}},
	} {
		if got := fmt.Sprint(r.Phases()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIDsAreUniqueAndFollowTheClock(t *testing.T) {
	key := func(at time.Time) int64 {
		k, err := Key(NewID(at))
		if err != nil {
			t.Fatal(err)
		}
		return k
	}
	now := time.Now()
	first, second, setBack := key(now), key(now), key(now.Add(-time.Hour))
	if first < FirstKey(now) || second <= first || setBack >= FirstKey(now.Add(-59*time.Minute)) {
		t.Error(first, second, setBack)
	}
}
