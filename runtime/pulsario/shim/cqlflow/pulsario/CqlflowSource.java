package cqlflow.pulsario;

import java.util.Map;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.schema.GenericRecord;
import org.apache.pulsar.common.io.SourceConfig;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Source;
import org.apache.pulsar.io.core.SourceContext;

/**
 * Runs cqlflow's source as a child process, and lends it the instance's Pulsar client. The framework's own producers
 * cannot set an ordering key, so nothing is published through them. For any type but GenericRecord it would open one at
 * the start, and give topicName a schema.
 */
@SuppressWarnings("try") // Source declares close to throw any exception
public final class CqlflowSource implements Source<GenericRecord> {
    private Child child;
    private Tally.Counter counter;
    private Producers producers;
    private Feeds feeds;
    private Readers readers;
    private Outlets outlets;

    @Override
    public void open(Map<String, Object> configs, SourceContext context) throws Exception {
        SourceConfig submitted = context.getSourceConfig();
        PulsarClient client = context.getPulsarClient();
        child = new Child(context);
        counter = new Tally.Counter(child);
        producers = new Producers(child.pipe, client);
        feeds = new Feeds(child, client, count -> {});
        readers = new Readers(child.pipe, client);
        // Only a source without a topicName has the records that it returns counted and then discarded.
        String output = context.getOutputTopic();
        outlets = new Outlets(child.pipe, client, output == null || output.isEmpty() ? () -> counter.add(1) : () -> {});
        Lookups.offer(child.pipe, client);
        child.start("source", submitted, configs, submitted.getSecrets());
    }

    @Override
    @SuppressWarnings("unchecked") // nothing looks at the value
    public Record<GenericRecord> read() throws Exception {
        return (Record<GenericRecord>) (Record<?>) counter.next();
    }

    @Override
    public void close() throws Exception {
        if (outlets == null) {
            return;
        }
        try {
            child.stop();
        } finally {
            feeds.closeAll();
            readers.closeAll();
            outlets.closeAll();
            producers.closeAll();
        }
    }
}
