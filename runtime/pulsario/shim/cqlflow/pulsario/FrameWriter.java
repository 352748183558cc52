package cqlflow.pulsario;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Map;

/** Builds the body of a frame. */
final class FrameWriter {
    static final int MAX_BYTES = 256 << 20;

    private ByteBuffer buffer = ByteBuffer.allocate(64);

    int size() {
        return buffer.position();
    }

    FrameWriter flag(boolean value) {
        room(1).put((byte) (value ? 1 : 0));
        return this;
    }

    FrameWriter int32(int value) {
        room(4).putInt(value);
        return this;
    }

    FrameWriter int64(long value) {
        room(8).putLong(value);
        return this;
    }

    FrameWriter bytes(byte[] value) {
        if (value == null) {
            return int32(-1);
        }
        int32(value.length).room(value.length).put(value);
        return this;
    }

    FrameWriter text(String value) {
        return bytes(value == null ? null : value.getBytes(UTF_8));
    }

    FrameWriter texts(Collection<String> values) {
        int32(values.size());
        values.forEach(this::text);
        return this;
    }

    FrameWriter map(Map<String, String> values) {
        if (values == null) {
            return int32(0);
        }
        int32(values.size());
        values.forEach((name, value) -> text(name).text(value));
        return this;
    }

    void writeTo(DataOutputStream out, int kind, int id) throws IOException {
        out.writeInt(size());
        out.writeByte(kind);
        out.writeInt(id);
        out.write(buffer.array(), 0, size());
    }

    private ByteBuffer room(int bytes) {
        if (buffer.remaining() < bytes) {
            if (bytes > MAX_BYTES - size()) {
                throw new IllegalArgumentException("a message or batch is over the limit of " + (MAX_BYTES >> 20) + " MiB");
            }
            int capacity = Math.min(MAX_BYTES, Math.max(2 * buffer.capacity(), size() + bytes));
            buffer = ByteBuffer.allocate(capacity).put(buffer.array(), 0, size());
        }
        return buffer;
    }
}
