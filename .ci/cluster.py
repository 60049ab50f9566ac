"""Checks ferro-shell on a real standalone cluster. The first argument is the binary.

Further arguments choose among the checks, and `all-cases` runs every conformance case instead of a spread.
"""

import contextlib
import difflib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import corpus
import standalone
from standalone import Cluster

SHELL = os.path.abspath(sys.argv[1])
# These JVMs do little and end soon, so the optimising compiler would only cost time.
SETTINGS = [
    "cores.max=2",
    "scheduler.maxRegisteredResourcesWaitingTime=2min",
    *(f"{jvm}.extraJavaOptions=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" for jvm in ["driver", "executor"]),
]
SPREAD = 16
SESSION_SECONDS = 180
# The first two print `sc.master`. The others count on `local[N,F]` trying a task again after a script's error.
DIFFERENT = {
    "context/plain_local",
    "context/default_parallelism",
    "corners/retried_map_task",
    "edges/retries_run_out",
    "edges/retry",
}


def command(cluster: Cluster, *options: str) -> list[str]:
    settings = [f"--conf=spark.{setting}" for setting in SETTINGS]
    return [SHELL, "--master", cluster.url, standalone.NETWORK_SHUFFLE, *settings, *options]


def expect(wanted: str, text: str) -> None:
    assert wanted in text, f"{wanted!r} is not in:\n{text}"


def parallelism(case: corpus.Case) -> int:
    return int(case.master.removeprefix("local").strip("[]").split(",")[0] or 1)


def outputs(cluster: Cluster, cases: list[corpus.Case]) -> list[str]:
    """Runs cases of one parallelism in one application, each in a new context and a clean folder."""
    prelude = (corpus.HERE / "prelude.rhai").read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scratch = folder / "scratch"
        scratch.mkdir()
        clean = f"find {shlex.quote(str(scratch))} -mindepth 1 -delete; cp -r {shlex.quote(str(corpus.HERE))}/data ."
        steps = []
        for n, case in enumerate(cases):
            (folder / f"{n}.rhai").write_text(f"{prelude}\n{case.rhai}\n")
            steps.append(f':sh {clean}\n:reset\nprint("<case>");\n:load {folder}/{n}.rhai\nprint("</case>");\n')
        (folder / "all.rhai").write_text("".join(steps))
        # The cores give the parallelism. Setting spark.default.parallelism would also change the default partitioner.
        options = ["--quiet", f"--conf=spark.cores.max={parallelism(cases[0])}", str(folder / "all.rhai")]
        done = subprocess.run(command(cluster, *options), cwd=scratch, capture_output=True, text=True, check=False)
    printed = [corpus.normalise(text.split("</case>")[0]) for text in done.stdout.split("<case>\n")[1:]]
    assert printed, done.stderr
    if done.returncode:
        printed[-1] += f"\nFAILED\n{done.stderr}"
    return printed + (outputs(cluster, cases[len(printed) :]) if len(printed) < len(cases) else [])


def cases(cluster: Cluster) -> None:
    named = [(f"{p.stem}/{c.name}", c) for p in sorted(corpus.HERE.glob("cases/*.case")) for c in corpus.read(p)[1]]
    if "all-cases" not in sys.argv:
        named = [(name, case) for name, case in named if parallelism(case) == 2 and name not in DIFFERENT][::SPREAD]
    differing = set()
    for n in sorted({parallelism(case) for _, case in named}):
        group = {name: case for name, case in named if parallelism(case) == n}
        for (name, case), got in zip(group.items(), outputs(cluster, list(group.values())), strict=True):
            if got != case.expect:
                differing.add(name)
                lines = difflib.unified_diff(case.expect.splitlines(), got.splitlines(), name, "cluster", lineterm="")
                print(*lines, "", sep="\n", flush=True)
        print(f"ran {len(group)} cases with a parallelism of {n}", flush=True)
    print(f"{len(named) - len(differing)} of {len(named)} cases give their local output")
    assert differing <= DIFFERENT, sorted(differing - DIFFERENT)


class Session:
    """A shell that reads lines from a pipe, with both its outputs in one."""

    def __init__(self, child: subprocess.Popen[str]) -> None:
        assert child.stdin and child.stdout
        self.child, self.input, self.output = child, child.stdin, child.stdout

    def type(self, lines: str) -> None:
        self.input.write(f"{lines}\n")
        self.input.flush()

    def read(self, until: str) -> str:
        text = ""
        for line in self.output:
            text += line
            if until in line:
                return text
        raise AssertionError(f"the shell ended before it said {until!r}:\n{text}")

    def run(self, lines: str) -> str:
        self.type(f'{lines}\nprint("<done>");')
        return self.read("<done>")


def processes_of(folder: str) -> list[str]:
    """The command lines that name this folder."""
    listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if folder in line]


@contextlib.contextmanager
def session(cluster: Cluster, *options: str) -> Iterator[Session]:
    """Also checks that nothing outlives the shell."""
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(
            command(cluster, *options),
            env={**os.environ, "TMPDIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as child:
            watchdog = threading.Timer(SESSION_SECONDS, child.kill)
            watchdog.start()
            try:
                yield Session(child)
            finally:
                watchdog.cancel()
        deadline = time.monotonic() + 20
        while left := processes_of(folder) + processes_of(f"{cluster.folder}/work-0/app-"):
            assert time.monotonic() < deadline, left
            time.sleep(0.2)


def check_skips(log: Path) -> None:
    """In Spark's own log, the second count has a map stage that is never submitted, since the first one ran it."""

    def rdd(stage: dict[str, Any]) -> int:
        return int(stage["RDD Info"][0]["RDD ID"])

    events = [json.loads(line) for line in log.read_text().splitlines()]
    jobs = [event["Stage Infos"] for event in events if event["Event"] == "SparkListenerJobStart"]
    ran = [event["Stage Info"] for event in events if event["Event"] == "SparkListenerStageSubmitted"]
    [written], second_count = jobs[0], jobs[2]
    [skipped] = [stage for stage in second_count if stage["Stage ID"] not in {each["Stage ID"] for each in ran}]
    assert len(second_count) == 2 and rdd(skipped) == rdd(written), jobs
    assert [rdd(stage) for stage in ran].count(rdd(written)) == 1, ran


SUMS = "let sums = sc.parallelize(1 to 1000, 4).map(|x| [x % 8, x]).reduceByKey(|a, b| a + b, 4);"


def behaviour(cluster: Cluster) -> None:
    logs = cluster.folder / "events"
    logs.mkdir()
    settings = ["enabled=true", f"dir={logs.as_uri()}", "compress=false", "rolling.enabled=false"]
    with session(cluster, *(f"--conf=spark.eventLog.{setting}" for setting in settings)) as shell:
        expect("= 8", shell.run(f"{SUMS}\nsums.count"))
        expect("shuffle 0 reused from job 0", shell.run("sums.count"))
        expect("= 50010", shell.run(
            "let big = sc.broadcast((0..50000).map(|x| x)); let calls = sc.longAccumulator();\n"
            "let kept = sc.parallelize(1 to 4, 4).map(|x| { calls.add(1); big.value[x] + 12500 }).cache();\nkept.sum"
        ))  # fmt: skip
        expect("4 partitions of RDD 4 from cache", shell.run("kept.sum"))
        expect("= 8", shell.run("kept.unpersist(); kept.count; calls.value"))
        expect("<1>\n<2>\n", shell.run("sc.parallelize(1 to 2, 1).foreach(|x| print(`<${x}>`))"))

        # A map task that met an error must not pass for one that wrote nothing.
        shell.run("let bad = sc.parallelize(1 to 4, 2).map(|x| [x, 10 / (x - 3)]).groupByKey();")
        expect("refused", shell.run('try { bad.count } catch { print("refused") }'))
        expect("refused", shell.run('try { bad.count } catch { print("refused") }'))

        (cluster.folder / "gone.txt").write_text("a\n")
        shell.run(f'let gone = sc.textFile("{cluster.folder}/gone.txt"); gone.getNumPartitions')
        (cluster.folder / "gone.txt").unlink()
        shell.type("gone.count;")
        expect("gone.txt", shell.read("every worker needs the file"))
    [log] = logs.glob("app-*")
    check_skips(log)


def refusals(cluster: Cluster) -> None:
    for settings, wanted in [
        (["executorEnv.TMPDIR=/no/such/folder"], "cannot run this ferro-shell binary: it ended with status 1"),
        (["executor.memory=64g", "scheduler.maxRegisteredResourcesWaitingTime=25s"], "started no executor within 25 s"),
    ]:
        with session(cluster, *(f"--conf=spark.{setting}" for setting in settings)) as shell:
            shell.read(wanted)
            assert shell.child.wait() == 2


def recovery(cluster: Cluster) -> None:
    """Kills a worker that holds map outputs while reducers run. It is the last check, since the worker stays dead."""
    with session(cluster) as shell:
        # Tasks that take a while are sure to be spread over both workers.
        shell.run(f"{SUMS}\n:slow 500ms\nsums.count")
        shell.type('let total = sums.map(|kv| { print("<running>"); kv[1] }).sum;')
        shell.read("<running>")
        standalone.kill(cluster.workers[1])
        said = shell.run("")
        for wanted in ["= 500500", "warning: lost executor", "lost map output"]:
            expect(wanted, said)
        shell.type('sc.parallelize([1], 1).foreach(|x| { print("<running>"); loop { x += 0; } });')
        shell.read("<running>")
        shell.child.send_signal(signal.SIGINT)
        shell.read("interrupted")


CHECKS: list[Callable[[Cluster], None]] = [cases, behaviour, refusals, recovery]


def main() -> None:
    chosen = [check for check in CHECKS if check.__name__ in sys.argv[2:]] or CHECKS
    with standalone.cluster(2, "1g") as cluster:
        for check in chosen:
            start = time.monotonic()
            check(cluster)
            print(f"cluster {check.__name__}: ok in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
