package pipeline

import (
	"maps"
	"net"
	"strconv"
	"time"

	"github.com/samber/lo"

	"asiai-proxy/internal/live"
)

// A place is where a request is worked on.
type place struct {
	host  string
	port  int
	local bool
}

type lastUse struct {
	client string
	at     time.Time
}

func (at place) use(last lastUse) live.Use {
	return live.Use{Address: net.JoinHostPort(at.host, strconv.Itoa(at.port)), Local: at.local, Client: last.client, Last: last.at}
}

// Uses returns, for each engine, a request that is under way or else the last that ended.
func (p *Pipeline) Uses() []live.Use {
	p.mu.Lock()
	latest, now := maps.Clone(p.lastUses), time.Now()
	for f := range p.active {
		if f.engine != nil {
			latest[f.place] = lastUse{f.began.Client, now}
		}
	}
	p.mu.Unlock()
	return lo.MapToSlice(latest, place.use)
}
