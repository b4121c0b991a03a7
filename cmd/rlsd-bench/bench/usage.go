package bench

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// usage is what the servers and this process have consumed so far.
type usage struct {
	serverCPU, generatorCPU time.Duration
	serverResident          int64
}

func readUsage(serverPIDs []int) (usage, error) {
	var own unix.Rusage
	if err := unix.Getrusage(unix.RUSAGE_SELF, &own); err != nil {
		return usage{}, fmt.Errorf("read the generator's CPU time: %w", err)
	}
	u := usage{generatorCPU: time.Duration(own.Utime.Nano() + own.Stime.Nano())}
	for _, pid := range serverPIDs {
		stat, err := processStat(pid)
		if err != nil {
			return usage{}, fmt.Errorf("process %d must be running on this machine, under Linux: %w", pid, err)
		}
		u.serverCPU += time.Duration(stat.CPUTime() * float64(time.Second))
		u.serverResident += int64(stat.ResidentMemory())
	}
	return u, nil
}

func processStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}
