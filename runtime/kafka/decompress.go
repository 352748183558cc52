package kafka

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/codec"
)

// decompressor stops at codec.MaxBatchBytes. franz-go bounds only the one that a client makes for
// itself, so this is taken from a client that never connects.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(codec.MaxBatchBytes))
	if err != nil {
		panic(fmt.Sprintf("the Kafka client library refuses the limit on a batch: %v", err))
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

// oversizeError explains the fetch of a batch that is past the limit. It returns nil for any other error.
func oversizeError(err error) error {
	batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	if !ok {
		return nil
	}
	return permanentf("the batch at %s/%d@%d decompresses to more than the limit of %d MiB; have its producer send smaller batches, "+
		"and to pass over this one, move the group's offset from %[3]d to %[5]d with kafka-consumer-groups --reset-offsets",
		batch.Topic, batch.Partition, batch.Offset, codec.MaxBatchBytes>>20, batch.NextOffset)
}
