package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/probes/sensor"
)

// leastSpeedLimit is the percentage below which no benchmark starts.
const leastSpeedLimit = 80

// ErrRefused is the cause of an error from the pre-flight check.
var ErrRefused = errors.New("not started")

// preflight refuses to measure on a machine that is short of memory or held back by heat.
func (s *Session) preflight(ctx context.Context) error {
	if !slices.ContainsFunc(s.Contenders, func(c *Contender) bool { return c.Local }) {
		return nil
	}
	reasons := strings.Join(obstacles(s.Stack.Sampler.Refresh(ctx)), ", and ")
	s.Forced = reasons != ""
	if s.Forced && !s.Force {
		return fmt.Errorf("%w: %s; --force runs anyway and marks the results", ErrRefused, reasons)
	} else if s.Forced {
		s.WarnNow(warning.Forced.With(reasons))
	}
	s.warnOfDuplicates()
	return nil
}

func obstacles(machine probes.Snapshot) (reasons []string) {
	if machine.Pressure == sensor.PressureCritical {
		reasons = append(reasons, "memory pressure is critical (close other programs, or unload models)")
	}
	if limit := record.Or(machine.ThermalSpeedLimit, 100); limit < leastSpeedLimit {
		reasons = append(reasons, fmt.Sprintf("the thermal level is %s, which is taken as a speed limit of %d%% (let the machine cool)", machine.Thermal, limit))
	}
	return reasons
}

func (s *Session) warnOfDuplicates() {
	table, err := s.Stack.Sampler.Processes()
	if err != nil {
		s.WarnNow(warning.ProcessesUnknown.With(err))
		return
	}
	local := lo.Filter(s.Standing(), func(c *Contender, _ int) bool { return c.Local })
	for _, alike := range lo.PartitionBy(lo.UniqBy(local, (*Contender).server), func(c *Contender) engine.Kind { return c.Found.Kind }) {
		kind := alike[0].Found.Kind
		if running := 1 + table.Engine(kind, alike[0].Server.Address()).Duplicates; running > len(alike) {
			s.WarnNow(warning.DuplicateProcess.With(running, kind))
		}
	}
}
