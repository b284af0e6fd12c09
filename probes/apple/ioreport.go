package apple

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"asiai-proxy/probes/dylib"
)

const (
	energyGroup = "Energy Model"
	pmpGroup    = "PMP" // of the power management processor, which macOS 27 does not freeze
	gpuGroup    = "GPU Stats"

	simpleFormat = 1
	stateFormat  = 2

	// stampOffset is where a raw element holds the time of the driver's last update.
	stampOffset = 24
)

// A channel is one line of an IOReport sample, copied out of CoreFoundation.
type channel struct {
	group, name, unit string
	value             int64  // cumulative
	stamp             uint64 // in mach ticks; 0 if unknown
	states            []residency
}

type residency struct {
	state string
	ticks int64
}

// since returns the time in each state since an earlier sample, and in all. It fails if the counts began anew.
func (c channel) since(earlier channel) (spent []residency, all int64, ok bool) {
	if len(c.states) == 0 || len(c.states) != len(earlier.states) {
		return nil, 0, false
	}
	for i, r := range c.states {
		r.ticks -= earlier.states[i].ticks
		if r.ticks < 0 {
			return nil, 0, false
		}
		spent, all = append(spent, r), all+r.ticks
	}
	return spent, all, true
}

func (c channel) dump(w *bytes.Buffer) {
	var value any = c.value
	if c.states != nil {
		value = c.states
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%v", c.group, c.name, c.unit, value)
}

// ioReport is a subscription to Apple's private IOReport library, which has no public header.
type ioReport struct {
	cf coreFoundation

	copyGroup         func(group, subgroup ref, _, _, _ uint64) ref
	merge             func(into, from, _ ref)
	subscribe         func(_, wanted ref, subscribed *ref, _ uint64, _ ref) ref
	createSamples     func(subscription, subscribed, _ ref) ref
	group, name, unit func(channel ref) ref
	format            func(channel ref) int32
	integer           func(channel ref, _ int32) int64
	stateCount        func(channel ref) int32
	stateName         func(channel ref, index int32) ref
	stateTicks        func(channel ref, index int32) int64
	hasStates         bool

	channelsKey, rawKey ref
	subscriptions       []subscription
	refusal             error // of some groups, while others work
}

// A selection names channels. Without a subgroup it is the whole group.
type selection struct{ group, subgroup string }

type subscription struct{ wanted, handle, subscribed ref }

// openIOReport subscribes to those of the selections that the machine has, and fails with absent if it has none.
func openIOReport(paths Paths, absent error, selections ...selection) (*ioReport, error) {
	r := &ioReport{}
	err := errors.Join(r.cf.bind(paths.CoreFoundation), dylib.Bind(paths.IOReport, dylib.Symbols{
		"IOReportCopyChannelsInGroup":   &r.copyGroup,
		"IOReportMergeChannels":         &r.merge,
		"IOReportCreateSubscription":    &r.subscribe,
		"IOReportCreateSamples":         &r.createSamples,
		"IOReportChannelGetGroup":       &r.group,
		"IOReportChannelGetChannelName": &r.name,
		"IOReportChannelGetUnitLabel":   &r.unit,
		"IOReportChannelGetFormat":      &r.format,
		"IOReportSimpleGetIntegerValue": &r.integer,
	}))
	if err != nil {
		return nil, err
	}
	r.hasStates = dylib.Bind(paths.IOReport, dylib.Symbols{
		"IOReportStateGetCount":        &r.stateCount,
		"IOReportStateGetNameForIndex": &r.stateName,
		"IOReportStateGetResidency":    &r.stateTicks,
	}) == nil

	// One sample of all costs less than one of each, but a single group can have the whole refused.
	if r.add(selections...) != nil {
		for _, s := range selections {
			if err := r.add(s); err != nil {
				r.refusal = errors.Join(r.refusal, fmt.Errorf("%w to %s", err, s.group))
			}
		}
	}
	if len(r.subscriptions) == 0 {
		return nil, cmp.Or(r.refusal, absent)
	}
	r.channelsKey, r.rawKey = r.cf.create("IOReportChannels"), r.cf.create("RawElements")
	return r, nil
}

// add makes one subscription, unless the machine has none of the channels.
func (r *ioReport) add(selections ...selection) error {
	var s subscription
	for _, selected := range selections {
		group, subgroup := r.cf.create(selected.group), r.cf.create(selected.subgroup)
		channels := r.copyGroup(group, subgroup, 0, 0, 0)
		switch {
		case channels == 0:
		case s.wanted == 0:
			s.wanted = r.cf.mutableCopy(0, 0, channels)
		default:
			r.merge(s.wanted, channels, 0)
		}
		r.cf.release(group, subgroup, channels)
	}
	if s.wanted == 0 {
		return nil
	}
	s.handle = r.subscribe(0, s.wanted, &s.subscribed, 0, 0)
	if s.handle == 0 || s.subscribed == 0 {
		r.cf.release(s.handle, s.subscribed, s.wanted)
		return errors.New("IOReport refused the subscription")
	}
	r.subscriptions = append(r.subscriptions, s)
	return nil
}

func (r *ioReport) close() {
	for _, s := range r.subscriptions {
		r.cf.release(s.handle, s.subscribed, s.wanted)
	}
	r.cf.release(r.channelsKey, r.rawKey)
}

// sample returns the channels whose names pass keep, and an error too if some are missing. No object outlives the call.
func (r *ioReport) sample(keep func(name string) bool) (channels []channel, err error) {
	for _, s := range r.subscriptions {
		sample := r.createSamples(s.handle, s.subscribed, 0)
		if items, ok := r.cf.lookUp(sample, r.channelsKey, r.cf.arrayType); ok {
			channels = append(channels, r.copyChannels(items, keep)...)
		} else {
			err = errors.New("IOReport gave no sample")
		}
		r.cf.release(sample)
	}
	return channels, err
}

func (r *ioReport) copyChannels(items ref, keep func(name string) bool) (channels []channel) {
	for i := range r.cf.arrayCount(items) {
		item := r.cf.arrayValue(items, i)
		if item == 0 {
			continue
		}
		if name := r.cf.text(r.name(item)); keep(name) {
			channels = append(channels, r.copyChannel(item, name))
		}
	}
	return channels
}

func (r *ioReport) copyChannel(item ref, name string) channel {
	c := channel{
		group: r.cf.text(r.group(item)),
		name:  name,
		unit:  strings.TrimSpace(r.cf.text(r.unit(item))),
		value: noValue,
	}
	switch format := r.format(item); {
	case format == simpleFormat:
		c.value = r.integer(item, 0)
		raw, _ := r.cf.lookUp(item, r.rawKey, r.cf.dataType)
		if element := r.cf.bytes(raw); len(element) >= stampOffset+8 {
			c.stamp = binary.LittleEndian.Uint64(element[stampOffset:])
		}
	case format == stateFormat && r.hasStates:
		for i := range r.stateCount(item) {
			c.states = append(c.states, residency{r.cf.text(r.stateName(item, i)), r.stateTicks(item, i)})
		}
	}
	return c
}
