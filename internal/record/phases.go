package record

// A Phase is one stretch of a request, in milliseconds from Record.Time.
type Phase struct {
	Name           string
	StartMs, EndMs float64
	Source         Source // whose clock gave its length
}

// The phases, in their order. Wait is the time before the prefill that the engine does not account for.
const (
	Load    = "load"
	Wait    = "wait"
	Prefill = "prefill"
	Decode  = "decode"
)

// A wait below this is only the cost of HTTP and tokenizing.
const minWaitMs = 20

// Phases lays the request out on a timeline. A phase with no evidence is left out. The engine gives
// lengths but no instants, so its phases are placed backwards from the reply.
func (r *Record) Phases() []Phase {
	decode := Phase{Decode, r.DurationMs, r.DurationMs, FromServer}
	switch {
	case r.DecodeMs != nil && r.DecodeSource != FromClient:
		decode.StartMs = max(r.DurationMs-*r.DecodeMs, 0)
	case r.TTFTClientMs != nil:
		decode.StartMs, decode.Source = *r.TTFTClientMs, FromClient
	}
	load := Phase{Load, 0, min(Or(r.LoadMs, 0), decode.StartMs), FromServer}
	prefill := Phase{Prefill, decode.StartMs, decode.StartMs, FromServer}
	wait := Phase{Wait, load.EndMs, load.EndMs, FromClient}
	if r.PrefillMs != nil {
		prefill.StartMs = max(decode.StartMs-*r.PrefillMs, load.EndMs)
		if prefill.StartMs-load.EndMs >= minWaitMs {
			wait.EndMs = prefill.StartMs
		}
	} else if r.TTFTClientMs != nil {
		prefill.StartMs, prefill.Source = load.EndMs, FromClient
	}
	phases := make([]Phase, 0, 4)
	for _, phase := range [...]Phase{load, wait, prefill, decode} {
		if phase.EndMs > phase.StartMs {
			phases = append(phases, phase)
		}
	}
	return phases
}

// Exact reports whether the counts, and so the rates, are the engine's own. Only such figures
// go into sums and averages, where their label would be lost.
func (r *Record) Exact() bool { return r.TokensSource == FromEngine }
