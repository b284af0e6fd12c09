package record

import "slices"

// PerSecond returns tokens over a time in milliseconds, or nil when either is not positive.
func PerSecond(tokens int, ms float64) *float64 {
	if tokens <= 0 || ms < 1e-3 {
		return nil
	}
	return new(float64(tokens) / ms * 1e3)
}

// SetPrefillRate divides the tokens that were really processed by the time that took. The caller
// must know how many were cached: from the engine, or because it made the prompt new itself.
// Without the engine's own time it uses TTFT, unless the request may have waited for another
// or for a load, or its first tokens were held back.
func (r *Record) SetPrefillRate(cached int) {
	ms, source := r.PrefillMs, FromServer
	if ms == nil && r.Concurrency == 1 && !r.Request.MayLoad && !slices.Contains(r.Caveats, Burst) {
		ms, source = r.TTFTClientMs, FromClient
	}
	if ms == nil || r.PromptTokens == nil {
		return
	}
	if r.PrefillTokPerSec = PerSecond(*r.PromptTokens-cached, *ms); r.PrefillTokPerSec != nil {
		r.PrefillSource = source
	}
}
