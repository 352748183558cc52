package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// children are the baselines. This program runs one in a process of its own, so that its CPU can be told apart.
var children = map[string]func(args []string) error{}

// child is the command that runs children[name].
func child(name string, args ...string) *exec.Cmd {
	return exec.Command("/proc/self/exe", append([]string{name}, args...)...)
}

// A process is a measured program and its descendants. It is killed when the section ends, if not before.
type process struct {
	began time.Time
	// exited is closed when it has ended.
	exited chan struct{}

	name, logFile string
	cmd           *exec.Cmd
}

var notInFileNames = regexp.MustCompile(`\W+`)

// start runs cmd. What it prints goes to a log, except for a Stdout that is already set.
func (l *lab) start(name string, cmd *exec.Cmd) (*process, error) {
	p := &process{name: name, cmd: cmd, exited: make(chan struct{})}
	p.logFile = filepath.Join(l.out, "logs", l.unique(notInFileNames.ReplaceAllString(l.section+"-"+name, "-"))+".log")
	log, err := os.Create(p.logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stderr = log; cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.SysProcAttr = ownGroup()
	p.began = time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // alive reports the status
		close(p.exited)
	}()
	l.atEnd(p.kill)
	return p, nil
}

// cqlflow runs the binary on a configuration, with any further arguments.
func (l *lab) cqlflow(command, config string, args ...string) (*process, error) {
	file, err := l.writeFile(".yaml", config)
	if err != nil {
		return nil, err
	}
	return l.start(ours, exec.Command(l.binary, append([]string{command, file}, args...)...))
}

// alive returns an error, which quotes the log, if the process has ended. A flood of log is an error too.
func (p *process) alive() error {
	select {
	case <-p.exited:
		log := p.log()
		return fmt.Errorf("%s ended (%s); %s ends:\n%s", p.name, p.cmd.ProcessState, p.logFile, log[max(0, len(log)-2000):])
	default:
	}
	if info, err := os.Stat(p.logFile); err == nil && info.Size() > 50<<20 {
		return fmt.Errorf("%s is filling %s, as if every record failed", p.name, p.logFile)
	}
	return nil
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) signal(signal syscall.Signal) {
	select {
	case <-p.exited:
	default:
		for _, member := range p.tree() {
			_ = syscall.Kill(member.pid, signal) // fails only if it has just ended
		}
	}
}

func (p *process) pause()  { p.signal(syscall.SIGSTOP) }
func (p *process) resume() { p.signal(syscall.SIGCONT) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// cpu is the user and system time spent so far, or in all once the process has ended.
func (p *process) cpu() (total time.Duration) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
	default:
	}
	for _, member := range p.tree() {
		total += member.cpu
	}
	return total
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMB is the sum of each process's most resident memory so far. Ask before it ends.
func (p *process) peakMB() (total float64) {
	for _, member := range p.tree() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", member.pid))
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseFloat(string(match[1]), 64)
			total += kib * 1024 / 1e6
		}
	}
	return total
}

// tree returns the process and its descendants, parents first.
func (p *process) tree() (members []procStat) {
	byParent := map[int][]procStat{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if stat, ok := parseStat(text); ok && stat.pid == p.cmd.Process.Pid {
			members = append(members, stat)
		} else if ok {
			byParent[stat.parent] = append(byParent[stat.parent], stat)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, byParent[members[i].pid]...)
	}
	return members
}

type procStat struct {
	pid, parent int
	cpu         time.Duration // with that of the children it has waited for
}

// parseStat reads /proc/PID/stat, whose second field is a name that may hold spaces and parentheses.
func parseStat(text []byte) (stat procStat, ok bool) {
	const tick = 10 * time.Millisecond // USER_HZ
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if len(fields) < 15 {
		return stat, false
	}
	pid, _, _ := bytes.Cut(text, []byte(" "))
	stat.pid, _ = strconv.Atoi(string(pid))
	stat.parent, _ = strconv.Atoi(fields[1])
	for _, field := range fields[11:15] {
		ticks, _ := strconv.Atoi(field)
		stat.cpu += time.Duration(ticks) * tick
	}
	return stat, true
}
