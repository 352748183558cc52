package cqlflow.pulsario;

import org.apache.pulsar.client.api.PulsarClient;

/** Answers questions about topics and schemas. */
final class Lookups {
    private Lookups() {}

    @SuppressWarnings("deprecation") // older clients lack what replaces getPartitionsForTopic
    static void offer(Pipe pipe, PulsarClient client) {
        pipe.offer(Kind.PARTITIONS, call -> client.getPartitionsForTopic(call.text()).thenApply(new FrameWriter()::texts));
        pipe.offer(Kind.TOPICS, call -> Internals.topics(client, call.text()).thenApply(new FrameWriter()::texts));
        pipe.offer(Kind.SCHEMA,
                call -> Internals.schema(client, call.text(), call.bytes()).thenApply(info -> RawSchema.write(info.orElse(null))));
    }
}
