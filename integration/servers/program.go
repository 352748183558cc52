package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Program returns the path of the cqlflow under test: $CQLFLOW_TEST_BINARY, or else one built on first use.
func Program() (string, error) { return program() }

var program = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("CQLFLOW_TEST_BINARY"); path != "" {
		return path, nil
	}
	module, err := Run(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(strings.TrimSpace(module)), "bin", "cqlflow-test")
	build := exec.Command("go", "build", "-o", path, "cqlflow/cmd/cqlflow")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err = Run(build)
	return path, err
})
