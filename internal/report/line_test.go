package report

import (
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/internal/record"
)

func TestALineShowsDraftAcceptanceBesideTheSpeed(t *testing.T) {
	var r record.Record
	r.DecodeTokPerSec, r.DraftTokens, r.AcceptedDraftTokens = new(50.0), new(8), new(6)
	want.Says(t, Terminal{}.Line(&r, "15:04"), "tok/s  (75% of draft accepted)")
}
