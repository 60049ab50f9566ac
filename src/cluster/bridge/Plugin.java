package ferro;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkFiles;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.util.Utils;

/** Keeps one native worker beside each executor, and carries its words to the driver while tasks still run. */
public final class Plugin implements SparkPlugin {
    /** The name under which the binary travels. */
    static final String BINARY = "ferro-shell-worker";
    private static final String GREETING = "listening at ";

    private static PluginContext context;
    private static Process worker;
    private static String socket;

    @Override public DriverPlugin driverPlugin() {
        return new DriverPlugin() {
            @Override public Object receive(Object message) {
                Object[] parts = (Object[]) message;
                if (parts[0] instanceof Long set) {
                    Driver.instance.print(set, (byte[][]) parts[1]);
                } else {
                    Driver.instance.workerStarted((String) parts[0], (String) parts[1]);
                }
                return true;
            }
        };
    }

    @Override public ExecutorPlugin executorPlugin() {
        return new ExecutorPlugin() {
            @Override public void init(PluginContext given, Map<String, String> extra) {
                context = given;
                // Spark keeps an executor's folder for its logs, and would keep a copy of the binary in each.
                new File(SparkFiles.get(BINARY)).deleteOnExit();
                String problem = null;
                try {
                    socket();
                } catch (IOException error) {
                    problem = error.getMessage();
                }
                try {
                    context.send(new Object[] {context.executorID(), problem});
                } catch (IOException error) {
                    throw new IllegalStateException(error);
                }
            }
        };
    }

    /** Where the worker listens. It is started if need be, and ends when this process closes its input. */
    static synchronized String socket() throws IOException {
        if (worker != null && worker.isAlive()) {
            return socket;
        }
        String memory = Long.toString(context.conf().getSizeAsMb("spark.executor.memory", "1g") << 20);
        try {
            Process started = new ProcessBuilder(
                    SparkFiles.get(BINARY), "--cluster-worker", memory, Utils.getLocalDir(context.conf()))
                .redirectErrorStream(true).start();
            BufferedReader output = started.inputReader(UTF_8);
            List<String> said = new ArrayList<>();
            for (String line; (line = output.readLine()) != null; said.add(line)) {
                if (line.startsWith(GREETING)) {
                    Driver.inBackground(() -> output.lines().forEach(System.err::println));
                    worker = started;
                    return socket = line.substring(GREETING.length());
                }
            }
            throw new IOException("it ended with status " + started.onExit().join().exitValue() + ". "
                + String.join(" ", said));
        } catch (IOException error) {
            throw new IOException("the worker on " + Utils.localHostName() + " (" + System.getProperty("os.name") + ", "
                + System.getProperty("os.arch") + ") cannot run this ferro-shell binary: " + error.getMessage());
        }
    }

    /** Returns once the shell has the lines, so that they come before the task's end. */
    static void print(long set, List<byte[]> lines) throws Exception {
        context.ask(new Object[] {set, lines.toArray(new byte[0][])});
    }
}
