package cqlflow.pulsario;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.functions.api.BaseContext;
import org.apache.pulsar.functions.api.Record;
import org.apache.pulsar.io.core.Source;
import org.apache.pulsar.io.core.SourceContext;

/**
 * Stands in for Pulsar's own consumer, which decodes every message and ends the instance on one that is null or
 * malformed. It gives the framework an empty record for each message passed to the child, so that `sinks status` counts.
 */
public final class Tally implements Source<Object> {
    /** How a sink's counter reaches the instance that the framework makes of this class. Both get the same context. */
    private static final Map<BaseContext, Counter> INSTALLED = new ConcurrentHashMap<>();
    private static final Record<Object> MARK = () -> "";

    static final class Counter {
        private final Child child;
        private final Semaphore uncounted = new Semaphore(0);

        Counter(Child child) {
            this.child = child;
        }

        void add(int messages) {
            uncounted.release(messages);
        }

        /** Waits for a message to count, and returns an empty record for it. */
        Record<Object> next() throws Exception {
            do {
                child.check();
            } while (!uncounted.tryAcquire(1, TimeUnit.SECONDS));
            return MARK;
        }
    }

    private Counter counter;

    static void attach(BaseContext context, Counter counter) {
        INSTALLED.put(context, counter);
    }

    @Override
    public void open(Map<String, Object> config, SourceContext context) {
        counter = INSTALLED.remove(context);
    }

    @Override
    public Record<Object> read() throws Exception {
        return counter.next();
    }

    /** The sink, which is closed next, still has acknowledgements to send. */
    @Override
    public void close() {}
}
