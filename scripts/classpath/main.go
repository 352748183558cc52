// Classpath prints the Java classpath of Pulsar's and Kafka's jars, fetching them on first use.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cqlflow/integration/servers"
)

func main() {
	pulsar, pulsarErr := servers.PulsarClasspath(context.Background())
	kafka, kafkaErr := servers.KafkaClasspath(context.Background())
	if err := errors.Join(pulsarErr, kafkaErr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(pulsar + string(os.PathListSeparator) + kafka)
}
