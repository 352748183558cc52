package cqlflow.pulsario;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.functions.api.Record;

/**
 * One partition of what Pulsar's own consumer delivers. Only a record can acknowledge itself, so each is held till then.
 *
 * <p>That consumer may leave any time between two messages of a batch. Each is therefore passed on as an entry of its
 * own, with a serial number for its token.
 */
final class StockFeed extends Feed {
    /** About what a decoded record costs beside twice its payload. */
    private static final int RECORD_BYTES = 1024;

    private static final class Held {
        Record<?> record;
        Message<?> message;
        Place place;
        long serial;
        long bytes;
    }

    private final boolean ordered;
    private final AtomicLong heldBytes;
    private final BlockingQueue<Held> queue = new LinkedBlockingQueue<>();
    /** By ledger and entry, in order of arrival. */
    private final Map<List<Long>, List<Held>> held = new HashMap<>();
    private Held newest;
    private long acknowledged;
    private Held received;

    /** The feeds of one sink share heldBytes, and it is the caller of add who keeps that within bounds. */
    StockFeed(Pipe pipe, int number, boolean ordered, AtomicLong heldBytes) {
        super(pipe, number);
        this.ordered = ordered;
        this.heldBytes = heldBytes;
    }

    synchronized void add(Record<?> record, Message<?> message) {
        Held added = new Held();
        added.record = record;
        added.message = message;
        added.place = new Place(message.getMessageId());
        added.serial = newest == null ? 1 : newest.serial + 1;
        added.place.token = ByteBuffer.allocate(8).putLong(added.serial).array();
        added.bytes = RECORD_BYTES + 2L * message.size();
        if (newest == null || ordered && !added.place.follows(newest.place)) {
            startAfresh();
        }
        newest = added;
        held.computeIfAbsent(Arrays.asList(added.place.ledger, added.place.entry), entry -> new ArrayList<>()).add(added);
        heldBytes.addAndGet(added.bytes);
        queue.add(added);
    }

    /** Follows the broker, which is starting from the acknowledged position. */
    private void startAfresh() {
        held.values().forEach(entry -> entry.forEach(h -> heldBytes.addAndGet(-h.bytes)));
        held.clear();
        queue.clear();
        pipe.send(Kind.ACTIVE, number, new FrameWriter());
    }

    @Override
    Message<?> receive(int millis) throws InterruptedException {
        received = queue.poll(millis, TimeUnit.MILLISECONDS);
        return received == null ? null : received.message;
    }

    @Override
    Place placeOf(Message<?> justReceived) {
        return received.place;
    }

    @Override
    synchronized void acknowledge(List<Ack> acks) {
        for (Ack ack : acks) {
            // A record that failed at first is acknowledged out of turn, and stands for its siblings too.
            acknowledged = Math.max(acknowledged, ByteBuffer.wrap(ack.token).getLong());
            held.computeIfPresent(Arrays.asList(ack.ledger, ack.entry), (position, entry) -> release(entry, ack) ? null : entry);
        }
    }

    /** Reports whether nothing is left of the entry. */
    private boolean release(List<Held> entry, Ack ack) {
        for (Iterator<Held> records = entry.iterator(); records.hasNext(); ) {
            Held h = records.next();
            if (h.serial > acknowledged) {
                break;
            }
            if (h.place.index < 0 || !ack.remaining.get(h.place.index)) {
                h.record.ack();
                heldBytes.addAndGet(-h.bytes);
                records.remove();
            }
        }
        return entry.isEmpty();
    }

    /** The broker cannot be asked, so the answer shows only that this JVM is running. */
    @Override
    CompletableFuture<FrameWriter> probe() {
        return CompletableFuture.completedFuture(new FrameWriter().int64(-1).int64(-1).int64(-1).int64(-1));
    }
}
