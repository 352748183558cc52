//go:build ops

package integration

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A browser is one tab of headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *os.File
	answers *bufio.Reader
	id      int
	session string

	requested  []string // URLs
	complaints []string // exceptions, dialogs, and what the console shows as an error
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--hide-scrollbars",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // without which it does not start as root
	}
	commands, to, err := os.Pipe()
	check(t, err)
	from, answers, err := os.Pipe()
	check(t, err)
	cmd := exec.Command("chromium", append(args, "about:blank")...)
	cmd.ExtraFiles = []*os.File{commands, answers}
	chromium := startCommand(t, cmd)
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		to.Close() // which ends it and its children
		chromium.wait(0)
		from.Close()
	})

	b := &browser{t: t, to: to, from: from, answers: bufio.NewReader(from)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", params{}, nil)
	}
	return b
}

// call decodes the answer into result unless that is nil, and notes the events that come before it.
func (b *browser) call(method string, with params, result any) {
	b.t.Helper()
	b.id++
	command := params{"id": b.id, "method": method, "params": with}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	check(b.t, err)
	_, err = b.to.Write(append(text, 0))
	check(b.t, err)
	check(b.t, b.from.SetReadDeadline(time.Now().Add(patience)))
	for {
		text, err := b.answers.ReadBytes(0)
		check(b.t, err)
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct{ Request, Entry struct{ URL, Level string } }
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		case message.ID == b.id:
			if result != nil {
				check(b.t, json.Unmarshal(message.Result, result))
			}
			return
		case message.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Method == "Page.javascriptDialogOpening", message.Params.Entry.Level == "error":
			b.complaints = append(b.complaints, string(text))
		}
	}
}

// eval returns the value of an expression as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct {
		Result struct{ Value, Description string }
	}
	b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")"}, &answer)
	if answer.Result.Description != "" {
		b.t.Fatalf("%s: %s", expression, answer.Result.Description)
	}
	return answer.Result.Value
}

// awaitText waits until the user can read a text in an element that the selector finds.
func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	eventually(b.t, selector+" to show "+text, func() bool {
		if len(b.complaints) > 0 {
			b.t.Fatal(b.complaints)
		}
		return strings.Contains(b.eval("[...document.querySelectorAll('"+selector+"')].filter(e => e.checkVisibility()).map(e => e.innerText)"), text)
	})
}

func (b *browser) emulate(width int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": width < 500}, nil)
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (b *browser) screenshot(path string) {
	var layout struct{ CSSContentSize params }
	b.call("Page.getLayoutMetrics", params{}, &layout)
	layout.CSSContentSize["scale"] = 1
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", params{"clip": layout.CSSContentSize, "captureBeyondViewport": true}, &picture)
	check(b.t, os.WriteFile(path, picture.Data, 0o644))
}
