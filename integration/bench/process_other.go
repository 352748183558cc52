//go:build !linux

package main

import "syscall"

// ownGroup lets the package compile where it cannot measure.
func ownGroup() *syscall.SysProcAttr { return nil }
