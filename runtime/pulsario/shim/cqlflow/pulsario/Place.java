package cqlflow.pulsario;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.apache.pulsar.client.api.MessageId;

/**
 * The parts of a message id. Every client turns an id into the protocol's MessageIdData and back, so nothing need be
 * kept of a message in order to acknowledge it.
 */
final class Place {
    // The tags of MessageIdData's fields.
    private static final int LEDGER = 1 << 3;
    private static final int ENTRY = 2 << 3;
    private static final int BATCH_INDEX = 4 << 3;
    private static final int BATCH_SIZE = 6 << 3;
    private static final int FIRST_CHUNK = 7 << 3 | 2;

    long ledger;
    long entry;
    /** Is -1 outside a batch. */
    int index = -1;
    int batchSize = 1;
    /** What else it takes to acknowledge the message, such as the whole id of one that came in chunks, or null. */
    byte[] token;

    private int offset;

    Place(MessageId id) {
        byte[] data = id.toByteArray();
        while (offset < data.length && token == null) {
            long tag = readNumber(data);
            long value = readNumber(data);
            if (tag == LEDGER) {
                ledger = value;
            } else if (tag == ENTRY) {
                entry = value;
            } else if (tag == BATCH_INDEX) {
                index = (int) value;
            } else if (tag == BATCH_SIZE) {
                batchSize = Math.max(1, (int) value);
            } else if (tag == FIRST_CHUNK) {
                token = data;
            }
        }
    }

    /** Makes the id of a whole entry. */
    static MessageId id(long ledger, long entry) throws IOException {
        return parse(LEDGER, ledger, ENTRY, entry);
    }

    /** Makes the id of one message of a batch. */
    static MessageId id(long ledger, long entry, int index, int batchSize) throws IOException {
        return parse(LEDGER, ledger, ENTRY, entry, BATCH_INDEX, index, BATCH_SIZE, batchSize);
    }

    /** Reports whether this message comes later in the same entry. */
    boolean continues(Place earlier) {
        return ledger == earlier.ledger && entry == earlier.entry && index > earlier.index;
    }

    boolean follows(Place earlier) {
        return ledger > earlier.ledger || ledger == earlier.ledger && entry > earlier.entry || continues(earlier);
    }

    boolean endsEntry() {
        return token != null || index < 0 || index == batchSize - 1;
    }

    private long readNumber(byte[] data) {
        long value = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = data[offset++];
            value |= (next & 0x7FL) << shift;
            if (next >= 0) {
                return value;
            }
        }
    }

    private static MessageId parse(long... numbers) throws IOException {
        ByteArrayOutputStream data = new ByteArrayOutputStream();
        for (long number : numbers) {
            long rest = number;
            for (; (rest & ~0x7FL) != 0; rest >>>= 7) {
                data.write((int) rest & 0x7F | 0x80);
            }
            data.write((int) rest);
        }
        return MessageId.fromByteArray(data.toByteArray());
    }
}
