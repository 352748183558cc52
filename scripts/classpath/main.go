// Classpath prints the Java classpath of Pulsar's jars, fetching them on first use.
package main

import (
	"context"
	"fmt"
	"os"

	"cqlflow/integration/servers"
)

func main() {
	classpath, err := servers.PulsarClasspath(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(classpath)
}
