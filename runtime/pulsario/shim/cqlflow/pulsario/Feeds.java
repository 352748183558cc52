package cqlflow.pulsario;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.functions.api.Record;

/** The partitions that the child reads, each under a number. */
final class Feeds {
    private static final long MAX_HELD_BYTES = 32 << 20;

    private final Child child;
    private final Map<Integer, Feed> open = new ConcurrentHashMap<>();

    // Of Pulsar's own consumer.
    private final Map<String, StockFeed> stock = new HashMap<>();
    private final AtomicLong heldBytes = new AtomicLong();
    private volatile boolean adopted;
    private volatile boolean ordered;

    /** The tally is told of the messages that do not pass through the framework. */
    Feeds(Child child, PulsarClient client, IntConsumer tally) {
        this.child = child;
        Pipe pipe = child.pipe;
        pipe.offer(Kind.SUBSCRIBE, call -> {
            OwnFeed feed = new OwnFeed(pipe, call.int32(), tally);
            open.put(feed.number, feed);
            return feed.subscribe(client, call).thenRun(() -> run(feed));
        });
        pipe.offer(Kind.ADOPT, call -> {
            ordered = call.flag();
            adopted = true;
            return Pipe.DONE;
        });
        pipe.offer(Kind.PERMITS, call -> {
            Feed feed = open.get(call.int32());
            if (feed != null) {
                feed.permit(call.int32());
            }
            return Pipe.DONE;
        });
        pipe.offer(Kind.ACKS, call -> {
            Feed feed = open.get(call.int32());
            if (feed != null) {
                feed.acknowledge(Ack.readAll(call));
            }
            return Pipe.DONE;
        });
        pipe.offer(Kind.PROBE, call -> open.get(call.int32()).probe());
        pipe.offer(Kind.UNSUBSCRIBE, call -> close(call.int32()));
    }

    /** Takes a record from Pulsar's own consumer, on the framework's thread. It blocks while too many are held. */
    void add(Record<?> record) throws Exception {
        Message<?> message = record.getMessage()
                .orElseThrow(() -> new IllegalStateException("cqlflow needs the Pulsar message of each record"));
        do {
            child.check();
        } while (waitedForRoom());
        stock.computeIfAbsent(message.getTopicName(), this::announce).add(record, message);
    }

    private boolean waitedForRoom() throws InterruptedException {
        boolean full = !adopted || heldBytes.get() > MAX_HELD_BYTES;
        if (full) {
            Thread.sleep(10);
        }
        return full;
    }

    void closeAll() {
        open.keySet().forEach(this::close);
    }

    private StockFeed announce(String topic) {
        StockFeed feed = new StockFeed(child.pipe, stock.size() + 1, ordered, heldBytes);
        open.put(feed.number, feed);
        child.pipe.send(Kind.FEED, feed.number, new FrameWriter().text(topic));
        run(feed);
        return feed;
    }

    private void run(Feed feed) {
        child.spawn("feed-" + feed.number, feed::run);
    }

    private CompletableFuture<?> close(int number) {
        Feed feed = open.remove(number);
        return feed == null ? Pipe.DONE : feed.close();
    }
}
