"""Running one workload in each of the three engines."""

import contextlib
import importlib
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gen import FILES

HERE = Path(__file__).resolve().parent


@dataclass
class Result:
    seconds: float
    answer: str
    cpu_seconds: float = 0.0
    peak_mib: float = 0.0


def build_shell() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=HERE.parent, check=True)
    return HERE.parent / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "ferro-shell"


@contextlib.contextmanager
def scratch(data: Path) -> Iterator[Path]:
    """A working folder with links to the data. Workloads save under its `output`."""
    with tempfile.TemporaryDirectory(prefix=".run-", dir=data) as folder:
        for name in [*FILES, "size.txt"]:
            (Path(folder) / name).symlink_to(data.resolve() / name)
        yield Path(folder).resolve()


def ferro(command: list[str], job: Path, folder: Path, runs: int) -> Result:
    """The median of whole processes, start-up and compilation included."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            child = subprocess.Popen(
                [*command, job], cwd=folder, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            )
            assert child.stdout
            answer = child.stdout.read().strip()
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            shutil.rmtree(folder / "output", ignore_errors=True)
            if status:
                errors.seek(0)
                return Result(seconds, f"exit status {os.waitstatus_to_exitcode(status)}\n{errors.read()[-1500:]}")
        results.append(Result(seconds, answer, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return Result(
        statistics.median(result.seconds for result in results),
        " or ".join(sorted({result.answer for result in results})),
        statistics.median(result.cpu_seconds for result in results),
        max(result.peak_mib for result in results),
    )


def spark(command: list[str], jobs: list[Path], folder: Path, runs: int) -> dict[str, Result]:
    """Each job's best run in one warm JVM. A .scala file is a block whose value is the answer."""
    script = "".join(
        f"def job_{job.stem}(): Any = {{\n{job.with_suffix('.scala').read_text()}}}\n"
        f"for (_ <- 1 to {runs}) {{ val t = System.nanoTime; val a = job_{job.stem}(); "
        f'println(s"\\n@@ {job.stem} ${{(System.nanoTime - t) / 1e9}} $a"); '
        'org.apache.commons.io.FileUtils.deleteQuietly(new java.io.File("output")); '
        "sc.getPersistentRDDs.values.foreach(_.unpersist(true)); System.gc() }\n"
        for job in jobs
    )
    conf = ["ui.enabled=false", "ui.showConsoleProgress=false", "serializer=org.apache.spark.serializer.KryoSerializer"]
    command = [*command, *(f"--conf=spark.{setting}" for setting in conf)]
    env = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(command, input=script, cwd=folder, env=env, capture_output=True, text=True, check=False)
    best: dict[str, Result] = {}
    for line in done.stdout.splitlines():
        if line.startswith("@@ "):
            _, name, seconds, answer = line.split(" ", 3)
            if name not in best or float(seconds) < best[name].seconds:
                best[name] = Result(float(seconds), answer)
    if missing := [job.stem for job in jobs if job.stem not in best]:
        raise SystemExit(f"Spark gave no answer for {missing}:\n{done.stdout[-6000:]}{done.stderr[-3000:]}")
    return best


def duckdb(job: Path, folder: Path, threads: int, runs: int) -> Result | None:
    """The best run of the job's .sql file, if it has one and DuckDB's Python package is installed."""
    query = job.with_suffix(".sql")
    if not query.exists() or not importlib.util.find_spec("duckdb"):
        return None
    # A child's peak memory counts its parent's, so this process must stay small.
    done = subprocess.run(
        [sys.executable, "-c", f"import engines; engines.time_query({str(query)!r}, {threads}, {runs})"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(HERE)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    seconds, answer = done.stdout.strip().split(" ", 1)
    return Result(float(seconds), answer)


def time_query(path: str, threads: int, runs: int) -> None:
    """Prints DuckDB's best time and its answer."""
    database = importlib.import_module("duckdb").connect(config={"threads": threads})
    database.execute("SET enable_progress_bar = false;" + (HERE / "workloads" / "tables.sql").read_text())
    times, row = [], ()
    for _ in range(runs):
        start = time.perf_counter()
        row = database.execute(Path(path).read_text()).fetchone()
        times.append(time.perf_counter() - start)
    print(min(times), *row)
