package cqlflow.pulsario;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.logging.log4j.ThreadContext;
import org.apache.pulsar.functions.api.BaseContext;
import org.slf4j.Logger;

/** The cqlflow process of one connector instance. When either ends, so does the other. */
final class Child {
    /** A worker kills an instance 10 seconds after asking it to stop. */
    private static final long STOP_MILLIS = 9_500;
    private static final Pattern LOG_LINE = Pattern.compile("time=\\S+ level=(DEBUG|INFO|WARN|ERROR) (.*)", Pattern.DOTALL);

    interface Task {
        void run() throws Exception;
    }

    final Pipe pipe = new Pipe();

    private final BaseContext context;
    private final Logger log;
    /** Pulsar picks a line's log file, and labels it, by what is in this. */
    private final Map<String, String> logContext = ThreadContext.getContext();
    private final AtomicReference<Exception> failure = new AtomicReference<>();
    private volatile boolean stopping;
    private Process process;
    private Thread watcher;

    Child(BaseContext context) {
        this.context = context;
        this.log = context.getLogger();
        pipe.offer(Kind.METRIC, call -> {
            context.recordMetric(call.text(), call.int64());
            return Pipe.DONE;
        });
    }

    /** Returns a key of configs that the shim itself acts on, or null. */
    static String setting(Map<String, Object> configs, String key) {
        for (Map.Entry<String, Object> entry : configs.entrySet()) {
            String value = entry.getValue() == null ? "" : entry.getValue().toString().trim();
            if (entry.getKey().equalsIgnoreCase(key) && !value.isEmpty()) {
                return value;
            }
        }
        return null;
    }

    /**
     * Starts the process and greets it. Offer the pipe's services first.
     *
     * @param submitted the SinkConfig or SourceConfig
     * @param configs what the connector was opened with, in which the secrets provider has filled in references
     * @param secretSpecs the submitted secrets, or null
     */
    void start(String role, Object submitted, Map<String, Object> configs, Map<String, Object> secretSpecs) throws IOException {
        Map<String, String> secrets = new HashMap<>();
        if (secretSpecs != null) {
            secretSpecs.keySet().forEach(name -> secrets.put(name, context.getSecret(name)));
        }
        Gson json = new Gson();
        pipe.send(Kind.HELLO, Kind.VERSION,
                new FrameWriter().text(role).text(json.toJson(submitted)).text(json.toJson(configs)).map(secrets));

        process = Executable.start(setting(configs, Executable.DIRECTORY_KEY), secrets.keySet());
        spawn("out", this::write);
        spawn("in", this::read);
        watcher = spawn("log", this::watch);
    }

    /** Runs a task on a thread of its own. If it throws, the instance fails. */
    Thread spawn(String name, Task task) {
        Thread thread = new Thread(() -> {
            ThreadContext.putAll(logContext);
            try {
                task.run();
            } catch (Exception e) {
                fail(e);
            } catch (Error e) {
                fail(new IllegalStateException("the cqlflow shim failed", e));
            }
        }, "cqlflow-" + name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Throws what made the instance fail, if anything has. */
    void check() throws Exception {
        if (failure.get() != null) {
            throw failure.get();
        }
    }

    /** Lets the child finish and acknowledge what it has begun. */
    void stop() throws InterruptedException {
        stopping = true;
        if (process == null) {
            return;
        }
        boolean interrupted = Thread.interrupted(); // which is how Pulsar stops an instance
        try {
            pipe.send(Kind.STOP, 0, new FrameWriter());
            if (!process.waitFor(STOP_MILLIS, TimeUnit.MILLISECONDS)) {
                log("WARN", "cqlflow did not stop in time, and is killed; the broker will deliver its last records again");
            } else {
                watcher.join(STOP_MILLIS);
            }
        } finally {
            process.destroyForcibly();
            pipe.close();
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void write() throws InterruptedException {
        try {
            pipe.writeAll(process.getOutputStream());
        } catch (IOException e) {
            pipe.close(); // the child has ended, and watch says how
        }
    }

    private void read() throws IOException {
        try {
            pipe.readAll(process.getInputStream());
        } catch (EOFException e) {
            pipe.close();
        }
    }

    /** Copies the child's log until it ends. A line without a level is the reason why it is about to. */
    private void watch() throws IOException, InterruptedException {
        String reason = null;
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(process.getErrorStream(), UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                Matcher parts = LOG_LINE.matcher(line);
                if (parts.matches()) {
                    log(parts.group(1), parts.group(2));
                } else {
                    log("ERROR", line);
                    reason = reason == null ? line : reason;
                }
            }
        }
        fail(new IOException("cqlflow exited with code " + process.waitFor() + (reason == null ? "" : ": " + reason)));
    }

    private void log(String level, String text) {
        if (!log.isErrorEnabled()) {
            // A JVM that is told to stop shuts its logging down at once. The worker's log takes its standard error.
            System.err.println(level + " " + text);
            return;
        }
        switch (level) {
            case "DEBUG":
                log.debug("{}", text);
                break;
            case "INFO":
                log.info("{}", text);
                break;
            case "WARN":
                log.warn("{}", text);
                break;
            default:
                log.error("{}", text);
        }
    }

    private void fail(Exception e) {
        if (stopping || !failure.compareAndSet(null, e)) {
            return;
        }
        try {
            context.fatal(e);
        } catch (LinkageError olderRuntime) {
            log.error("the instance will fail when it next reads or writes", e);
        }
    }
}
