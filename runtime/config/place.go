package config

import (
	"fmt"
	"strings"
)

// A layer is a source of settings. Later ones override earlier ones.
type layer uint8

const (
	fromFile layer = iota
	fromSecrets
	fromEnvironment
	fromFlag
)

// A place is where a key was set.
type place struct {
	layer layer
	file  string // as Problem.File
	line  int
}

func (p place) String() string {
	if p.line > 0 {
		return fmt.Sprintf("on line %d", p.line)
	}
	return "by " + p.file
}

// places remembers where keys and their parents were set, and none of their values.
type places struct {
	file  string
	byKey map[string]place
}

// add records a key, and gives its place to those of its parents that have none.
func (ps places) add(key string, at place) {
	ps.byKey[key] = at
	for key = parentOf(key); key != ""; key = parentOf(key) {
		if _, known := ps.byKey[key]; !known {
			ps.byKey[key] = at
		}
	}
}

func (ps places) find(key string) place {
	for ; key != ""; key = parentOf(key) {
		if at, ok := ps.byKey[key]; ok {
			return at
		}
	}
	return place{file: ps.file}
}

func parentOf(key string) string { return key[:max(0, strings.LastIndexByte(key, '.'))] }
