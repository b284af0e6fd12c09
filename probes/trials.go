package probes

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"asiai-proxy/probes/apple"
	"asiai-proxy/probes/nvml"
	"asiai-proxy/probes/sensor"
	"asiai-proxy/probes/trial"
)

// The native calls that are made on demand, and not by a poller.
const (
	processUsage = "memory and time by process"
	gpuMemory    = "GPU memory by process"
	gpuTime      = "GPU time by process"
)

// How long after Open a trial is waited for. A sensor that passes later is taken on then.
const (
	refreshPatience  = 5 * time.Second
	onDemandPatience = time.Second // records wait behind these calls
)

// native returns by name all that calls a library of the system or of a driver, each as one whole use of it.
// Host is not among them: it calls only sysctlbyname, as Go's runtime has done before it.
func (c Config) native() map[string]func() {
	uses := map[string]func(){
		gpuMemory: func() { nvml.ProcessMemory(c.NVML) },
		gpuTime:   func() { nvml.WatchProcesses(c.NVML)() },
	}
	if c.isMac() {
		uses = map[string]func(){
			gpuTime: func() { apple.WatchGPU(c.Apple)() },
			processUsage: func() {
				if system, err := apple.Processes(c.Apple); err == nil {
					system.CPUTime(os.Getpid())
				}
			},
		}
	}
	for _, probe := range c.probes() {
		if probe.Native {
			uses[probe.Name] = func() { exercise(probe) }
		}
	}
	return uses
}

// exercise ignores errors, which do no harm and will be met again.
func exercise(probe sensor.Probe) {
	if device, err := probe.Open(); err == nil {
		_, _ = device.Read()
		_, _ = device.Read() // a first reading may only take a baseline
		device.Close()
	}
}

type trialRequest struct {
	Name, Platform, NVML, Root string
	Apple                      apple.Paths
}

// ServeTrials must come first in main. A Sampler then tries each native sensor in a child process of
// the program before it uses it, so that one which crashes or hangs costs its own readings only.
func ServeTrials() {
	trial.Serve(func(text string) error {
		var r trialRequest
		err := json.Unmarshal([]byte(text), &r)
		use := Config{Platform: r.Platform, Apple: r.Apple, NVML: r.NVML, Root: r.Root}.native()[r.Name]
		if err != nil || use == nil {
			return fmt.Errorf("no such trial: %s", text)
		}
		use()
		return nil
	})
}

// A verdict is the outcome of a trial. A nil one stands for something that needs none.
type verdict struct {
	done chan struct{}
	err  error
}

// check returns nil once the trial is passed.
func (v *verdict) check() (final bool, err error) {
	switch {
	case v == nil:
		return true, nil
	case isClosed(v.done):
		return true, v.err
	}
	return false, fmt.Errorf("it hangs, or is slow: tried in a separate process, it gave no answer in %.0f s", refreshPatience.Seconds())
}

// startTrials gives each a child of its own, so that none waits for another or is blamed for it.
func (s *Sampler) startTrials() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	if !trial.Possible() {
		return stop
	}
	c := s.config
	for name := range c.native() {
		v := &verdict{done: make(chan struct{})}
		s.verdicts[name] = v
		go func() {
			request, _ := json.Marshal(trialRequest{name, c.Platform, c.NVML, c.Root, c.Apple}) // only strings
			v.err = trial.Run(ctx, string(request))
			close(v.done)
			for _, p := range s.pollers() {
				signal(p.judged)
			}
		}()
	}
	return stop
}

// await waits for a verdict, but not beyond a time after Open.
func (s *Sampler) await(ctx context.Context, v *verdict, patience time.Duration) {
	if v == nil {
		return
	}
	select {
	case <-v.done:
	case <-time.After(patience - time.Since(s.start)):
	case <-ctx.Done():
	}
}

// mayCall reports whether an on-demand call is known to be safe.
func (s *Sampler) mayCall(name string) bool {
	v := s.verdicts[name]
	s.await(context.Background(), v, onDemandPatience)
	_, err := v.check()
	return err == nil
}
