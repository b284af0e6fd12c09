package trial_test

import (
	"net"
	"testing"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/engine"
)

func TestFaultInACallOnDemandIsNeverMetAgain(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for function, sensor := range map[string]string{
		"nvmlDeviceGetComputeRunningProcesses_v3": "GPU memory by process",
		"nvmlDeviceGetProcessUtilization":         "GPU time by process",
	} {
		t.Run(function, func(t *testing.T) {
			gpu := probetest.NewNVIDIA(t)
			gpu.Break(t, "segv "+function)
			config := gpu.Config()
			config.Root = "/"
			s := probetest.Open(t, config)
			wantBroken(t, s, "SIGSEGV", sensor)
			if _, err := s.Processes(); err != nil {
				t.Error(err)
			}
			if others := s.WatchOthers(engine.Ollama, listener.Addr().String())(); others.GPU != nil {
				t.Errorf("got %+v", others)
			}
		})
	}
}
