import java.util.HexFormat;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.pulsar.client.impl.Murmur3Hash32;
import org.apache.pulsar.client.util.MathUtils;

/** Takes a number of partitions and keys in hex. Prints for each key the partition that Kafka's client picks, then Pulsar's. */
final class Partitions {
    public static void main(String[] args) {
        int partitions = Integer.parseInt(args[0]);
        for (int i = 1; i < args.length; i++) {
            byte[] key = HexFormat.of().parseHex(args[i]);
            int pulsar = MathUtils.signSafeMod(Murmur3Hash32.getInstance().makeHash(key), partitions);
            System.out.println(BuiltInPartitioner.partitionForKey(key, partitions) + " " + pulsar);
        }
    }
}
