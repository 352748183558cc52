package cqlflow.pulsario;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageRouter;
import org.apache.pulsar.client.api.MessageRoutingMode;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.TopicMetadata;

/** Publishes a source's messages, through one producer for each topic. The child limits how many are on their way. */
final class Outlets {
    /** Pulsar's routers ignore the ordering key. The child hashes it, and the client asks on the thread that sends. */
    private static final class Router implements MessageRouter {
        private static final long serialVersionUID = 1;

        int hash;

        @Override
        public int choosePartition(Message<?> message, TopicMetadata topic) {
            return hash % topic.numPartitions();
        }
    }

    private static final class Outlet {
        final Router router = new Router();
        Producer<byte[]> producer;
        /** That of the last message. */
        Schema<byte[]> schema;
        /** It feeds mergers. */
        boolean events;
    }

    private final PulsarClient client;
    private final Runnable stored;
    private final Map<Integer, Outlet> open = new ConcurrentHashMap<>();
    /** The client goes on after a message that it refuses, which would leave a gap in a row's changes. */
    private volatile CompletableFuture<?> failed;

    /** The broker's receipt of each change is told to stored. */
    Outlets(Pipe pipe, PulsarClient client, Runnable stored) {
        this.client = client;
        this.stored = stored;
        pipe.offer(Kind.OPEN_OUTLET, this::open);
        pipe.offer(Kind.PUBLISH, this::publish);
    }

    void closeAll() {
        open.values().forEach(outlet -> outlet.producer.closeAsync());
    }

    /** With no send timeout, the client waits out an outage and then sends again in order. */
    private CompletableFuture<?> open(FrameReader call) {
        int number = call.int32();
        String topic = call.text();
        Outlet outlet = new Outlet();
        Schema<byte[]> schema = RawSchema.read(call);
        outlet.events = schema == null;
        outlet.schema = outlet.events ? Schema.BYTES : schema;
        return client.newProducer(outlet.schema).topic(topic)
                .messageRoutingMode(MessageRoutingMode.CustomPartition).messageRouter(outlet.router)
                .enableBatching(call.flag()).blockIfQueueFull(true).sendTimeout(0, TimeUnit.SECONDS)
                .enableChunking(outlet.events).chunkMaxMessageSize(Producers.CHUNK_BYTES)
                .createAsync().thenAccept(producer -> {
                    outlet.producer = producer;
                    open.put(number, outlet);
                });
    }

    private CompletableFuture<?> publish(FrameReader call) {
        if (failed != null) {
            return failed;
        }
        Outlet outlet = open.get(call.int32());
        Schema<byte[]> changed = RawSchema.read(call);
        if (changed != null) {
            outlet.schema = changed;
        }
        outlet.router.hash = call.int32();
        CompletableFuture<?> sent = Producers.fill(outlet.producer.newMessage(outlet.schema), call).sendAsync();
        return sent.whenComplete((id, error) -> {
            if (error != null) {
                failed = sent;
            } else if (!outlet.events) {
                stored.run();
            }
        });
    }
}
