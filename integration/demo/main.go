// Command demo starts Cassandra and Pulsar, runs the example in configs/ over its sample orders, prints
// what came of them, and removes the servers. Run it from the repository's root, with `make demo`.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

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

	step("cqlflow run configs/orders.yaml --until-idle 2s")
	run := exec.CommandContext(ctx, "bin/cqlflow", "run", "configs/orders.yaml", "--until-idle", "2s",
		"--set", "contactPoints="+node.Address, "--set", "pulsar.serviceUrl="+broker.ServiceURL, "--set", "http.address=off")
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	if err := run.Run(); err != nil {
		return fmt.Errorf("cqlflow: %w", err)
	}

	step("SELECT JSON * FROM shop.orders")
	if err := printRows(db, "SELECT JSON * FROM shop.orders"); err != nil {
		return err
	}
	step("Removing the servers")
	return nil
}

func step(text string) { fmt.Printf("\n== %s\n", text) }
