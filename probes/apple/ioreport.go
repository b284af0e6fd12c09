package apple

import (
	"encoding/binary"
	"errors"
	"strings"

	"asiai-proxy/probes/dylib"
	"asiai-proxy/probes/sensor"
)

const (
	energyGroup = "Energy Model"
	pmpGroup    = "PMP" // where the base M1 keeps some of its rails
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

	channelsKey, rawKey              ref
	wanted, subscription, subscribed ref
}

func openIOReport(paths Paths) (*ioReport, error) {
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

	r.want(energyGroup, "")
	r.want(pmpGroup, "Energy Counters")
	if r.wanted == 0 {
		return nil, sensor.Absent("IOReport has no energy channels", onlyRealMacs)
	}
	r.want(gpuGroup, "GPU Performance States")
	r.subscription = r.subscribe(0, r.wanted, &r.subscribed, 0, 0)
	if r.subscription == 0 || r.subscribed == 0 {
		r.close()
		return nil, errors.New("IOReport refused the subscription")
	}
	r.channelsKey, r.rawKey = r.cf.create("IOReportChannels"), r.cf.create("RawElements")
	return r, nil
}

// want adds a group's channels, if the machine has it, to those to subscribe to.
func (r *ioReport) want(group, subgroup string) {
	groupName, subgroupName := r.cf.create(group), r.cf.create(subgroup)
	channels := r.copyGroup(groupName, subgroupName, 0, 0, 0)
	defer r.cf.release(groupName, subgroupName, channels)
	switch {
	case channels == 0:
	case r.wanted == 0:
		r.wanted = r.cf.mutableCopy(0, 0, channels)
	default:
		r.merge(r.wanted, channels, 0)
	}
}

func (r *ioReport) close() {
	r.cf.release(r.subscription, r.subscribed, r.wanted, r.channelsKey, r.rawKey)
}

// sample returns the channels whose names pass keep. No object outlives the call.
func (r *ioReport) sample(keep func(name string) bool) ([]channel, error) {
	sample := r.createSamples(r.subscription, r.subscribed, 0)
	defer r.cf.release(sample)
	items, ok := r.cf.lookUp(sample, r.channelsKey, r.cf.arrayType)
	if !ok {
		return nil, errors.New("IOReport gave no sample")
	}
	var channels []channel
	for i := range r.cf.arrayCount(items) {
		item := r.cf.arrayValue(items, i)
		if item == 0 {
			continue
		}
		if name := r.cf.text(r.name(item)); keep(name) {
			channels = append(channels, r.copyChannel(item, name))
		}
	}
	return channels, nil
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
