package apple

import (
	"golang.org/x/sys/unix"

	"asiai-proxy/probes/process"
)

func listProcesses() ([]process.Process, error) {
	const zombie = 5 // SZOMB
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var list []process.Process
	for i := range all {
		p := &all[i]
		list = append(list, process.Process{
			PID: int(p.Proc.P_pid), Parent: int(p.Eproc.Ppid), Name: unix.ByteSliceToString(p.Proc.P_comm[:]), Ended: p.Proc.P_stat == zombie,
		})
	}
	return list, err
}

func rawProcArgs(pid int) []byte {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid) // nil for another user's process
	return raw
}
