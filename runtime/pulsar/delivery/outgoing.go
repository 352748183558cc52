package delivery

import (
	"encoding/binary"
	"math"

	"github.com/spaolacci/murmur3"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
)

// BatchOrderingKey is that of every batch of changes. A broker gives a whole batch to the Key_Shared consumer that its
// key picks, so batches with different keys would share a row's changes out among consumers.
const BatchOrderingKey = "cqlflow"

// RoutingHash picks a published message's partition, modulo their number, in every run
// mode. It is Java's Murmur3_32Hash. Java's own routers hash the message key and never the ordering
// key, which would part a partition's rows from its deletes.
func RoutingHash(partitionKey []byte) int32 {
	hash := murmur3.New32()
	_, _ = hash.Write(partitionKey)
	return int32(hash.Sum32() & math.MaxInt32)
}

// OutgoingSchema is STRING for JSON, and for Avro what Java registers for Schema.KeyValue(AVRO, AVRO, SEPARATED).
func OutgoingSchema(avro *functions.AvroSchemas) *pulsarschema.Info {
	if avro == nil {
		number, _ := pulsarschema.TypeByName("STRING")
		return &pulsarschema.Info{Type: number}
	}
	number, _ := pulsarschema.TypeByName("KEY_VALUE")
	info := &pulsarschema.Info{Type: number, Properties: map[string]string{"kv.encoding.type": "SEPARATED"}}
	for _, half := range [][2]string{{"key", avro.Key}, {"value", avro.Value}} {
		name, definition := half[0], half[1]
		info.Data = append(binary.BigEndian.AppendUint32(info.Data, uint32(len(definition))), definition...)
		info.Properties[name+".schema.name"] = name
		info.Properties[name+".schema.type"] = "AVRO"
		info.Properties[name+".schema.properties"] = "{}"
	}
	return info
}
