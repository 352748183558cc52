import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;

/** Answers each line of JSON on standard input with one on standard output. The Go package documents the fields. */
final class Main {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, PulsarClient> CLIENTS = new HashMap<>();

    private Main() {}

    public static void main(String[] args) throws IOException {
        PrintStream answers = System.out;
        System.setOut(System.err); // libraries log to standard output
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            answers.write(JSON.writeValueAsBytes(answer(line)));
            answers.println();
            answers.flush();
        }
        System.exit(0); // the clients' threads would keep the JVM alive
    }

    private static Map<String, Object> answer(String line) {
        try {
            return Map.of("result", perform(JSON.readTree(line)));
        } catch (Exception e) {
            return Map.of("error", "Java client: " + describe(e));
        }
    }

    private static Object perform(JsonNode request) throws Exception {
        String action = request.path("Action").asText();
        JsonNode producer = request.path("Producer");
        return switch (action) {
            case "produce" -> Produce.send(client(producer), producer, request.path("Messages"));
            case "consume" -> Consume.read(client(request), request.path("Topic").asText(), request.path("Count").asInt());
            default -> throw new IllegalArgumentException("unknown action " + action);
        };
    }

    private static PulsarClient client(JsonNode settings) throws PulsarClientException {
        String url = settings.path("ServiceURL").asText();
        if (!CLIENTS.containsKey(url)) {
            CLIENTS.put(url, PulsarClient.builder().serviceUrl(url).build());
        }
        return CLIENTS.get(url);
    }

    static String describe(Throwable e) {
        return e.getCause() == null ? e.toString() : e + "; caused by " + describe(e.getCause());
    }
}
