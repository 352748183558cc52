package servers

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

var providers = map[string]string{
	"java":    "JDK 17",
	"javac":   "JDK 17",
	"keytool": "JDK 17",
	"mvn":     "Maven",
	"python3": "Python 3",
}

func requireTool(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		return fmt.Errorf("%s is not on PATH: install %s", name, providers[name])
	}
	return nil
}

// Run runs a tool to its end and returns its standard output. The error names a tool that is not installed, or
// quotes the last of what a failed one printed.
func Run(cmd *exec.Cmd) (string, error) {
	tool := cmd.Args[0]
	if providers[tool] != "" {
		if err := requireTool(tool); err != nil {
			return "", err
		}
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", tool, err, lastLines(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

// JavaTool is a java command tuned for a program that runs for seconds.
func JavaTool(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "java", slices.Concat([]string{c1Only, "-XX:+UseSerialGC"}, args)...)
}

// c1Only leaves out the optimising compiler, which halves the CPU time of a start.
const c1Only = "-XX:TieredStopAtLevel=1"

// addOpens opens a JDK module's packages, given as one space-separated list, to reflection.
func addOpens(module, packages string) []string {
	var flags []string
	for name := range strings.FieldsSeq(packages) {
		flags = append(flags, "--add-opens="+module+"/"+name+"=ALL-UNNAMED")
	}
	return flags
}

func lastLines(text string) string {
	const maxLines, maxWidth = 40, 400
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-maxLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), maxWidth)]
	}
	return strings.Join(lines, "\n")
}
