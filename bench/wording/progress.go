package wording

import (
	"fmt"
	"time"

	"asiai-proxy/bench/result"

	"asiai-proxy/bench/event"
	"asiai-proxy/internal/report"
)

var (
	reasonsToGoOn = map[event.Reason]string{
		event.Repeating: "Taking the turn again", event.Undecided: "Adding a round, since the result is too close to call",
		event.Confirming: "Measuring again, since a result looks worse than an earlier one",
	}
	waits = map[result.Disturbance]string{
		result.OtherPrograms: "Waiting for other programs to be quiet", result.LiveTraffic: "Waiting for live requests to end",
	}
)

// Progress shows events on a terminal.
func Progress(out report.Terminal) event.Listener {
	p := &report.Progress{Out: out}
	return func(e event.Event) {
		switch e := e.(type) {
		case event.Planned:
			p.Expect(e.Work, e.Pauses)
		case event.Extended:
			p.Extend(e.Work, e.Pauses)
			p.Show(reasonsToGoOn[e.Why])
		case event.AwaitingQuiet:
			p.Show(waits[result.Disturbance(e)])
		case event.Resumed:
			p.Resume()
		case event.Worked:
			p.Advance(float64(e))
		case event.Skipped:
			p.Skip(float64(e))
		case event.Paused:
			p.Paused(time.Duration(e))
		case event.Idle:
			p.Close()
		case event.Running:
			p.ShowRequest(e.Subject.String() + ": " + listed(e.Prompt, fmt.Sprintf("round %d of %d", e.Run, e.Of)))
		case event.WarmingUp:
			p.Show("Warming up " + e.String())
		case event.Sizing:
			p.Show("Sizing the prompt for " + e.String())
		case event.Unloaded:
			p.Show("Unloaded " + e.String())
		case event.AwaitingMemory:
			p.Show("Waiting for memory to be freed")
		case event.CoolingDown:
			p.Show("Cooling down")
		case event.Restoring:
			p.Show("Putting back " + e.String())
		case event.CheckingTruth:
			p.Show("Checking against the true timings with " + report.Count(e.Streams, "stream"))
		case event.Chose:
			p.Say("Chose the model " + e.Model + "; -m names another.")
		case event.StaysLoaded:
			p.Say(e.Engine + " cannot unload a model, so " + e.Model + " stays in memory.")
		case event.Stopping:
			p.Say("Stopping, and leaving the engines as they were; Ctrl-C again skips that.")
		case event.Warned:
			p.Say("warning: " + e.Message)
		case event.StoringFails:
			p.Say(fmt.Sprintf("Storing the benchmark fails: %v.", e.Err))
		}
	}
}
