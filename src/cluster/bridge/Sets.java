package ferro;

import static java.nio.charset.StandardCharsets.UTF_8;

import ferro.Link.Kind;
import ferro.Link.Message;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.FetchFailed;
import org.apache.spark.HashPartitioner;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.Resubmitted$;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SimpleFutureAction;
import org.apache.spark.SparkContext;
import org.apache.spark.Success$;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.scheduler.JobFailed;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.TaskInfo;
import scala.reflect.ClassTag;
import scala.runtime.BoxedUnit;

/** Runs each of the shell's task sets as one Spark job, and tells the shell how it goes. */
final class Sets extends SparkListener {
    /** Smaller plans and broadcasts travel inside the tasks, which saves a round trip. */
    private static final int SMALL_BYTES = 32 << 10;

    /** A shuffle keeps its RDD and dependency, so Spark skips the map stages that the shell skips. */
    private record Shuffle(long id, StageRdd rdd, ShuffleDependency<Integer, byte[], byte[]> dependency) {}

    private static final class Running {
        final StageRdd.Work work = new StageRdd.Work();
        final List<Shuffle> touched = new ArrayList<>();
        final Set<Integer> stages = new HashSet<>();
        final Map<Long, byte[]> reports = new HashMap<>();
        StageRdd rdd;
        SimpleFutureAction<?> job;
        /** Whether the set was stopped because map outputs are gone. */
        boolean again;
    }

    private final SparkContext sc;
    private final Driver driver;
    private final MapOutputTrackerMaster tracker;
    private final Map<Long, Shuffle> shuffles = new HashMap<>();
    private final Map<Long, Object> shared = new HashMap<>();
    private final Map<Long, Running> running = new ConcurrentHashMap<>();

    Sets(SparkContext sc, Driver driver) {
        this.sc = sc;
        this.driver = driver;
        tracker = (MapOutputTrackerMaster) sc.env().mapOutputTracker();
    }

    boolean isRunning(long set) {
        return running.containsKey(set);
    }

    synchronized void handle(Message message) {
        LongBuffer numbers = LongBuffer.wrap(message.numbers());
        switch (message.kind()) {
            case SHARE -> shared.put(numbers.get(), share(message.bytes()));
            case UNSHARE -> unshare(shared.remove(numbers.get()));
            case SUBMIT -> submit(numbers, message.bytes());
            case CANCEL -> running.values().forEach(set -> set.job.cancel());
            case DROP_SHUFFLE -> drop(shuffles.remove(numbers.get()));
            default -> throw new IllegalArgumentException("unexpected message " + message.kind());
        }
    }

    private Object share(byte[] bytes) {
        return bytes.length < SMALL_BYTES ? bytes : sc.broadcast(bytes, ClassTag.apply(byte[].class));
    }

    private static void unshare(Object shared) {
        if (shared instanceof Broadcast<?> large) {
            large.destroy();
        }
    }

    private void drop(Shuffle shuffle) {
        if (shuffle != null) {
            shuffle.rdd.dependOn(List.of());
            sc.cleaner().foreach(cleaner -> {
                cleaner.doCleanupShuffle(shuffle.dependency.shuffleId(), false);
                return null;
            });
        }
    }

    /** Reads a length, and then that many numbers. */
    private static long[] list(LongBuffer numbers) {
        long[] items = new long[(int) numbers.get()];
        numbers.get(items);
        return items;
    }

    private void submit(LongBuffer numbers, byte[] plan) {
        Running set = new Running();
        set.work.set = numbers.get();
        long stage = numbers.get();
        int count = (int) numbers.get();
        long written = numbers.get();
        int reducers = (int) numbers.get();
        for (long id : list(numbers)) {
            Shuffle input = shuffles.get(id);
            set.work.inputs.put(id, input.dependency);
            set.touched.add(input);
            set.again |= missing(input).findAny().isPresent();
        }
        for (long id : list(numbers)) {
            set.work.shared.put(id, shared.get(id));
        }
        List<Object> partitions = new ArrayList<>();
        for (long partition : list(numbers)) {
            partitions.add((int) partition);
        }
        long[] executors = list(numbers);
        for (int i = 0; i < executors.length; i++) {
            if (executors[i] >= 0) {
                set.work.places.put((Integer) partitions.get(i), driver.place((int) executors[i]));
            }
        }
        Shuffle output = written < 0 ? null : shuffles.computeIfAbsent(written, id -> shuffle(id, count, reducers));
        if (output != null) {
            set.touched.add(output);
            forget(output, partitions);
            set.again |= missing(output).count() > partitions.size();
        }
        if (set.again) {
            end(set, "");
            return;
        }
        set.work.shared.put(StageRdd.PLAN, share(plan));
        set.work.reports = sc.collectionAccumulator();
        set.rdd = output == null ? new StageRdd(sc, count) : output.rdd;
        set.rdd.begin(set.work);
        sc.setLocalProperty("spark.job.interruptOnCancel", "true");
        sc.setCallSite("ferro-shell stage " + stage);
        set.job = output != null ? sc.submitMapStage(output.dependency) : sc.submitJob(
            set.rdd, new StageRdd.Drain(), StageRdd.seq(partitions), (index, result) -> BoxedUnit.UNIT, () -> true);
        running.put(set.work.set, set);
    }

    @SuppressWarnings("unchecked")
    private Shuffle shuffle(long id, int maps, int reducers) {
        StageRdd rdd = new StageRdd(sc, maps);
        ClassTag<byte[]> bytes = ClassTag.apply(byte[].class);
        var read = new ShuffledRDD<Integer, byte[], byte[]>(
            rdd, new HashPartitioner(reducers), ClassTag.apply(Integer.class), bytes, bytes);
        return new Shuffle(id, rdd, (ShuffleDependency<Integer, byte[], byte[]>) read.dependencies().head());
    }

    /** Where each map output is; null for those that Spark does not have. */
    private MapStatus[] outputs(Shuffle shuffle) {
        var status = tracker.shuffleStatuses().get(shuffle.dependency.shuffleId());
        return status.isEmpty() ? new MapStatus[shuffle.rdd.getNumPartitions()] : status.get().mapStatuses();
    }

    private IntStream missing(Shuffle shuffle) {
        MapStatus[] outputs = outputs(shuffle);
        return IntStream.range(0, outputs.length).filter(map -> outputs[map] == null);
    }

    /** Makes Spark run these map tasks. It may hold outputs for them, since a script's error is no failure to it. */
    private void forget(Shuffle shuffle, List<Object> maps) {
        MapStatus[] outputs = outputs(shuffle);
        for (Object map : maps) {
            MapStatus output = outputs[(Integer) map];
            if (output != null) {
                tracker.unregisterMapOutput(shuffle.dependency.shuffleId(), (Integer) map, output.location());
            }
        }
    }

    private void end(Running set, String error) {
        LongStream.Builder numbers = LongStream.builder().add(set.work.set).add(set.again ? 1 : 0);
        if (set.again) {
            set.touched.forEach(shuffle -> missing(shuffle).forEach(map -> numbers.add(shuffle.id).add(map)));
        }
        driver.tell(Kind.SET_ENDED, error.getBytes(UTF_8), numbers.build().toArray());
    }

    private Running ofStage(int stage) {
        return running.values().stream().filter(set -> set.stages.contains(stage)).findAny().orElse(null);
    }

    @Override public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
        int rdd = event.stageInfo().rddInfos().head().id();
        running.values().stream().filter(set -> set.rdd.id() == rdd)
            .forEach(set -> set.stages.add(event.stageInfo().stageId()));
    }

    @Override public synchronized void onTaskStart(SparkListenerTaskStart event) {
        Running set = ofStage(event.stageId());
        if (set != null) {
            TaskInfo task = event.taskInfo();
            driver.tell(Kind.TASK_STARTED, Link.EMPTY, set.work.set, task.partitionId(), task.attemptNumber());
        }
    }

    @Override public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
        Running set = ofStage(event.stageId());
        if (set == null) {
            return;
        }
        synchronized (set.work.reports) {
            set.work.reports.value().forEach(report -> set.reports.put((Long) report[0], (byte[]) report[1]));
            set.work.reports.reset();
        }
        TaskInfo task = event.taskInfo();
        byte[] report = set.reports.remove(task.taskId());
        driver.tell(Kind.TASK_ENDED, report != null && event.reason() == Success$.MODULE$ ? report : Link.EMPTY,
            set.work.set, task.partitionId(), task.attemptNumber(), driver.number(task.executorId()));
        if (!set.again && (event.reason() instanceof FetchFailed || event.reason() == Resubmitted$.MODULE$)) {
            set.again = true;
            set.job.cancel();
        }
    }

    @Override public synchronized void onJobEnd(SparkListenerJobEnd event) {
        for (Running set : running.values()) {
            if (set.job.jobIds().contains(event.jobId())) {
                running.remove(set.work.set);
                set.rdd.end();
                unshare(set.work.shared.get(StageRdd.PLAN));
                String error = event.jobResult() instanceof JobFailed failed ? failed.exception().toString() : "";
                set.again |= error.contains(StageRdd.UNASKED);
                end(set, error);
            }
        }
    }
}
