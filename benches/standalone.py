"""A Spark standalone master and two workers on 127.0.0.1, for the cluster's benchmark and checks."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
START_SECONDS = 120
# Without this, executors on one host read each other's shuffle files and nothing crosses the network.
NETWORK_SHUFFLE = "--conf=spark.shuffle.readHostLocalDisk=false"


@dataclass
class Cluster:
    url: str
    folder: Path
    workers: list[subprocess.Popen[bytes]]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def kill(daemon: subprocess.Popen[bytes]) -> None:
    """Ends a daemon and all that it started, as if its machine had failed."""
    if daemon.returncode is None:
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()


def await_line(log: Path, text: str, daemon: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while text not in log.read_text():
        if daemon.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"Spark did not start:\n{log.read_text()[-3000:]}")
        time.sleep(0.1)


@contextlib.contextmanager
def cluster(cores: int, memory: str) -> Iterator[Cluster]:
    """Each worker has this many cores and this much memory."""
    if not shutil.which("spark-class"):
        raise SystemExit("spark-class was not found; run: pip install pyspark==4.3.0")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.environ.update(SPARK_LOCAL_IP=HOST, SPARK_LOCAL_HOSTNAME=HOST, SPARK_LOCAL_DIRS=str(folder))
        options = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"

        def start(kind: str, log: str, *arguments: str) -> subprocess.Popen[bytes]:
            name = f"org.apache.spark.deploy.{kind.lower()}.{kind}"
            with open(folder / log, "wb") as out:
                daemon = subprocess.Popen(
                    ["spark-class", name, "--host", HOST, "--webui-port", "0", *arguments],
                    env={**os.environ, "SPARK_DAEMON_JAVA_OPTS": options, "TMPDIR": str(folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=out,
                    start_new_session=True,
                )
            stack.callback(kill, daemon)
            return daemon

        port = str(free_port())
        url = f"spark://{HOST}:{port}"
        await_line(folder / "master.log", "ALIVE", start("Master", "master.log", "--port", port))
        size = ["--cores", str(cores), "--memory", memory]
        workers = [start("Worker", f"{n}.log", *size, "--work-dir", str(folder / f"work-{n}"), url) for n in range(2)]
        for n, worker in enumerate(workers):
            await_line(folder / f"{n}.log", "Successfully registered", worker)
        yield Cluster(url, folder, workers)
