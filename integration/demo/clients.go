package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/gocql/gocql"
)

func createTables(address, path string) (*gocql.Session, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	cluster := gocql.NewCluster(address)
	cluster.Timeout = time.Minute
	db, err := cluster.CreateSession()
	if err != nil {
		return nil, err
	}
	for statement := range strings.SplitSeq(strings.TrimRight(string(text), "; \r\n"), ";") {
		if err := db.Query(statement).Exec(); err != nil {
			db.Close()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return db, nil
}

func printRows(db *gocql.Session, query string) error {
	var rows []string
	iter := db.Query(query).Iter()
	for row := ""; iter.Scan(&row); {
		rows = append(rows, row)
	}
	if err := iter.Close(); err != nil {
		return err
	}
	if len(rows) == 0 {
		return errors.New("the table is empty")
	}
	slices.Sort(rows)
	fmt.Println(strings.Join(rows, "\n"))
	return nil
}

func connectPulsar(url string) (pulsar.Client, error) {
	return pulsar.NewClient(pulsar.ClientOptions{URL: url, Logger: pulsarlog.DefaultNopLogger()})
}

// publish sends the lines of a file in the form that `cqlflow try` reads.
func publish(ctx context.Context, client pulsar.Client, topic, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic})
	if err != nil {
		return err
	}
	defer producer.Close()
	for line := range bytes.Lines(text) {
		var sample struct {
			Key     string
			Value   *json.RawMessage
			Headers map[string]string
		}
		if err := json.Unmarshal(line, &sample); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		message := &pulsar.ProducerMessage{Key: sample.Key, Properties: sample.Headers}
		if sample.Value != nil {
			message.Payload = *sample.Value
		}
		if _, err := producer.Send(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

// receiveAll describes a topic's messages, from the first until it falls quiet.
func receiveAll(ctx context.Context, consumer pulsar.Consumer) (lines []string, err error) {
	const firstWait, quiet = 2 * time.Minute, 3 * time.Second
	for wait := firstWait; ; wait = quiet {
		select {
		case m := <-consumer.Chan():
			value := "null"
			if !m.IsNullValue() {
				value = string(m.Payload())
			}
			lines = append(lines, fmt.Sprintf("%-6s %s %s", m.Properties()["op"], m.Key(), value))
		case <-time.After(wait):
			if len(lines) == 0 {
				return nil, errors.New("no change arrived")
			}
			return lines, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
