package cqlflow.pulsario;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** The child's acknowledgement of one entry. */
final class Ack {
    final long ledger;
    final long entry;
    final boolean cumulative;
    final byte[] token;
    /** No less than the size of the batch, or 0 if the whole entry is acknowledged. */
    final int batchSize;
    /** The messages of the batch that stay unacknowledged. */
    final BitSet remaining;

    private Ack(FrameReader in) {
        ledger = in.int64();
        entry = in.int64();
        cumulative = in.flag();
        token = in.bytes();
        byte[] bits = in.bytes();
        batchSize = 8 * bits.length;
        remaining = BitSet.valueOf(bits);
    }

    static List<Ack> readAll(FrameReader in) {
        List<Ack> acks = new ArrayList<>();
        while (in.hasMore()) {
            acks.add(new Ack(in));
        }
        return acks;
    }
}
