package integration

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMemory returns the most resident bytes that a running process has had, or 0 without /proc.
func (p *process) peakMemory() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, err := strconv.ParseInt(string(match[1]), 10, 64)
	check(p.t, err)
	return kib << 10
}

// watchMemory waits for the process to end, and returns its peakMemory.
// The figure in its rusage would include this process's own, from before the exec.
func (p *process) watchMemory() (peak int64) {
	for {
		peak = max(peak, p.peakMemory())
		select {
		case <-p.exited:
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}
