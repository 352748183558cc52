// Command demo starts Cassandra and Pulsar, runs the examples in configs/ over their sample orders, prints
// the rows and the changes that came of them, and removes the servers. Run it from the repository's root, with `make demo`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/apache/pulsar-client-go/pulsar"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := demo(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context) error {
	step("Starting Cassandra and Pulsar on loopback (the first run downloads them)")
	var node *servers.Cassandra
	var broker *servers.Pulsar
	var starting errgroup.Group
	starting.Go(func() (err error) {
		node, err = servers.StartCassandra(ctx, servers.Options{QuickStart: true})
		return err
	})
	starting.Go(func() (err error) {
		broker, err = servers.StartPulsar(ctx, servers.Options{QuickStart: true})
		return err
	})
	err := starting.Wait()
	if node != nil {
		defer node.Close()
	}
	if broker != nil {
		defer broker.Close()
	}
	if err != nil {
		return err
	}
	return show(ctx, node, broker)
}

func show(ctx context.Context, node *servers.Cassandra, broker *servers.Pulsar) error {
	step("Creating the table of configs/orders.cql")
	db, err := createTables(node.Address, "configs/orders.cql")
	if err != nil {
		return err
	}
	defer db.Close()
	client, err := connectPulsar(broker.ServiceURL)
	if err != nil {
		return err
	}
	defer client.Close()

	step("Publishing configs/orders.jsonl: six orders, an update to o-1001 and a delete of o-1003")
	if err := publish(ctx, client, "orders", "configs/orders.jsonl"); err != nil {
		return err
	}

	changes, err := client.Subscribe(pulsar.ConsumerOptions{Topic: "order-changes", SubscriptionName: "demo"})
	if err != nil {
		return err
	}
	defer changes.Close()

	step("cqlflow run configs/orders.yaml configs/orders-changes.yaml")
	running, stop := context.WithCancel(ctx)
	defer stop()
	run := cqlflow(running, node, broker)
	if err := run.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() {
		exited <- run.Wait()
		stop()
	}()
	lines, err := receiveAll(running, changes)
	stop()
	if waited := <-exited; !run.ProcessState.Success() {
		return fmt.Errorf("cqlflow: %w", waited)
	}
	if err != nil {
		return err
	}

	step("SELECT JSON * FROM shop.orders")
	if err := printRows(db, "SELECT JSON * FROM shop.orders"); err != nil {
		return err
	}
	step("The rows' changes, back on the topic order-changes")
	fmt.Println(strings.Join(lines, "\n"))
	step("Removing the servers")
	return nil
}

// cqlflow is the sink and the source in one process, which the end of ctx asks to stop.
func cqlflow(ctx context.Context, node *servers.Cassandra, broker *servers.Pulsar) *exec.Cmd {
	run := exec.CommandContext(ctx, "bin/cqlflow", "run", "configs/orders.yaml", "configs/orders-changes.yaml")
	run.Env = append(os.Environ(),
		"CQLFLOW_CFG_CONTACT_POINTS="+node.Address,
		"CQLFLOW_CFG_PULSAR_SERVICE_URL="+broker.ServiceURL,
		"CQLFLOW_CFG_PULSAR_ADMIN_URL="+broker.AdminURL,
		"CQLFLOW_CFG_HTTP_ADDRESS=off",
		"CQLFLOW_CFG_CDC_DDL_TOPIC=off",
		"CQLFLOW_CFG_CDC_DIRECTORY="+node.CDCDirectory(),
		"CQLFLOW_CFG_CDC_STATE_DIRECTORY="+filepath.Join(node.Dir, "cqlflow-state"))
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	run.Cancel = func() error { return run.Process.Signal(syscall.SIGTERM) }
	return run
}

func step(text string) { fmt.Printf("\n== %s\n", text) }
