package pulsar

import (
	"reflect"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

// lateEntryTime is far longer than the library takes to unpack an entry.
const lateEntryTime = 10 * time.Second

// releaseLateEntry follows the Close of a consumer made with EnableZeroQueueConsumer. An entry that the
// library was unpacking just then would wait for ever to be queued, and with it the whole connection.
func releaseLateEntry(closed pulsar.Consumer) {
	queue := private(private(reflect.ValueOf(closed), "pc"), "queueCh")
	go reflect.Select([]reflect.SelectCase{
		{Dir: reflect.SelectRecv, Chan: queue},
		{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(time.After(lateEntryTime))},
	})
}
