package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

// cannotSave makes the source's saves fail, and sees its status give the reason. Half of its forms then kill the
// source, which has published what it could not record.
func (l *loop) cannotSave(s step, hold func(), reason string, breakIt, mend func()) bool {
	p := l.processes[source]
	l.await(effectWait, func() bool { return p.status().Received > 0 })
	breakIt()
	defer mend()
	seen := l.await(effectWait, func() bool { return strings.Contains(p.status().Reason, reason) })
	hold()
	if s.variant%2 == 0 {
		p.kill()
		mend()
		p.start()
	}
	return seen
}

// fullState lets the source write only the first few bytes of any file, as a full disk does.
func (l *loop) fullState(s step, hold func()) bool {
	limit := func(bytes string) func() {
		return func() {
			if p := l.processes[source]; p.cmd != nil && !p.ended() {
				_, err := servers.Run(exec.Command("prlimit", fmt.Sprint("--pid=", p.cmd.Process.Pid), "--fsize="+bytes+":"))
				check(l.t, err)
			}
		}
	}
	return l.cannotSave(s, hold, syscall.EFBIG.Error(), limit("40"), limit("unlimited"))
}

func (l *loop) readOnlyState(s step, hold func()) bool {
	permit := func(mode os.FileMode) func() {
		return func() { check(l.t, os.Chmod(l.stateDirectory(), mode)) }
	}
	return l.cannotSave(s, hold, syscall.EACCES.Error(), permit(0o500), permit(0o700))
}

// tornState cuts a state file short, and leaves a half-written replacement beside it. The source must refuse to
// start, and name the file. Deleting it, as the source advises, must lose nothing.
func (l *loop) tornState(s step, hold func()) bool {
	p := l.processes[source]
	path := filepath.Join(l.stateDirectory(), []string{"positions", "schema"}[s.variant%2])
	if !l.await(effectWait, func() bool { _, err := os.Stat(path); return err == nil }) {
		return false
	}
	p.kill()
	whole, err := os.ReadFile(path)
	check(l.t, err)
	torn := whole[:len(whole)*(s.variant/2)/3]
	check(l.t, errors.Join(os.WriteFile(path, torn, 0o600), os.WriteFile(path+".new", torn, 0o600)))
	p.start()
	if state := p.end(0); state.ExitCode() != 2 || !strings.Contains(string(p.printed), path+" is damaged") {
		l.t.Errorf("with a torn %s, the source ended with %s:\n%s", path, state, p.printed)
	}
	hold()
	check(l.t, os.Remove(path))
	p.start()
	return true
}

// fullCDC stops the source, and writes to a table that it does not publish until the node refuses. It sees a sink
// refused too.
func (l *loop) fullCDC(s step, hold func()) bool {
	ctx, p := l.t.Context(), l.processes[source]
	check(l.t, l.db.exec(ctx, "CREATE TABLE IF NOT EXISTS $ks.ballast (id int PRIMARY KEY, bulk blob) WITH cdc = true"))
	if s.variant%2 == 0 {
		p.kill()
		defer p.start()
	} else {
		p.signal(syscall.SIGSTOP)
		defer p.signal(syscall.SIGCONT)
	}
	bulk, refused := make([]byte, 300<<10), false
	for written := 0; written < 1000 && !refused; written++ {
		err := l.db.use(ctx, "INSERT INTO $ks.ballast (id, bulk) VALUES (0, ?)", func(q *gocql.Query) error { return q.Bind(bulk).Exec() })
		_, refused = errors.AsType[*gocql.RequestErrWriteFailure](err)
	}
	seen := refused && l.retries(l.processes[l.plan.sinks[s.variant/2%len(l.plan.sinks)]])
	hold()
	return seen
}
