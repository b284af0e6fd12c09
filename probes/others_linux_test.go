package probes_test

import (
	"testing"
	"testing/synctest"
	"time"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/internal/dev/want"
	"asiai-proxy/probes"
)

func TestOthersOnAnNVIDIAMachine(t *testing.T) {
	const engine, game, compiler, address = 10, 20, 30, "127.0.0.1:9000"
	for name, c := range map[string]struct {
		gpuUser, compilerSeconds int
		gpu                      float64
		busiest                  string
	}{
		"a game has the GPU":         {game, 6, 0.6, "game"},
		"the engine has it":          {engine, 6, 0, "compiler"},
		"no listed program did much": {engine, 1, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gpu := probetest.NewNVIDIA(t)
				gpu.UseVirtualTime()
				gpu.Set("busy_pid", float64(c.gpuUser))
				gpu.Set("busy_percent", 60)
				root := gpu.Config().Root
				advance := func(n int) {
					probetest.WriteTimes(t, root, engine, 1, "llama-server", 10*n, 0)
					probetest.WriteTimes(t, root, game, 1, "game", 0, 0)
					probetest.WriteTimes(t, root, compiler, 1, "compiler", c.compilerSeconds*n, 0)
					probetest.WriteLoad(t, root, 8*n, 2*n)
				}
				advance(1)
				probetest.WriteFiles(t, root, map[string]string{"proc/10/cmdline": "llama-server\x00-t\x004\x00--api-key\x00SECRET"})
				s := probetest.Open(t, gpu.Config())
				probetest.WriteSockets(t, root, probetest.Socket{PID: engine, Local: address})
				stop := s.WatchOthers("llama.cpp", address)
				time.Sleep(10 * time.Second)
				advance(2)
				others := stop()
				want.Near(t, "CPU", others.CPU, 0.3, 1e-9)
				want.Near(t, "GPU", others.GPU, c.gpu, 1e-9)
				want.Equal(t, "busiest", others.Busiest, c.busiest)
				diff(t, []string{"-t 4"}, s.EngineFlags("llama.cpp", address))
				diff(t, probes.Others{}, s.WatchOthers("ollama", "127.0.0.1:9001")())
			})
		})
	}
}
