package ferro;

import static java.nio.charset.StandardCharsets.UTF_8;

import ferro.Link.Kind;
import ferro.Link.Message;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;

/** The application that spark-submit starts. It lives as long as its link to the shell. */
public final class Driver {
    private static final String PATIENCE = "spark.scheduler.maxRegisteredResourcesWaitingTime";
    /** With no number of cores to wait for, executors are taken to be all there after this long without a new one. */
    private static final long SETTLE_MILLIS = 1500;
    private static final long STOP_MILLIS = 5000;

    static volatile Driver instance;

    private final Link shell;
    private volatile Sets sets;
    private volatile boolean connected;
    private volatile boolean ready;

    /** Where Spark can be asked to run a task, by the number that the shell knows the executor by. */
    private final List<String> places = new ArrayList<>();
    private final Map<String, Integer> numbers = new HashMap<>();
    private final Map<String, Integer> cores = new HashMap<>();
    private final Set<String> withWorker = new HashSet<>();
    private long lastArrival;

    private Driver(Link shell) {
        this.shell = shell;
    }

    /** The arguments are the shell's socket, its binary, and the number of cores to wait for, or 0. */
    public static void main(String[] args) throws Exception {
        Driver driver = instance = new Driver(new Link(args[0]));
        BlockingQueue<Message> requests = new LinkedBlockingQueue<>();
        inBackground(() -> {
            try {
                while (true) {
                    requests.add(driver.shell.receive());
                }
            } catch (IOException closed) {
                exit();
            }
        });
        try {
            driver.start(Path.of(args[1]), Integer.parseInt(args[2]));
            while (true) {
                driver.sets.handle(requests.take());
            }
        } catch (Throwable error) {
            error.printStackTrace();
            driver.fail("Spark failed: " + error, "");
        }
    }

    private void start(Path binary, int wantedCores) throws InterruptedException {
        SparkConf conf = new SparkConf()
            .setIfMissing("spark.ui.enabled", "false")
            .setIfMissing("spark.scheduler.listenerbus.eventqueue.capacity", "10000000")
            // Only the executor that holds a cached partition can read it.
            .setIfMissing("spark.locality.wait.process", "1d")
            .setIfMissing("spark.locality.wait.node", "0")
            .set("spark.ui.showConsoleProgress", "false")
            .set("spark.speculation", "false");
        append(conf, "spark.plugins", Plugin.class.getName());
        append(conf, "spark.files", binary.toUri().toString());
        append(conf, "spark.extraListeners", Executors.class.getName());
        long patience = conf.getTimeAsMs(PATIENCE, "25s");
        long deadline = ManagementFactory.getRuntimeMXBean().getStartTime() + patience;
        inBackground(() -> {
            pause(deadline - System.currentTimeMillis());
            String more = "to wait longer: --conf " + PATIENCE + "=2min";
            String time = " within " + patience / 1000 + " s";
            if (!connected) {
                fail("the master " + conf.get("spark.master") + " did not accept the application" + time,
                    "check the address, and that the master runs this version of Spark; " + more);
            } else if (!ready && usableCores() == 0) {
                fail("the cluster started no executor" + time, "check that it has workers with free cores, and with "
                    + conf.get("spark.executor.memory", "1g") + " free for spark.executor.memory; " + more);
            }
        });
        SparkContext sc = new SparkContext(conf);
        connected = true;
        sets = new Sets(sc, this);
        sc.addSparkListener(sets);
        int wanted = conf.getInt("spark.cores.max", wantedCores);
        while (!hasEnough(wanted, deadline)) {
            Thread.sleep(20);
        }
        ready = true;
        tell(Kind.READY, sc.applicationId().getBytes(UTF_8));
    }

    private static void append(SparkConf conf, String key, String item) {
        conf.set(key, conf.get(key, "").isEmpty() ? item : conf.get(key) + "," + item);
    }

    private synchronized int usableCores() {
        return withWorker.stream().mapToInt(executor -> cores.getOrDefault(executor, 0)).sum();
    }

    private synchronized boolean hasEnough(int wanted, long deadline) {
        long now = System.currentTimeMillis();
        boolean settled = withWorker.containsAll(cores.keySet()) && now > lastArrival + SETTLE_MILLIS;
        return usableCores() > 0 && (now > deadline || (wanted > 0 ? usableCores() >= wanted : settled));
    }

    /** Spark makes this listener itself, early enough for it to hear of every executor. */
    public static final class Executors extends SparkListener {
        @Override public void onExecutorAdded(SparkListenerExecutorAdded event) {
            instance.added(event.executorId(), event.executorInfo().executorHost(), event.executorInfo().totalCores());
        }

        @Override public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
            instance.removed(event.executorId(), event.reason());
        }

        @Override public void onApplicationEnd(SparkListenerApplicationEnd event) {
            instance.fail("Spark has stopped the application", "check that the master is still running");
        }
    }

    private synchronized void added(String executor, String host, int count) {
        cores.put(executor, count);
        lastArrival = System.currentTimeMillis();
        numbers.put(executor, places.size());
        places.add("executor_" + host + "_" + executor);
        tell(Kind.EXECUTOR_ADDED, ("executor " + executor + " on " + host).getBytes(UTF_8), number(executor), count);
    }

    private synchronized void removed(String executor, String reason) {
        if (cores.remove(executor) != null) {
            tell(Kind.EXECUTOR_LOST, reason.getBytes(UTF_8), number(executor));
        }
    }

    /** `problem` is null if the worker runs. */
    synchronized void workerStarted(String executor, String problem) {
        if (problem == null) {
            withWorker.add(executor);
        } else if (!ready) {
            fail(problem, "start the shell from a binary that is built for the workers' system and processor");
        }
    }

    synchronized int number(String executor) {
        return numbers.getOrDefault(executor, -1);
    }

    synchronized String place(int executor) {
        return places.get(executor);
    }

    void print(long set, byte[][] lines) {
        if (sets.isRunning(set)) {
            for (byte[] line : lines) {
                tell(Kind.PRINT, line, set);
            }
        }
    }

    void tell(Kind kind, byte[] bytes, long... numbers) {
        try {
            shell.send(kind, bytes, numbers);
        } catch (IOException closed) {
            // The thread that reads the link finds it closed too, and ends the process.
        }
    }

    /** Tells the shell that the application is of no more use. The shell then closes the link. */
    private void fail(String message, String help) {
        tell(Kind.FAILED, (message + "\0" + help).getBytes(UTF_8));
    }

    /** Spark's shutdown hooks give the executors back, but would wait for ever on a context that is still starting. */
    private static void exit() {
        inBackground(() -> {
            pause(instance.connected ? STOP_MILLIS : 500);
            ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
            Runtime.getRuntime().halt(0);
        });
        System.exit(0);
    }

    static void inBackground(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
    }

    private static void pause(long millis) {
        try {
            Thread.sleep(Math.max(millis, 0));
        } catch (InterruptedException early) {
            Thread.currentThread().interrupt();
        }
    }
}
