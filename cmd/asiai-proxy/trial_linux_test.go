package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"asiai-proxy/internal/dev/probetest"
	"asiai-proxy/probes/nvml"
)

// installDriver has the program find the stand-in as NVIDIA's library, with a fault.
func (u *user) installDriver(fault string) {
	u.Helper()
	u.succeed(os.Symlink(probetest.NewNVIDIA(u.T).Path, filepath.Join(u.home, nvml.Library)))
	u.env = append(u.env, "LD_LIBRARY_PATH="+u.home, probetest.FaultVariable+"="+fault)
}

// awaitProcesses waits until the user runs more than one process, or none.
func (u *user) awaitProcesses(several bool) {
	u.Helper()
	for deadline := time.Now().Add(50 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		count := 0
		files, _ := filepath.Glob("/proc/[0-9]*/cwd")
		for _, file := range files {
			if dir, _ := os.Readlink(file); dir == u.home {
				count++
			}
		}
		if several && count > 1 || !several && count == 0 {
			return
		}
	}
	u.Errorf("several processes: want %v", several)
}

func TestBrokenDriverCostsNoRequest(t *testing.T) {
	for fault, reason := range map[string]string{
		"segv load": "SIGSEGV",
		"abort nvmlDeviceGetTotalEnergyConsumption": "SIGABRT",
		"hang nvmlInit_v2":                          "hangs",
	} {
		t.Run(fault, func(t *testing.T) {
			u := newUser(t)
			u.installDriver(fault)
			p := u.start(u.command("serve"))
			u.chat(p, 200, nil)
			u.awaitStored("ok")
			said := u.run("doctor --json", 0, "NVIDIA power (NVML)")
			for tries := 0; tries < 10 && !strings.Contains(said, reason); tries++ { // a trial may be slow on a busy machine
				said = u.run("doctor --json", 0)
			}
			if !strings.Contains(said, reason) {
				t.Errorf("no %q in:\n%s", reason, said)
			}
			u.run("doctor --demo", 0) // whose processes are still the machine's
			u.chat(p, 5, nil)
			u.succeed(p.Stop(syscall.SIGTERM))
			u.wantStored("ok ok")
			u.awaitProcesses(false)
		})
	}
}

func TestHungTrialEndsWithAKilledProxy(t *testing.T) {
	u := newUser(t)
	u.installDriver("hang load")
	p := u.start(u.command("serve"))
	u.awaitProcesses(true)
	_ = p.Stop(os.Kill) // which is an error
	u.awaitProcesses(false)
}
