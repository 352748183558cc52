import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.Date;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.schema.SchemaDefinition;
import org.apache.pulsar.client.impl.schema.StringSchema;
import org.apache.pulsar.common.schema.SchemaInfo;

/** One of Pulsar's schemas, fed from the text form of its values. */
record Format(SchemaInfo info, Parser<byte[]> encoder) {
    /** Turns text into a value. */
    interface Parser<T> {
        T parse(String text) throws IOException;
    }

    private static final ObjectMapper EXACT_JSON = new ObjectMapper()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS, DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .configure(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES, false);

    static Format of(JsonNode spec) throws Exception {
        String kind = spec.path("Kind").asText();
        String name = spec.path("Name").asText();
        String definition = spec.path("Definition").asText();
        return switch (kind) {
            case "" -> of(Schema.BYTES, text -> text.getBytes(StandardCharsets.UTF_8));
            case "STRING" -> of(name.isEmpty() ? Schema.STRING : new StringSchema(Charset.forName(name)), text -> text);
            case "BOOLEAN" -> of(Schema.BOOL, text -> EXACT_JSON.readValue(text, Boolean.class));
            case "INT8" -> of(Schema.INT8, Byte::valueOf);
            case "INT16" -> of(Schema.INT16, Short::valueOf);
            case "INT32" -> of(Schema.INT32, Integer::valueOf);
            case "INT64" -> of(Schema.INT64, Long::valueOf);
            case "FLOAT" -> of(Schema.FLOAT, Float::valueOf);
            case "DOUBLE" -> of(Schema.DOUBLE, Double::valueOf);
            case "DATE" -> of(Schema.DATE, text -> Date.from(Instant.parse(text)));
            case "TIME" -> of(Schema.TIME, text -> new Time(Instant.parse(text).toEpochMilli()));
            case "TIMESTAMP" -> of(Schema.TIMESTAMP, text -> Timestamp.from(Instant.parse(text)));
            case "INSTANT" -> of(Schema.INSTANT, Instant::parse);
            case "LOCAL_DATE" -> of(Schema.LOCAL_DATE, LocalDate::parse);
            case "LOCAL_TIME" -> of(Schema.LOCAL_TIME, LocalTime::parse);
            case "LOCAL_DATE_TIME" -> of(Schema.LOCAL_DATE_TIME, LocalDateTime::parse);
            case "JSON" -> of(Schema.JSON(defined(definition)), EXACT_JSON::readTree);
            case "AVRO" -> avro(definition);
            case "PROTOBUF" -> Protobufs.describedByAvro(spec.path("Descriptors").binaryValue(), name);
            case "PROTOBUF_NATIVE" -> Protobufs.describedNatively(spec.path("Descriptors").binaryValue(), name);
            case "PROTOBUF_CLASS" -> Protobufs.generated(name);
            default -> throw new IllegalArgumentException("schema " + kind + " cannot be used here");
        };
    }

    static <T> Format of(Schema<T> schema, Parser<T> parser) {
        return new Format(schema.getSchemaInfo(), text -> schema.encode(parser.parse(text)));
    }

    private static Format avro(String definition) {
        org.apache.avro.Schema type = new org.apache.avro.Schema.Parser().parse(definition);
        GenericDatumReader<Object> reader = new GenericDatumReader<>(type);
        return of(Schema.AVRO(defined(definition)), text -> reader.read(null, DecoderFactory.get().jsonDecoder(type, text)));
    }

    private static SchemaDefinition<Object> defined(String definition) {
        return SchemaDefinition.builder().withJsonDef(definition).build();
    }

    /** Returns the bytes for a datum, which is null or holds "text" or "raw". */
    byte[] encode(JsonNode datum) throws IOException {
        if (datum.isNull()) {
            return null;
        }
        return datum.has("raw") ? datum.get("raw").binaryValue() : encoder.parse(datum.get("text").asText());
    }

    /** Returns a schema that registers as this one, for values that are encoded already. */
    Schema<byte[]> encoded() {
        return new Schema<>() {
            @Override
            public byte[] encode(byte[] message) {
                return message;
            }

            @Override
            public SchemaInfo getSchemaInfo() {
                return info;
            }

            @Override
            public Schema<byte[]> clone() {
                return this;
            }
        };
    }
}
