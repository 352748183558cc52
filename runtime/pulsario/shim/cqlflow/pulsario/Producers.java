package cqlflow.pulsario;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.TypedMessageBuilder;

/** Publishes the child's messages. The child limits how many are on their way. */
final class Producers {
    /** A bookie may refuse an entry that is just under the default message limit of 5 MiB. */
    static final int CHUNK_BYTES = 4 << 20;

    private final PulsarClient client;
    private final Map<Integer, Producer<byte[]>> open = new ConcurrentHashMap<>();

    Producers(Pipe pipe, PulsarClient client) {
        this.client = client;
        pipe.offer(Kind.RETAIN, call -> occupy(client, call).thenCompose(Consumer::closeAsync));
        pipe.offer(Kind.OPEN_PRODUCER, this::open);
        pipe.offer(Kind.SEND, this::send);
        pipe.offer(Kind.CLOSE_PRODUCER, call -> close(call.int32()));
    }

    void closeAll() {
        open.keySet().forEach(this::close);
    }

    /** Takes the topic and subscription that a call names. It is refused rather than displace a consumer. */
    static CompletableFuture<Consumer<byte[]>> occupy(PulsarClient client, FrameReader call) {
        return client.newConsumer().topic(call.text()).subscriptionName(call.text())
                .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).receiverQueueSize(1)
                .subscribeAsync();
    }

    /** With no send timeout, the client waits out an outage and then sends again in order. */
    private CompletableFuture<?> open(FrameReader call) {
        int number = call.int32();
        String topic = call.text();
        Schema<byte[]> schema = RawSchema.read(call);
        return client.newProducer(schema == null ? Schema.BYTES : schema).topic(topic)
                .enableBatching(false).enableChunking(true).chunkMaxMessageSize(CHUNK_BYTES).sendTimeout(0, TimeUnit.SECONDS)
                .createAsync().thenAccept(producer -> open.put(number, producer));
    }

    private CompletableFuture<?> send(FrameReader call) {
        Producer<byte[]> producer = open.get(call.int32());
        Schema<byte[]> schema = RawSchema.read(call);
        return fill(schema == null ? producer.newMessage() : producer.newMessage(schema), call).sendAsync();
    }

    /** Reads the rest of a call into a message. */
    static TypedMessageBuilder<byte[]> fill(TypedMessageBuilder<byte[]> message, FrameReader call) {
        if (call.flag()) {
            message.keyBytes(call.bytes());
        } else {
            String key = call.text();
            if (key != null) {
                message.key(key);
            }
        }
        byte[] orderingKey = call.bytes();
        if (orderingKey.length > 0) {
            message.orderingKey(orderingKey);
        }
        long eventTime = call.int64();
        if (eventTime != 0) {
            message.eventTime(eventTime);
        }
        return message.properties(call.map()).value(call.bytes());
    }

    private CompletableFuture<?> close(int number) {
        Producer<byte[]> producer = open.remove(number);
        return producer == null ? Pipe.DONE : producer.closeAsync();
    }
}
