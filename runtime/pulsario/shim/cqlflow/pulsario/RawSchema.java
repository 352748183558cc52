package cqlflow.pulsario;

import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.common.schema.SchemaInfo;
import org.apache.pulsar.common.schema.SchemaType;

/** Declares a schema for bytes that are encoded already. */
final class RawSchema implements Schema<byte[]> {
    private final SchemaInfo info;

    private RawSchema(SchemaInfo info) {
        this.info = info;
    }

    /** Returns null where the frame says that there is no schema. */
    static Schema<byte[]> read(FrameReader in) {
        if (!in.flag()) {
            return null;
        }
        return new RawSchema(SchemaInfo.builder()
                .name(in.text()).type(SchemaType.valueOf(in.int32())).schema(in.bytes()).properties(in.map()).build());
    }

    static FrameWriter write(SchemaInfo info) {
        FrameWriter out = new FrameWriter().flag(info != null);
        if (info != null) {
            int type = Math.max(0, info.getType().getValue()); // BYTES is NONE on the wire
            out.text(info.getName()).int32(type).bytes(info.getSchema()).map(info.getProperties());
        }
        return out;
    }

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
}
