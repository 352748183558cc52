import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.CompressionType;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.TypedMessageBuilder;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.KeyValueEncodingType;

/** Sends one request's messages through one producer. */
final class Produce {
    /** Sets a message's key and value. */
    private interface Filler<T> {
        void fill(TypedMessageBuilder<T> builder, JsonNode message) throws IOException;
    }

    private Produce() {}

    static List<String> send(PulsarClient client, JsonNode settings, JsonNode messages) throws Exception {
        JsonNode schema = settings.path("Schema");
        if (!schema.path("Kind").asText().equals("KEY_VALUE")) {
            Format format = Format.of(schema);
            return send(client.newProducer(format.encoded()), settings, messages,
                    (builder, message) -> setKey(builder, message.path("Key")).value(format.encode(message.path("Value"))));
        }
        Format key = Format.of(schema.path("Key"));
        Format value = Format.of(schema.path("Value"));
        KeyValueEncodingType encoding = KeyValueEncodingType.valueOf(schema.path("Name").asText());
        return send(client.newProducer(Schema.KeyValue(key.encoded(), value.encoded(), encoding)), settings, messages,
                (builder, message) -> {
                    if (message.path("NullPair").asBoolean()) {
                        setKey(builder, message.path("Key")).value(null);
                    } else {
                        builder.value(new KeyValue<>(key.encode(message.path("Key")), value.encode(message.path("Value"))));
                    }
                });
    }

    private static <T> List<String> send(ProducerBuilder<T> base, JsonNode settings, JsonNode messages, Filler<T> filler)
            throws Exception {
        try (Producer<T> producer = configure(base, settings).create()) {
            List<CompletableFuture<MessageId>> receipts = new ArrayList<>();
            for (JsonNode message : messages) {
                TypedMessageBuilder<T> builder = producer.newMessage();
                filler.fill(builder, message);
                message.path("Properties").properties().forEach(p -> builder.property(p.getKey(), p.getValue().asText()));
                if (message.has("EventMillis")) {
                    builder.eventTime(message.get("EventMillis").asLong());
                }
                receipts.add(builder.sendAsync());
            }
            producer.flush();
            return receipts.stream().map(receipt -> receipt.join().toString()).toList();
        }
    }

    private static <T> ProducerBuilder<T> configure(ProducerBuilder<T> builder, JsonNode settings) {
        // A long delay leaves it to the flush to end a batch, so that one call's messages share one.
        builder.topic(settings.path("Topic").asText())
                .blockIfQueueFull(true)
                .batchingMaxPublishDelay(10, TimeUnit.SECONDS)
                .enableBatching(!settings.path("Unbatched").asBoolean());
        int chunkSize = settings.path("ChunkSize").asInt();
        if (chunkSize > 0) {
            builder.enableBatching(false).enableChunking(true).chunkMaxMessageSize(chunkSize);
        }
        String compression = settings.path("Compression").asText();
        return compression.isEmpty() ? builder : builder.compressionType(CompressionType.valueOf(compression));
    }

    private static <T> TypedMessageBuilder<T> setKey(TypedMessageBuilder<T> builder, JsonNode key) throws IOException {
        if (key.isNull()) {
            return builder;
        }
        return key.has("raw") ? builder.keyBytes(key.get("raw").binaryValue()) : builder.key(key.get("text").asText());
    }
}
