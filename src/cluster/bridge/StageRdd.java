package ferro;

import ferro.Link.Kind;
import ferro.Link.Message;
import java.io.EOFException;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.Dependency;
import org.apache.spark.Partition;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;
import scala.runtime.AbstractFunction1;

/** One of the shell's stages as one RDD. Its records are a map task's blocks, each with its reducer. */
final class StageRdd extends RDD<Tuple2<Integer, byte[]>> {
    /** What a task says when Spark reruns a stage on its own. The shell does that itself, so that it can report it. */
    static final String UNASKED = "ferro-shell did not ask for this stage";
    /** The id under which a worker asks for the plan, among those of broadcasts. */
    static final long PLAN = -1;
    private static final int MOST_LINES = 4096;

    /** What the tasks of one set need. */
    static final class Work implements Serializable {
        long set;
        /** Each is a byte[] or a Broadcast of one. */
        final Map<Long, Object> shared = new HashMap<>();
        final Map<Long, ShuffleDependency<Integer, byte[], byte[]>> inputs = new HashMap<>();
        final transient Map<Integer, String> places = new HashMap<>();
        /** Pairs of a task's id and its report. Map tasks have no other way to give a result. */
        CollectionAccumulator<Object[]> reports;
    }

    record Part(int index) implements Partition {
        @Override public int hashCode() {
            return index;
        }

        @Override public boolean equals(Object other) {
            return other instanceof Part part && part.index == index;
        }
    }

    /** The function of a result job. Looking for a first record runs the task. */
    static final class Drain extends AbstractFunction1<scala.collection.Iterator<Tuple2<Integer, byte[]>>, Boolean>
            implements Serializable {
        @Override public Boolean apply(scala.collection.Iterator<Tuple2<Integer, byte[]>> blocks) {
            return blocks.hasNext();
        }
    }

    private final int count;
    /** Null while no set of this stage runs. */
    private volatile Work work;
    private transient volatile List<Dependency<?>> parents = List.of();

    StageRdd(SparkContext sc, int count) {
        super(sc, seq(List.<Dependency<?>>of()), ClassTag.apply(Tuple2.class));
        this.count = count;
    }

    static <T> Seq<T> seq(List<T> items) {
        return CollectionConverters.asScala(items).toList();
    }

    void begin(Work given) {
        work = given;
        dependOn(new ArrayList<>(given.inputs.values()));
    }

    void end() {
        work = null;
    }

    void dependOn(List<Dependency<?>> shuffles) {
        parents = shuffles;
        clearDependencies();
    }

    @Override public Seq<Dependency<?>> getDependencies() {
        return seq(parents);
    }

    @Override public Partition[] getPartitions() {
        return IntStream.range(0, count).mapToObj(Part::new).toArray(Partition[]::new);
    }

    @Override public Seq<String> getPreferredLocations(Partition part) {
        Work now = work;
        return seq(Stream.ofNullable(now == null ? null : now.places.get(part.index())).toList());
    }

    @Override public scala.collection.Iterator<Tuple2<Integer, byte[]>> compute(Partition part, TaskContext task) {
        Objects.requireNonNull(work, UNASKED);
        try {
            Link link = new Link(Plugin.socket());
            // The worker stops a task whose link closes.
            task.addTaskCompletionListener((TaskCompletionListener) ended -> {
                try {
                    link.close();
                } catch (IOException error) {
                    throw unchecked(error);
                }
            });
            link.send(Kind.RUN, Link.EMPTY, work.set, part.index(), task.attemptNumber());
            Iterator<Tuple2<Integer, byte[]>> blocks =
                Stream.iterate(nextBlock(link, task), Objects::nonNull, last -> nextBlock(link, task)).iterator();
            return CollectionConverters.asScala(blocks);
        } catch (IOException error) {
            throw unchecked(error);
        }
    }

    /** Serves the worker until it gives a block, or its report: then null. */
    private Tuple2<Integer, byte[]> nextBlock(Link link, TaskContext task) {
        try {
            List<byte[]> lines = new ArrayList<>();
            while (true) {
                Message message = link.receive();
                if (message.kind() == Kind.PRINT) {
                    lines.add(message.bytes());
                    if (link.hasMore() && lines.size() < MOST_LINES) {
                        continue;
                    }
                }
                if (!lines.isEmpty()) {
                    Plugin.print(work.set, lines);
                    lines.clear();
                }
                switch (message.kind()) {
                    case NEED -> {
                        Object shared = work.shared.get(message.numbers()[0]);
                        link.send(Kind.DATA, (byte[]) (shared instanceof Broadcast<?> large ? large.value() : shared));
                    }
                    case FETCH -> fetch(link, task, message.numbers()[0], (int) message.numbers()[1]);
                    case BLOCK -> {
                        return new Tuple2<>((int) message.numbers()[0], message.bytes());
                    }
                    case REPORT -> {
                        work.reports.add(new Object[] {task.taskAttemptId(), message.bytes()});
                        return null;
                    }
                    default -> { }
                }
            }
        } catch (EOFException error) {
            throw new IllegalStateException("the ferro-shell worker ended in mid-task; it may be out of memory");
        } catch (Exception error) {
            throw unchecked(error);
        }
    }

    /** A shuffle that is not among the inputs gives nothing, which the worker reports as lost output. */
    private void fetch(Link link, TaskContext task, long shuffle, int reducer) throws IOException {
        var input = work.inputs.get(shuffle);
        if (input != null) {
            var blocks = SparkEnv.get().shuffleManager().<Integer, byte[]>getReader(
                input.shuffleHandle(), reducer, reducer + 1, task, task.taskMetrics().createTempShuffleReadMetrics())
                .read();
            while (blocks.hasNext()) {
                link.send(Kind.DATA, blocks.next()._2());
            }
        }
        link.send(Kind.END, Link.EMPTY);
    }

    /** Throws the error as it is, since Spark tells a failed fetch by its class. */
    @SuppressWarnings("unchecked")
    private static <E extends Exception> RuntimeException unchecked(Exception error) throws E {
        throw (E) error;
    }
}
