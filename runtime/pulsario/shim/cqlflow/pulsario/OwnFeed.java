package cqlflow.pulsario;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.ConsumerBuilder;
import org.apache.pulsar.client.api.ConsumerEventListener;
import org.apache.pulsar.client.api.Message;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.SubscriptionInitialPosition;
import org.apache.pulsar.client.api.SubscriptionType;

/**
 * A consumer of one partition that decodes nothing, and is given up as soon as its connection breaks.
 *
 * <p>The client reports a Failover handover on another thread than it queues messages, so a notice does not say which
 * messages came before it. The queue is therefore emptied during standby. If the partition comes back before that is
 * done, the feed is lost, and the child subscribes afresh.
 */
final class OwnFeed extends Feed {
    private static final int POLLS_TO_DRAIN = 3;

    private enum State { STANDBY, ACTIVE, DRAINING, LOST }

    private final IntConsumer tally;
    private volatile Consumer<byte[]> consumer;
    private volatile State state = State.STANDBY;
    private long disconnectedAt;
    private int drainedPolls;

    OwnFeed(Pipe pipe, int number, IntConsumer tally) {
        super(pipe, number);
        this.tally = tally;
    }

    CompletableFuture<?> subscribe(PulsarClient client, FrameReader call) {
        ConsumerBuilder<byte[]> builder = client.newConsumer().topic(call.text()).subscriptionName(call.text()).consumerName(call.text());
        SubscriptionType type = SubscriptionType.valueOf(call.text());
        builder.subscriptionType(type).subscriptionInitialPosition(SubscriptionInitialPosition.valueOf(call.text()))
                .receiverQueueSize(call.int32()).expireTimeOfIncompleteChunkedMessage(call.int64(), TimeUnit.MILLISECONDS)
                .enableBatchIndexAcknowledgment(true).acknowledgmentGroupTime(0, TimeUnit.MILLISECONDS)
                .loadConf(new HashMap<String, Object>(call.map()));
        if (type == SubscriptionType.Failover) {
            builder.consumerEventListener(new Handovers());
        }
        return builder.subscribeAsync().thenAccept(subscribed -> {
            synchronized (this) {
                consumer = subscribed;
                disconnectedAt = subscribed.getLastDisconnectedTimestamp();
                if (type != SubscriptionType.Failover) {
                    activate();
                }
            }
            if (closed) {
                subscribed.closeAsync();
            }
        });
    }

    private final class Handovers implements ConsumerEventListener {
        private static final long serialVersionUID = 1;

        @Override
        public void becameActive(Consumer<?> ignored, int partition) {
            activate();
        }

        @Override
        public void becameInactive(Consumer<?> ignored, int partition) {
            deactivate();
        }
    }

    private synchronized void activate() {
        if (state == State.STANDBY) {
            enter(State.ACTIVE, Kind.ACTIVE);
        } else {
            lose();
        }
    }

    private synchronized void deactivate() {
        if (state == State.ACTIVE) {
            drainedPolls = 0;
            enter(State.DRAINING, Kind.STANDBY);
        }
    }

    private synchronized void lose() {
        if (state != State.LOST) {
            enter(State.LOST, Kind.LOST);
        }
    }

    private void enter(State next, int notice) {
        state = next;
        pipe.send(notice, number, new FrameWriter());
        notifyAll();
    }

    /** The client reconnects by itself, and the broker then starts again from the acknowledged position. */
    private boolean isConnected() {
        if (!consumer.isConnected() || consumer.getLastDisconnectedTimestamp() != disconnectedAt) {
            lose();
        }
        return state != State.LOST;
    }

    @Override
    boolean isLive() {
        return isConnected() && state == State.ACTIVE;
    }

    @Override
    Message<?> receive(int millis) {
        try {
            return consumer.receive(millis, TimeUnit.MILLISECONDS);
        } catch (PulsarClientException closedOrFailed) {
            lose();
            return null;
        }
    }

    @Override
    void idle() throws InterruptedException {
        boolean draining = state == State.DRAINING;
        boolean empty = draining && receive(POLL_MILLIS) == null;
        synchronized (this) {
            drainedPolls = empty ? drainedPolls + 1 : 0;
            if (state == State.DRAINING && drainedPolls >= POLLS_TO_DRAIN) {
                state = State.STANDBY;
            } else if (!draining && state != State.ACTIVE) {
                wait(POLL_MILLIS);
            }
        }
    }

    @Override
    void passed(int count) {
        tally.accept(count);
    }

    /** An acknowledgement fails only with the connection, and that loses the feed. */
    @Override
    void acknowledge(List<Ack> acks) throws Exception {
        if (!isConnected()) {
            return;
        }
        List<MessageId> ids = new ArrayList<>();
        for (Ack ack : acks) {
            if (ack.cumulative) {
                ids = acknowledgeEach(ids);
                consumer.acknowledgeCumulativeAsync(Place.id(ack.ledger, ack.entry));
            } else if (ack.batchSize == 0) {
                ids.add(ack.token != null ? MessageId.fromByteArray(ack.token) : Place.id(ack.ledger, ack.entry));
            }
            for (int i = ack.remaining.nextClearBit(0); i < ack.batchSize; i = ack.remaining.nextClearBit(i + 1)) {
                ids.add(Place.id(ack.ledger, ack.entry, i, ack.batchSize));
            }
        }
        acknowledgeEach(ids);
    }

    /** Returns an empty list to go on with. */
    private List<MessageId> acknowledgeEach(List<MessageId> ids) {
        if (ids.isEmpty()) {
            return ids;
        }
        consumer.acknowledgeAsync(ids);
        return new ArrayList<>();
    }

    @Override
    CompletableFuture<FrameWriter> probe() throws ReflectiveOperationException {
        return Internals.cursor(consumer).thenApply(ids -> {
            isConnected(); // so that news of a loss goes ahead of the answer
            FrameWriter answer = new FrameWriter();
            for (MessageId id : ids) {
                Place place = new Place(id == null ? MessageId.earliest : id);
                answer.int64(place.ledger).int64(place.entry);
            }
            return answer;
        });
    }

    @Override
    CompletableFuture<?> close() {
        super.close();
        return consumer == null ? Pipe.DONE : consumer.closeAsync();
    }
}
