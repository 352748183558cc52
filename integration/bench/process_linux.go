package main

import "syscall"

// ownGroup keeps a terminal's interrupt from a child, and has the child killed if this program is.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
