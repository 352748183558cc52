package integration

import (
	"slices"
	"testing"

	library "github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
)

// A spoiler stands where a producer would encrypt, and leaves bytes that do not decompress.
type spoiler struct{ crypto.MessageCrypto }

func (spoiler) AddPublicKeyCipher([]string, crypto.KeyReader) error { return nil }

func (spoiler) Encrypt([]string, crypto.KeyReader, crypto.MessageMetadataSupplier, []byte) ([]byte, error) {
	return []byte("not zstd"), nil
}

func TestPulsarLeavesADamagedEntryUnacknowledged(t *testing.T) {
	r := newPulsarRig(t)
	r.close(r.subscribe())
	r.publishNumbers(r.topic, 0, 0, 1)
	r.publish(library.ProducerOptions{CompressionType: library.ZSTD, Encryption: &library.ProducerEncryptionInfo{
		Keys: []string{"none"}, KeyReader: crypto.NewFileKeyReader("", ""), MessageCrypto: spoiler{},
	}}, 0, &library.ProducerMessage{Payload: []byte("1")})
	r.publishNumbers(r.topic, 0, 2, 3)

	c := r.subscribe()
	for values := []string{}; !slices.Contains(values, "2"); {
		records := r.receive(c, 1)
		for _, record := range records {
			values = append(values, string(record.Value.Data))
		}
		pulsarAck(c, records...)
	}
	r.close(c)
	r.eventually("no more than the damaged entry is left", func() bool { return r.counts().MsgBacklog <= 1 })
	if counts := r.counts(); counts.MsgBacklog != 1 || counts.MsgOutCounter < 4 {
		t.Errorf("the broker has %+v, want the damaged entry sent twice and still owed", counts)
	}
}
