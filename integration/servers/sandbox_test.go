package servers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stubbornServer ignores SIGTERM and has a child. Both hold their output open while they live.
var stubbornServer = []string{"sh", "-c", "trap '' TERM; sleep 120 & pwd; wait"}

const ownerVariable = "CQLFLOW_TEST_SANDBOX_OWNER"

func TestSandboxDoesNotOutliveItsOwner(t *testing.T) {
	if os.Getenv(ownerVariable) != "" {
		ownSandboxUntilInputEnds(t)
	}
	signal := func(s syscall.Signal) func(*exec.Cmd, io.Closer) error {
		return func(owner *exec.Cmd, _ io.Closer) error { return syscall.Kill(-owner.Process.Pid, s) }
	}
	for name, end := range map[string]func(owner *exec.Cmd, input io.Closer) error{
		"kill":      signal(syscall.SIGKILL),
		"terminate": signal(syscall.SIGTERM),
		"panic":     func(_ *exec.Cmd, input io.Closer) error { return input.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, writer := newPipe(t)
			owner := exec.Command(os.Args[0], "-test.run=^TestSandboxDoesNotOutliveItsOwner$")
			owner.Env = append(os.Environ(), ownerVariable+"=1")
			owner.ExtraFiles = []*os.File{writer}
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			input, err := owner.StdinPipe()
			check(t, errors.Join(err, owner.Start(), writer.Close()))
			dir, err := output.ReadString('\n')
			check(t, err)

			check(t, end(owner, input))
			if owner.Wait() == nil {
				t.Error("the owner ended normally")
			}
			awaitEndOfWriters(t, output)
			awaitRemoval(t, strings.TrimSpace(dir))
		})
	}
}

func ownSandboxUntilInputEnds(t *testing.T) {
	const outputDescriptor = 3
	syscall.CloseOnExec(outputDescriptor)
	box, err := newSandbox("test")
	check(t, err)
	check(t, box.start(stubbornServer, os.NewFile(outputDescriptor, "output")))
	_, err = io.ReadAll(os.Stdin)
	panic(fmt.Sprint("input ended: ", err, box.dir))
}

func TestSandboxKillsAGroupThatIgnoresTheSignal(t *testing.T) {
	box, err := newSandbox("test")
	check(t, err)
	output, writer := newPipe(t)
	check(t, errors.Join(box.start(stubbornServer, writer), writer.Close()))
	_, err = output.ReadString('\n')
	check(t, err)

	if err := box.stop(syscall.SIGTERM, 10*time.Millisecond); err == nil {
		t.Error("the need to kill was not reported")
	}
	awaitEndOfWriters(t, output)
	if _, err := os.Stat(box.dir); err != nil {
		t.Errorf("the data should outlive a stop: %v", err)
	}
	check(t, box.close())
	awaitRemoval(t, box.dir)
}

func newPipe(t *testing.T) (*bufio.Reader, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { reader.Close() })
	check(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	return bufio.NewReader(reader), writer
}

func awaitEndOfWriters(t *testing.T, pipe io.Reader) {
	t.Helper()
	if _, err := io.ReadAll(pipe); err != nil {
		t.Fatalf("a process is still running: %v", err)
	}
}

func awaitRemoval(t *testing.T, dir string) {
	t.Helper()
	await(t, dir+" to be removed", func() bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
