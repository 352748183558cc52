package cqlflow.pulsario;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Reader;
import org.apache.pulsar.client.api.ReaderBuilder;

/** Reads partitions from a time, outside any lasting subscription, as fast as the child asks. */
final class Readers {
    private static final int ANSWER_BYTES = 256 << 10;
    private static final int QUEUE_SIZE = 250;

    private final PulsarClient client;
    private final Map<Integer, CompletableFuture<Reader<byte[]>>> open = new ConcurrentHashMap<>();

    Readers(Pipe pipe, PulsarClient client) {
        this.client = client;
        pipe.offer(Kind.OPEN_READER, this::open);
        pipe.offer(Kind.READ, call -> open.get(call.int32()).thenCompose(Readers::read));
        pipe.offer(Kind.CLOSE_READER, call -> close(call.int32()));
        pipe.offer(Kind.SEEK, this::seek);
    }

    void closeAll() {
        open.keySet().forEach(this::close);
    }

    private CompletableFuture<?> open(FrameReader call) {
        int number = call.int32();
        ReaderBuilder<byte[]> builder = client.newReader().topic(call.text()).receiverQueueSize(QUEUE_SIZE);
        long since = call.int64();
        if (since < 0) {
            builder.startMessageId(MessageId.latest);
        } else {
            builder.startMessageFromRollbackDuration(Math.max(0, System.currentTimeMillis() - since) / 1000 + 1, TimeUnit.SECONDS);
        }
        CompletableFuture<Reader<byte[]>> reader = builder.createAsync();
        open.put(number, reader);
        return reader;
    }

    /** Waits for one message, and adds those at hand. */
    private static CompletableFuture<FrameWriter> read(Reader<byte[]> reader) {
        return reader.readNextAsync().thenApplyAsync(first -> {
            FrameWriter answer = new FrameWriter();
            try {
                for (Message<byte[]> m = first; m != null; m = answer.size() < ANSWER_BYTES ? reader.readNext(1, TimeUnit.MILLISECONDS) : null) {
                    Place place = new Place(m.getMessageId());
                    answer.int64(place.ledger).int64(place.entry).int32(place.batchSize > 1 ? place.index : -1)
                            .int64(m.getPublishTime()).bytes(m.getData());
                }
            } catch (PulsarClientException e) {
                throw new CompletionException(e);
            }
            return answer;
        });
    }

    private CompletableFuture<?> close(int number) {
        CompletableFuture<Reader<byte[]>> reader = open.remove(number);
        return reader == null ? Pipe.DONE : reader.thenCompose(Reader::closeAsync);
    }

    private CompletableFuture<?> seek(FrameReader call) {
        return Producers.occupy(client, call).thenCompose(
                consumer -> consumer.seekAsync(call.int64()).whenComplete((done, error) -> consumer.closeAsync()));
    }
}
