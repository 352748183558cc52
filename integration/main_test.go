// Package integration tests cqlflow against real servers.
package integration

import (
	"os"
	"testing"

	"cqlflow/integration/servers"
)

func TestMain(m *testing.M) { os.Exit(servers.Main(m)) }
