import java.math.BigDecimal;
import java.util.Date;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints what Kafka Connect's JsonConverter makes of some values: a name, a space and the message on each line. */
final class ConnectEnvelopes {
    private static final Schema PLACE =
            SchemaBuilder.struct().field("city", Schema.STRING_SCHEMA).field("zip", Schema.INT32_SCHEMA).build();
    private static final Schema ORDER = SchemaBuilder.struct()
            .field("price", Decimal.schema(2))
            .field("day", org.apache.kafka.connect.data.Date.SCHEMA)
            .field("clock", Time.SCHEMA)
            .field("at", Timestamp.SCHEMA)
            .field("raw", Schema.BYTES_SCHEMA)
            .field("ratio", Schema.FLOAT32_SCHEMA)
            .field("place", PLACE)
            .field("prices", SchemaBuilder.array(Decimal.schema(2)).build())
            .field("stock", SchemaBuilder.map(Schema.STRING_SCHEMA, Schema.INT16_SCHEMA).build())
            .field("names", SchemaBuilder.map(Schema.INT32_SCHEMA, Schema.STRING_SCHEMA).build())
            .field("note", Schema.OPTIONAL_STRING_SCHEMA)
            .field("fee", Decimal.builder(2).optional().defaultValue(new BigDecimal("0.99")).build())
            .build();

    private ConnectEnvelopes() {}

    public static void main(String[] args) {
        Struct order = new Struct(ORDER)
                .put("price", new BigDecimal("-1234.50"))
                .put("day", new Date(1709164800000L))
                .put("clock", new Date(45045123L))
                .put("at", new Date(1709209845123L))
                .put("raw", new byte[] {(byte) 0xca, (byte) 0xfe})
                .put("ratio", 0.1f)
                .put("place", new Struct(PLACE).put("city", "K\u00f6ln").put("zip", 50667))
                .put("prices", List.of(new BigDecimal("1.25")))
                .put("stock", Map.of("x", (short) 3))
                .put("names", Map.of(1, "one"));
        print("order", Map.of(), ORDER, order);
        print("numeric", Map.of("decimal.format", "NUMERIC"), ORDER, order);
        print("nulls", Map.of("replace.null.with.default", "false"), ORDER, order);
        print("tombstone", Map.of(), SchemaBuilder.struct().optional().build(), null);
        for (int key = 1; key <= 4; key++) {
            print("key" + key, Map.of(), Schema.INT32_SCHEMA, key);
        }
    }

    private static void print(String name, Map<String, String> settings, Schema schema, Object value) {
        try (JsonConverter converter = new JsonConverter()) {
            converter.configure(settings, false);
            System.out.print(name + " ");
            System.out.writeBytes(converter.fromConnectData("topic", schema, value));
            System.out.println();
        }
    }
}
