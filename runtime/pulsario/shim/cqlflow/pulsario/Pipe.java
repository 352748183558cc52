package cqlflow.pulsario;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;

/** Frames to and from the child. A child that stands still never holds up a thread of the Pulsar client. */
final class Pipe {
    private static final int MAX_QUEUED_BYTES = 1 << 20;
    private static final int BUFFER_BYTES = 64 << 10;

    /** Serves one kind of call without blocking. The answer is its result if that is a FrameWriter, else empty. */
    interface Service {
        CompletableFuture<?> serve(FrameReader call) throws Exception;
    }

    static final CompletableFuture<?> DONE = CompletableFuture.completedFuture(null);

    private static final class Queued {
        final int kind;
        final int id;
        final FrameWriter body;

        Queued(int kind, int id, FrameWriter body) {
            this.kind = kind;
            this.id = id;
            this.body = body;
        }
    }

    private final Map<Integer, Service> services = new ConcurrentHashMap<>();
    private final Queue<Queued> queue = new ArrayDeque<>();
    private long queuedBytes;
    private boolean closed;

    void offer(int kind, Service service) {
        services.put(kind, service);
    }

    /** Queues a frame at once. */
    synchronized void send(int kind, int id, FrameWriter body) {
        if (!closed) {
            queue.add(new Queued(kind, id, body));
            queuedBytes += body.size();
            notifyAll();
        }
    }

    /** Waits until little is queued. It comes before each frame of messages. */
    synchronized void awaitRoom() throws InterruptedException {
        while (queuedBytes > MAX_QUEUED_BYTES && !closed) {
            wait();
        }
    }

    synchronized void close() {
        closed = true;
        queue.clear();
        notifyAll();
    }

    /** Writes frames until the pipe is closed. */
    void writeAll(OutputStream stream) throws IOException, InterruptedException {
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(stream, BUFFER_BYTES))) {
            for (Queued frame = take(); frame != null; frame = take()) {
                frame.body.writeTo(out, frame.kind, frame.id);
                if (isDrained()) {
                    out.flush();
                }
            }
        }
    }

    private synchronized boolean isDrained() {
        return queue.isEmpty();
    }

    private synchronized Queued take() throws InterruptedException {
        while (queue.isEmpty() && !closed) {
            wait();
        }
        Queued frame = queue.poll();
        if (frame != null) {
            queuedBytes -= frame.body.size();
            notifyAll();
        }
        return frame;
    }

    /** Serves calls in order, and ends with EOFException when the child does. */
    void readAll(InputStream stream) throws IOException {
        DataInputStream in = new DataInputStream(new BufferedInputStream(stream, BUFFER_BYTES));
        while (true) {
            serve(new FrameReader(in));
        }
    }

    private void serve(FrameReader call) throws IOException {
        Service service = services.get(call.kind);
        if (service == null) {
            throw new IOException("cqlflow sent a frame of the unknown kind " + call.kind);
        }
        int id = call.id;
        CompletableFuture<?> result;
        try {
            result = service.serve(call);
        } catch (Exception | LinkageError e) {
            if (id == 0) {
                throw new IOException("cannot act on a frame of kind " + call.kind, e);
            }
            fail(id, true, e);
            return;
        }
        if (id != 0) {
            result.whenComplete((answer, error) -> {
                if (error != null) {
                    fail(id, false, error);
                } else {
                    send(Kind.ANSWER, id, answer instanceof FrameWriter ? (FrameWriter) answer : new FrameWriter());
                }
            });
        }
    }

    private void fail(int id, boolean local, Throwable error) {
        Throwable cause = error;
        while (cause instanceof CompletionException && cause.getCause() != null) {
            cause = cause.getCause();
        }
        send(Kind.FAILURE, id, new FrameWriter().flag(local).text(cause.getClass().getSimpleName()).text(cause.getMessage()));
    }
}
