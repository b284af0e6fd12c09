package process

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

// thisProcessAs is a system whose one process is the test's own, under a name.
type thisProcessAs string

func (name thisProcessAs) List() ([]Process, error) {
	return []Process{{PID: os.Getpid(), Name: string(name)}}, nil
}
func (thisProcessAs) Environ(int) []string             { return nil }
func (thisProcessAs) CPUTime(int) (CPUTime, bool)      { return CPUTime{}, false }
func (thisProcessAs) UnifiedMemory() bool              { return false }
func (thisProcessAs) Services() map[netip.AddrPort]int { return nil }
func (thisProcessAs) Args(int) []string                { return nil }
func (thisProcessAs) Memory(int) (Memory, error)       { return Memory{}, nil }

func TestOnlyAForwardersOwnPortIsATunnel(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	for name, want := range map[thisProcessAs]bool{"ssh": true, "Code Helper (Plugin)": true, "ollama": false} {
		table, _ := new(Machine).Scan(name, nil)
		forwards := func(address string) bool {
			is, err := table.Forwards(address)
			if err != nil {
				t.Fatal(err)
			}
			return is
		}
		if forwards("localhost:"+port) != want || forwards("[::1]:"+port) || forwards("localhost:1") {
			t.Errorf("%s: want %v for its address, and false for others", name, want)
		}
	}
}
