package simengine

import (
	"encoding/json"
	"net/http"
	"time"
)

const scriptHeader = "X-Sim-Script"

// A Fault is a way for a reply to go wrong.
type Fault string

// The faults. Each but Refuse and Burst strikes after Script.After tokens.
const (
	Cut        Fault = "cut"        // the connection breaks
	Unfinished Fault = "unfinished" // the body ends cleanly, with no closing event
	Error      Fault = "error"      // an error event, under status 200
	Hang       Fault = "hang"       // nothing more is sent until the client leaves
	Stall      Fault = "stall"      // a silence of Script.Pause
	Refuse     Fault = "refuse"     // status 500
	Burst      Fault = "burst"      // all tokens are held back until the last is made
)

// A Script steers one reply. Zero fields leave the model's own behaviour.
type Script struct {
	ID       string         `json:"id,omitempty"` // keeps the request's Truth under this name
	TTFT     *time.Duration `json:"ttft,omitempty"`
	Interval *time.Duration `json:"interval,omitempty"`
	Fault    Fault          `json:"fault,omitempty"`
	After    int            `json:"after,omitempty"`
	Pause    time.Duration  `json:"pause,omitempty"`
}

// Attach makes a request follow the script.
func (s Script) Attach(header http.Header) {
	encoded, _ := json.Marshal(s) // plain fields always encode
	header.Set(scriptHeader, string(encoded))
}

func scriptOf(r *http.Request) (s Script, err error) {
	if encoded := r.Header.Get(scriptHeader); encoded != "" {
		err = json.Unmarshal([]byte(encoded), &s)
	}
	return s, err
}
