package cqlflow.pulsario;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Locale;
import java.util.Set;

/** Starts the program that the archive holds. */
final class Executable {
    static final String DIRECTORY_KEY = "executableDirectory";

    private Executable() {}

    /**
     * Unpacking an archive drops file modes, so this runs a private copy. The copy is deleted as soon as it runs, and
     * not even a killed JVM leaves it behind.
     *
     * @param directory where to put the copy, or null for the JVM's temporary directory
     * @param hidden variables of this process's environment that the child must not inherit
     */
    static Process start(String directory, Set<String> hidden) throws IOException {
        Path parent = Paths.get(directory != null ? directory : System.getProperty("java.io.tmpdir")).toAbsolutePath();
        InputStream program = Executable.class.getResourceAsStream("/bin/" + platform() + "/cqlflow");
        if (program == null) {
            throw new IOException("this archive has no cqlflow for " + platform());
        }
        try (InputStream in = program) {
            Path home = Files.createTempDirectory(parent, "cqlflow-");
            Path copy = home.resolve("cqlflow");
            try {
                Files.copy(in, copy);
                Files.setPosixFilePermissions(copy, PosixFilePermissions.fromString("r-x------"));
                ProcessBuilder builder = new ProcessBuilder(copy.toString(), "pulsar-io");
                builder.environment().keySet().removeAll(hidden);
                return builder.start();
            } finally {
                Files.deleteIfExists(copy);
                Files.delete(home);
            }
        } catch (IOException e) {
            throw new IOException("cannot run cqlflow from " + parent + " (" + e + "); set " + DIRECTORY_KEY
                    + " under configs to a directory that is writable and not mounted noexec", e);
        }
    }

    /** Names this machine as Go does. */
    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).replace("mac os x", "darwin");
        return system + "-" + System.getProperty("os.arch").replace("x86_64", "amd64").replace("aarch64", "arm64");
    }
}
