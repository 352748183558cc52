package cqlflow.pulsario;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;

/** One frame from the child. Reading past its end throws BufferUnderflowException. */
final class FrameReader {
    final int kind;
    final int id;
    private final ByteBuffer body;

    FrameReader(DataInputStream in) throws IOException {
        int length = in.readInt();
        if (length < 0 || length > FrameWriter.MAX_BYTES) {
            throw new IOException("cqlflow sent a frame of " + Integer.toUnsignedString(length) + " bytes");
        }
        kind = in.readUnsignedByte();
        id = in.readInt();
        body = ByteBuffer.allocate(length);
        in.readFully(body.array());
    }

    boolean hasMore() {
        return body.hasRemaining();
    }

    boolean flag() {
        return body.get() != 0;
    }

    int int32() {
        return body.getInt();
    }

    long int64() {
        return body.getLong();
    }

    byte[] bytes() {
        int length = int32();
        if (length == -1) {
            return null;
        }
        if (length < 0 || length > body.remaining()) {
            throw new BufferUnderflowException();
        }
        byte[] value = new byte[length];
        body.get(value);
        return value;
    }

    String text() {
        byte[] value = bytes();
        return value == null ? null : new String(value, UTF_8);
    }

    Map<String, String> map() {
        Map<String, String> values = new LinkedHashMap<>();
        for (int left = int32(); left > 0; left--) {
            values.put(text(), text());
        }
        return values;
    }
}
