package kafka

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/runtime/config"
)

const (
	// prefetchTarget is the memory that one round of fetches, one to each broker, should decode to.
	prefetchTarget = 4 << 20
	// prefetchCeiling is how much may be decompressed and waiting before further batches are put off.
	prefetchCeiling = 16 << 20
	// recordOverhead is what franz-go allocates for a record beside its bytes.
	recordOverhead = 176

	firstFetchBytes = 64 << 10
	leastFetchBytes = 4 << 10
)

var errOverBudget = errors.New("too much is prefetched to decompress another batch")

// A budget bounds prefetching by its size in memory. Kafka's limits count bytes on the wire, for
// each broker, and those may decode to a thousand times as much. So the budget sizes each fetch by
// what the last ones decoded to, and when that guess proves far out it refuses to decompress the
// rest of the response, which franz-go then fetches again. One batch is always read whole.
type budget struct {
	minBytes, maxBytes, maxPartitionBytes int // as configured
	decompressor                          kgo.Decompressor

	mu           sync.Mutex
	wire, memory int // of the batches read since the last resize
	brokers      map[int32]struct{}
	waiting      int // decompressed and not yet polled
}

func newBudget(settings *config.Kafka) *budget {
	return &budget{
		minBytes: clamp(settings.FetchMinBytes, 1, prefetchTarget),
		maxBytes: max(settings.FetchMaxBytes, 1), maxPartitionBytes: max(settings.PartitionFetchMaxBytes, 1),
		decompressor: decompressor(), brokers: map[int32]struct{}{},
	}
}

func (b *budget) options() []kgo.Opt {
	total, perPartition := b.limits(firstFetchBytes)
	return []kgo.Opt{
		kgo.FetchMinBytes(int32(b.minBytes)), kgo.FetchMaxBytes(total), kgo.FetchMaxPartitionBytes(perPartition),
		kgo.WithHooks(b), kgo.WithDecompressor(b),
	}
}

func (b *budget) limits(wanted int) (total, perPartition int32) {
	wanted = min(max(wanted, b.minBytes), b.maxBytes) // a fetch below minBytes always waits its full time
	return int32(wanted), int32(min(wanted, b.maxPartitionBytes))
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (b *budget) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.brokers[broker.NodeID] = struct{}{}
	b.wire += batch.CompressedBytes
	b.memory += batch.UncompressedBytes + batch.NumRecords*recordOverhead
}

// Decompress implements kgo.Decompressor.
func (b *budget) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	b.mu.Lock()
	full := b.waiting > prefetchCeiling
	b.mu.Unlock()
	if full {
		return nil, errOverBudget
	}
	data, err := b.decompressor.Decompress(src, codec)
	b.mu.Lock()
	b.waiting += len(data)
	b.mu.Unlock()
	return data, err
}

// polled releases bytes that have left the client, and sizes its next fetches.
func (b *budget) polled(client *kgo.Client, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = max(b.waiting-bytes, 0)
	if client.BufferedFetchRecords() == 0 {
		b.waiting = 0 // the rest was framing, or aborted
	}
	if b.memory > 0 {
		wanted := int(float64(prefetchTarget/len(b.brokers)) * float64(b.wire) / float64(b.memory))
		client.UpdateFetchMaxBytes(b.limits(clamp(wanted, leastFetchBytes, prefetchTarget)))
		b.wire, b.memory = 0, 0
	}
}
