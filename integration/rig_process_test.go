package integration

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// patience is how long a test waits for anything. It measures nothing; it only ends a test that hangs.
const patience = 3 * time.Minute

// eventually polls until done returns true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// program returns the path of the cqlflow binary under test.
func program(t testing.TB) string {
	path, err := servers.Program()
	check(t, err)
	return path
}

// An instance is a running sink, in any run mode.
type instance interface {
	// output is all that it has logged. It fails the test if the sink has ended unasked.
	output() string
	// stop asks it to end, and fails the test unless it does so cleanly.
	stop()
	kill()
}

// A process is the binary, running.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	printed bytes.Buffer // standard output and error
}

func startProcess(t testing.TB, stdin string, args ...string) *process {
	cmd := exec.Command(program(t), args...)
	cmd.Stdin = strings.NewReader(stdin)
	return startCommand(t, cmd)
}

func startCommand(t testing.TB, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is read from ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.text(); t.Failed() {
			t.Logf("%s:\n%s", cmd, text[max(0, len(text)-4000):])
		}
	})
	return p
}

// cqlflow runs the binary to its end, requires the exit code, and returns what it printed.
func cqlflow(t testing.TB, code int, args ...string) string {
	t.Helper()
	return startProcess(t, "", args...).wait(code)
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(data)
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

func (p *process) output() string {
	select {
	case <-p.exited:
		p.t.Fatalf("cqlflow ended by itself: %v", p.cmd.ProcessState)
	default:
	}
	return p.text()
}

func (p *process) wait(code int) string {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatal("cqlflow did not exit")
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d", got, code)
	}
	return p.text()
}

func (p *process) signal(s syscall.Signal) { check(p.t, p.cmd.Process.Signal(s)) }

func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.wait(0)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.exited
}

func awaitOutput(t testing.TB, sink instance, text string) {
	t.Helper()
	eventually(t, "the sink to log "+text, func() bool { return strings.Contains(sink.output(), text) })
}

func wantAll(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text[max(0, len(text)-3000):])
		}
	}
}
