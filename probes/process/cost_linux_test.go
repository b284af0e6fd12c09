package process_test

import (
	"net"
	"testing"

	"asiai-proxy/internal/dev/want"
	"asiai-proxy/probes/process"
	"asiai-proxy/probes/sysfs"
)

func BenchmarkFindingAnEngine(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	want.NoError(b, err)
	defer listener.Close()
	for name, remembers := range map[string]bool{"listing the sockets": false, "remembering them": true} {
		b.Run(name, func(b *testing.B) {
			machine := new(process.Machine)
			for b.Loop() {
				if !remembers {
					machine = new(process.Machine)
				}
				table, err := machine.Scan(sysfs.Processes("/"), nil)
				want.NoError(b, err)
				table.Engine("ollama", listener.Addr().String())
			}
		})
	}
}
