package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// watchdogScript reads the current process group's id, or an empty line for none, until its input ends. The kernel
// ends it when our process does, so the clean-up also follows a signal, a panic or kill -9.
const watchdogScript = `
trap '' HUP INT TERM
group=
while read -r line; do group=$line; done
if [ -n "$group" ] && kill -s KILL -- "-$group"; then sleep 1; fi
rm -rf -- "$1"`

// announceScript tells the watchdog of a process before it runs, so that it is never unwatched.
const announceScript = `echo $$ >&3 && exec "$@" 3>&-`

// A sandbox is a temporary directory and at most one process group working in it. Neither outlives this process.
type sandbox struct {
	dir      string
	watchdog *exec.Cmd
	lifeline *os.File

	group  int           // 0 when nothing has been started since the last stop
	exited chan struct{} // closed when the group's leader has ended
}

func newSandbox(name string) (*sandbox, error) {
	dir, err := os.MkdirTemp("", "cqlflow-"+name+"-")
	if err != nil {
		return nil, err
	}
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	defer input.Close()

	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", dir)
	watchdog.Stdin = input
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a signal to our own group
	if err := watchdog.Start(); err != nil {
		return nil, errors.Join(err, lifeline.Close(), os.Remove(dir))
	}
	return &sandbox{dir: dir, watchdog: watchdog, lifeline: lifeline}, nil
}

// start runs command as the leader of a new process group.
func (s *sandbox) start(command []string, output *os.File) error {
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", announceScript, "announce"}, command)...)
	cmd.Dir = s.dir
	cmd.Stdout, cmd.Stderr = output, output
	cmd.ExtraFiles = []*os.File{s.lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // a server's exit status says nothing that its log does not
		close(exited)
	}()
	s.group, s.exited = cmd.Process.Pid, exited
	return nil
}

func (s *sandbox) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.group != 0
	}
}

// stop signals the group, gives its leader the grace period to end, then kills whatever is left.
func (s *sandbox) stop(signal syscall.Signal, grace time.Duration) error {
	if s.group == 0 {
		return nil
	}
	// Signalling fails only when the group is already gone.
	_ = syscall.Kill(-s.group, signal)
	var late error
	select {
	case <-s.exited:
	case <-time.After(grace):
		late = fmt.Errorf("still running %s after the signal %q, so it was killed", grace, signal)
	}
	_ = syscall.Kill(-s.group, syscall.SIGKILL)
	<-s.exited
	s.group = 0
	_, err := s.lifeline.WriteString("\n")
	return errors.Join(late, err)
}

// close kills the group and removes the directory.
func (s *sandbox) close() error {
	return errors.Join(s.stop(syscall.SIGKILL, time.Minute), s.lifeline.Close(), s.watchdog.Wait())
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
