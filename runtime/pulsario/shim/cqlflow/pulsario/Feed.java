package cqlflow.pulsario;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.pulsar.client.api.Message;

/** Passes one partition's messages to the child, in whole entries and as far as the child has given permits. */
abstract class Feed {
    static final int POLL_MILLIS = 50;
    /**
     * Nothing marks the end of a batch whose last messages were acknowledged earlier. It has ended once this many
     * polls find nothing: several, since a pause of the JVM can make any one of them time out.
     */
    private static final int POLLS_AFTER_BATCH = 4;
    private static final int FRAME_BYTES = 128 << 10;
    /** How long a frame waits to fill while messages keep coming. */
    private static final long FRAME_NANOS = 5_000_000;
    private static final byte[] NO_SCHEMA = {};

    final Pipe pipe;
    final int number;
    volatile boolean closed;

    private int permits;

    // The rest belongs to the thread in run.
    private final List<Message<?>> messages = new ArrayList<>();
    private final List<Place> places = new ArrayList<>();
    private FrameWriter frame = new FrameWriter();
    private int framed;
    private long framedAt;
    private int emptyPolls;

    Feed(Pipe pipe, int number) {
        this.pipe = pipe;
        this.number = number;
    }

    /** Returns the next message, or null if none comes in time. */
    abstract Message<?> receive(int millis) throws Exception;

    Place placeOf(Message<?> justReceived) {
        return new Place(justReceived.getMessageId());
    }

    /** Reports whether what was received may be passed on. If not, it is dropped. */
    boolean isLive() {
        return true;
    }

    /** Is called over and over in place of receive while the feed is not live. */
    void idle() throws Exception {}

    /** Is told how many messages have just been passed on. */
    void passed(int count) {}

    /** Acknowledges entries, in order. */
    abstract void acknowledge(List<Ack> acks) throws Exception;

    /** Answers a PROBE. */
    abstract CompletableFuture<FrameWriter> probe() throws Exception;

    CompletableFuture<?> close() {
        closed = true;
        return Pipe.DONE;
    }

    final synchronized void permit(int count) {
        permits += count;
        notifyAll();
    }

    final void run() throws Exception {
        while (!closed) {
            if (!isLive()) {
                messages.clear();
                places.clear();
                flush();
                idle();
            } else if (!messages.isEmpty() || !isFrameDue() && hasPermit(0)) {
                poll();
            } else {
                flush();
                hasPermit(POLL_MILLIS);
            }
        }
    }

    private boolean isFrameDue() {
        return frame.size() >= FRAME_BYTES || framed > 0 && System.nanoTime() - framedAt >= FRAME_NANOS;
    }

    private synchronized boolean hasPermit(int waitMillis) throws InterruptedException {
        if (permits <= framed && waitMillis > 0) {
            wait(waitMillis);
        }
        return permits > framed;
    }

    private void poll() throws Exception {
        Message<?> message = receive(framed > 0 && messages.isEmpty() ? 1 : POLL_MILLIS);
        if (message == null) {
            if (++emptyPolls >= POLLS_AFTER_BATCH) {
                endEntry();
            }
            flush();
            return;
        }
        emptyPolls = 0;
        Place place = placeOf(message);
        if (!places.isEmpty() && !place.continues(places.get(places.size() - 1))) {
            endEntry();
            if (frame.size() >= FRAME_BYTES) {
                flush();
            }
        }
        messages.add(message);
        places.add(place);
        if (place.endsEntry()) {
            endEntry();
        }
    }

    private void endEntry() throws ReflectiveOperationException {
        if (messages.isEmpty()) {
            return;
        }
        Message<?> first = messages.get(0);
        Place place = places.get(0);
        byte[] version = first.getSchemaVersion();
        // Every client versions its batches, so a batch without a version has no schema.
        if (version == null && (place.index >= 0 || Internals.hasSchemaVersion(first))) {
            version = NO_SCHEMA;
        }
        frame.int64(place.ledger).int64(place.entry).int32(place.batchSize).bytes(place.token)
                .bytes(version).text(first.getProducerName()).int64(first.getPublishTime()).int32(messages.size());
        for (int i = 0; i < messages.size(); i++) {
            Message<?> m = messages.get(i);
            frame.int32(places.get(i).index).flag(m.hasBase64EncodedKey()).text(m.getKey()).bytes(m.getOrderingKey())
                    .int64(m.getEventTime()).map(m.getProperties()).bytes(m.getData());
        }
        if (framed == 0) {
            framedAt = System.nanoTime();
        }
        framed += messages.size();
        messages.clear();
        places.clear();
    }

    private void flush() throws InterruptedException {
        if (framed == 0) {
            return;
        }
        pipe.awaitRoom();
        synchronized (this) {
            if (isLive()) {
                permits -= framed;
                pipe.send(Kind.ENTRIES, number, frame);
                passed(framed);
            }
        }
        frame = new FrameWriter();
        framed = 0;
    }
}
