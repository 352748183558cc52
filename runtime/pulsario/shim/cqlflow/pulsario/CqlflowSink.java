package cqlflow.pulsario;

import java.util.Locale;
import java.util.Map;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.schema.GenericObject;
import org.apache.pulsar.common.io.SinkConfig;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Sink;
import org.apache.pulsar.io.core.SinkContext;

/** Runs cqlflow's sink as a child process, and lends it the instance's Pulsar client. */
@SuppressWarnings("try") // Sink declares close to throw any exception
public class CqlflowSink implements Sink<GenericObject> {
    private static final String STOCK_KEY = "stockConsumer";

    private Child child;
    private Feeds feeds;
    private Producers producers;
    private boolean replaced;

    @Override
    public final void open(Map<String, Object> configs, SinkContext context) throws Exception {
        SinkConfig submitted = context.getSinkConfig();
        PulsarClient client = context.getPulsarClient();
        child = new Child(context);
        Tally.Counter counter = new Tally.Counter(child);
        feeds = new Feeds(child, client, counter::add);
        producers = new Producers(child.pipe, client);
        Lookups.offer(child.pipe, client);

        replaced = replaceConsumer(configs, context);
        child.start(replaced ? "sink" : "stock-sink", submitted, configs, submitted.getSecrets());
        if (replaced) {
            Tally.attach(context, counter);
        }
    }

    private static boolean replaceConsumer(Map<String, Object> configs, SinkContext context) {
        String reason = STOCK_KEY + " is set";
        if (!String.valueOf(Child.setting(configs, STOCK_KEY)).toLowerCase(Locale.ROOT).matches("true|yes|on")) {
            try {
                Internals.replaceInput(context, Tally.class);
                return true;
            } catch (ReflectiveOperationException | RuntimeException e) {
                reason = "it cannot be replaced on this version of Pulsar (" + e + ")";
            }
        }
        context.getLogger().warn("Reading through Pulsar's stock consumer, because {}. A null value or a payload that does not"
                + " fit its schema will stop the instance until it is skipped; `cqlflow run` has no such limit", reason);
        return false;
    }

    @Override
    public final void write(Record<GenericObject> record) throws Exception {
        if (!replaced) {
            feeds.add(record);
        }
    }

    @Override
    public final void close() throws Exception {
        if (producers == null) {
            return;
        }
        try {
            child.stop();
        } finally {
            feeds.closeAll();
            producers.closeAll();
        }
    }
}
