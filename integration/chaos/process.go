package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// A diary is one file with all that the processes printed, and the faults between their lines.
type diary struct {
	mu   sync.Mutex
	file *os.File
}

func (d *diary) note(who string, text []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for line := range bytes.Lines(text) {
		fmt.Fprintf(d.file, "%s %-13s %s\n", time.Now().Format("15:04:05.000"), who, bytes.TrimSuffix(line, []byte("\n")))
	}
}

// A process is the program, running one file. It can be started many times.
type process struct {
	t       *testing.T
	name    string
	file    string
	wrapper []string // a command to run it under
	diary   *diary

	cmd     *exec.Cmd // nil while it is meant to be down
	address string
	exited  chan struct{}
	printed []byte // the last of its output, which may be read once it has exited
}

func (p *process) start() {
	program, err := servers.Program()
	check(p.t, err)
	p.address, err = servers.FreeAddress()
	check(p.t, err)
	command := slices.Concat(p.wrapper, []string{program, "run", p.file, "--set", "http.address=" + p.address})
	cmd, exited := exec.Command(command[0], command[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, p.printed = p, p, nil
	check(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the outcome is read from ProcessState
		p.diary.note(p.name, []byte(cmd.ProcessState.String()))
		close(exited)
	}()
}

func (p *process) Write(data []byte) (int, error) {
	const kept = 2000
	p.diary.note(p.name, data)
	if bytes.Contains(data, []byte("panic: ")) || bytes.Contains(data, []byte("fatal error: ")) {
		p.t.Errorf("%s crashed:\n%s", p.name, data)
	}
	p.printed = append(p.printed[max(0, len(p.printed)-kept):], data...)
	return len(data), nil
}

// ended says whether it has exited without being told to.
func (p *process) ended() bool {
	select {
	case <-p.exited:
		return p.cmd != nil
	default:
		return false
	}
}

func (p *process) signal(s syscall.Signal) {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(s) // it may have ended
	}
}

// end sends a signal, or with 0 none, and returns how the process exited, or nil if it was down.
func (p *process) end(s syscall.Signal) *os.ProcessState {
	if p.cmd == nil {
		return nil
	}
	p.signal(s)
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT) // for its stacks
		<-p.exited
		p.t.Errorf("%s did not exit on %q", p.name, s)
	}
	state := p.cmd.ProcessState
	p.cmd = nil
	return state
}

// kill says whether the process was there to be killed.
func (p *process) kill() bool {
	state := p.end(syscall.SIGKILL)
	return state != nil && !state.Exited()
}

func (p *process) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	return fetch(request, 0)
}

// A status is what /status says of the process's pipeline, or zero if it does not answer.
type status struct {
	State, Reason     string
	Received, Retries int64
}

func (p *process) status() status {
	var reply struct{ Pipelines []status }
	text, err := p.get(p.t.Context(), "/status")
	if errors.Join(err, json.Unmarshal(text, &reply)) != nil || len(reply.Pipelines) == 0 {
		return status{}
	}
	return reply.Pipelines[0]
}
