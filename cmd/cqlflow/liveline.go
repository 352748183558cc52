package main

import (
	"fmt"
	"io"
)

// A liveLine is a line of progress that is drawn over and over. It shows only on a terminal.
type liveLine struct{ terminal io.Writer }

func newLiveLine(w io.Writer) liveLine {
	if canRedraw(w) {
		return liveLine{w}
	}
	return liveLine{io.Discard}
}

// show draws text without wrapping it, and leaves the cursor at its start so that a line of the log replaces it.
func (l liveLine) show(text string) { fmt.Fprintf(l.terminal, "\r\x1b[K\x1b[?7l%s\x1b[?7h\r", text) }

func (l liveLine) clear() { l.show("") }
