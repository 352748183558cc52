import com.google.protobuf.MessageOrBuilder;
import com.google.protobuf.util.JsonFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.avro.generic.GenericContainer;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.schema.GenericObject;
import org.apache.pulsar.client.impl.PulsarClientImpl;
import org.apache.pulsar.common.naming.TopicName;
import org.apache.pulsar.common.schema.KeyValue;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** Reads a topic from its start with AUTO_CONSUME. */
final class Consume {
    private Consume() {}

    static List<Map<String, Object>> read(PulsarClient client, String topic, int count) throws Exception {
        List<Map<String, Object>> received = new ArrayList<>();
        try (Reader<?> reader =
                client.newReader(readerSchema(client, topic)).topic(topic).startMessageId(MessageId.earliest).create()) {
            while (received.size() < count) {
                Message<?> message = reader.readNext(1, TimeUnit.MINUTES);
                if (message == null) {
                    throw new TimeoutException(topic + " gave " + received.size() + " of " + count + " messages");
                }
                Map<String, Object> fields = describe(message);
                fields.put("Schema", writerSchema(client, topic, message.getSchemaVersion()));
                received.add(fields);
            }
        }
        return received;
    }

    /** AUTO_CONSUME refuses a PROTOBUF topic, whose schema is not enough to decode it. */
    private static Schema<?> readerSchema(PulsarClient client, String topic) {
        SchemaType type = ((PulsarClientImpl) client).getSchema(topic).join().map(SchemaInfo::getType).orElse(SchemaType.NONE);
        return type == SchemaType.PROTOBUF ? Schema.BYTES : Schema.AUTO_CONSUME();
    }

    private static Map<String, Object> describe(Message<?> message) throws IOException {
        Map<String, Object> fields = new HashMap<>();
        fields.put("Key", message.hasKey() ? text(message.getKeyBytes()) : null);
        fields.put("KeyIsBase64", message.hasBase64EncodedKey());
        fields.put("Payload", message.getData());
        fields.put("Properties", message.getProperties());
        fields.put("EventMillis", message.getEventTime());
        try {
            Object value = message.getValue();
            if (value instanceof GenericObject wrapper && wrapper.getNativeObject() instanceof KeyValue<?, ?> pair) {
                fields.put("Key", text(pair.getKey()));
                fields.put("Value", text(pair.getValue()));
            } else {
                fields.put("Value", text(value));
            }
        } catch (RuntimeException e) {
            fields.put("DecodeError", Main.describe(e));
        }
        return fields;
    }

    /** Asks the broker, as the message's own reader schema is rebuilt by the client and exists only for some types. */
    private static Map<String, Object> writerSchema(PulsarClient client, String topic, byte[] version) {
        if (version == null || version.length == 0) {
            return null;
        }
        SchemaInfo info = ((PulsarClientImpl) client).getLookup().getSchema(TopicName.get(topic), version).join().orElseThrow();
        return Map.of("Type", info.getType().name(), "Data", info.getSchema(), "Properties", info.getProperties());
    }

    private static String text(Object value) throws IOException {
        if (value instanceof GenericObject wrapper) {
            return text(wrapper.getNativeObject());
        } else if (value instanceof byte[] bytes) {
            return new String(bytes, StandardCharsets.UTF_8);
        } else if (value instanceof Date date) {
            return Instant.ofEpochMilli(date.getTime()).toString();
        } else if (value instanceof MessageOrBuilder message) {
            return JsonFormat.printer().preservingProtoFieldNames().omittingInsignificantWhitespace().print(message);
        } else if (value instanceof GenericContainer avro) {
            return avroJson(avro);
        }
        return value == null ? null : value.toString();
    }

    private static String avroJson(GenericContainer value) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        Encoder encoder = EncoderFactory.get().jsonEncoder(value.getSchema(), out);
        new GenericDatumWriter<>(value.getSchema()).write(value, encoder);
        encoder.flush();
        return out.toString(StandardCharsets.UTF_8);
    }
}
