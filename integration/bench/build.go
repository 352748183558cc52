package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"cqlflow/integration/servers"
)

// profiler is added to cqlflow's sources by -profile. One SIGUSR1 starts a profile, and the next saves it.
const profiler = `package main

import ("fmt"; "os"; "os/signal"; "runtime/pprof"; "syscall"; "time")

func init() {
	toggle := make(chan os.Signal, 1)
	signal.Notify(toggle, syscall.SIGUSR1)
	go func() {
		for range toggle {
			name := fmt.Sprintf("%%s/%%s", %q, time.Now().Format("15:04:05"))
			cpu, _ := os.Create(name + ".cpu.pprof")
			pprof.StartCPUProfile(cpu)
			<-toggle
			pprof.StopCPUProfile()
			heap, _ := os.Create(name + ".heap.pprof")
			pprof.WriteHeapProfile(heap)
			cpu.Close()
			heap.Close()
		}
	}()
}
`

func (l *lab) build(ctx context.Context) error {
	progress("building cqlflow")
	l.binary = filepath.Join(l.dir, "cqlflow")
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", l.binary}
	if l.profile {
		logs, logsErr := filepath.Abs(filepath.Join(l.out, "logs"))
		source, sourceErr := l.writeFile(".go", fmt.Sprintf(profiler, logs))
		text, textErr := json.Marshal(map[string]any{"Replace": map[string]string{"cmd/cqlflow/profiler.go": source}})
		overlay, err := l.writeFile(".json", string(text))
		if err := errors.Join(logsErr, sourceErr, textErr, err); err != nil {
			return err
		}
		args = append(args, "-overlay", overlay)
	}
	_, err := servers.Run(exec.CommandContext(ctx, "go", append(args, "./cmd/cqlflow")...))
	return err
}

// profileOf starts a profile of a running cqlflow, if -profile asks for them.
func (l *lab) profileOf(p *process) (save func()) {
	if !l.profile || p.name != ours {
		return func() {}
	}
	p.signal(syscall.SIGUSR1)
	return func() {
		p.signal(syscall.SIGUSR1)
		time.Sleep(time.Second)
		progress("profiles are in %s, named by the time of their start", filepath.Join(l.out, "logs"))
	}
}
