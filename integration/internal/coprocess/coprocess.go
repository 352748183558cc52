// Package coprocess keeps a helper program running, so that many calls pay for one start.
//
// The program reads a JSON request from each line of its input, answers each with a line holding {"result": ...} or
// {"error": "..."}, and exits when its input ends, which the end of this process ensures.
package coprocess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

const callTimeout = 5 * time.Minute

// A Program is started on first use, and again if it has died. Calls take turns.
type Program struct {
	// Command builds the program if need be, and returns the command that runs it.
	Command func(context.Context) (*exec.Cmd, error)

	mu      sync.Mutex
	running *process
}

// Call sends a request and decodes the answer into result. It fails the test on any error, and skips it under -short.
func (p *Program) Call(t testing.TB, request, result any) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a client that is downloaded")
	}
	if err := p.call(request, result); err != nil {
		t.Fatal(err)
	}
}

func (p *Program) call(request, result any) error {
	line, err := json.Marshal(request)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		cmd, err := p.Command(context.Background())
		if err != nil {
			return err
		}
		if p.running, err = start(cmd); err != nil {
			return err
		}
	}
	answer, err := p.running.exchange(line)
	if err != nil {
		err = fmt.Errorf("%s gave no answer: %w\n%s", p.running.cmd.Args[0], err, p.running.kill())
		p.running = nil
		return err
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	return json.Unmarshal(answer.Result, result)
}

type answer struct {
	Result json.RawMessage
	Error  string
}

type process struct {
	cmd     *exec.Cmd
	input   io.Writer
	answers *json.Decoder
	stderr  tail
}

func start(cmd *exec.Cmd) (*process, error) {
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, input: input, answers: json.NewDecoder(output)}
	cmd.Stderr = &p.stderr
	return p, cmd.Start()
}

func (p *process) exchange(request []byte) (a answer, err error) {
	timeout := time.AfterFunc(callTimeout, func() { _ = p.cmd.Process.Kill() })
	if _, err = p.input.Write(append(request, '\n')); err == nil {
		err = p.answers.Decode(&a)
	}
	if !timeout.Stop() {
		err = os.ErrDeadlineExceeded
	}
	return a, err
}

// kill returns the last of the program's standard error.
func (p *process) kill() string {
	_ = p.cmd.Process.Kill() // it has usually ended already
	_ = p.cmd.Wait()
	return string(p.stderr)
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 4 << 10
	all := *t
	all = append(all, data...)
	*t = all[max(0, len(all)-kept):]
	return len(data), nil
}
