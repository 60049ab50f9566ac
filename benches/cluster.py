#!/usr/bin/env python3
"""Time workloads in ferro-shell and in the real spark-shell, on one standalone cluster that this script starts.

The cluster is two one-core workers on 127.0.0.1. Each engine runs all its workloads in one application,
so start-up is left out on both sides, and each time is the best of the runs. Spark has Kryo.
Spark comes with: pip install -r benches/requirements.txt
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
from pathlib import Path

import engines
import gen
import standalone
from engines import HERE, Result
from run import print_row

WORKLOADS = ["wordcount", "aggregate", "join", "sort"]
INPUTS = ["text.txt", "sales.csv", "customers.csv"]


def ferro(command: list[str], jobs: list[Path], folder: Path, runs: int) -> dict[str, Result]:
    """Each job's best run. Every run has a new context, so it compiles its closures and reuses no shuffle."""
    one_run = ":reset\nlet started = timestamp();\n:load {}\nprint(`@@ {} ${{started.elapsed}}`);\n"
    (folder / "all.rhai").write_text("".join(one_run.format(job, job.stem) * runs for job in jobs))
    done = subprocess.run([*command, "all.rhai"], cwd=folder, capture_output=True, text=True, check=False)
    lines = done.stdout.splitlines()
    results: dict[str, list[Result]] = {}
    for answer, line in itertools.pairwise(lines):
        if line.startswith("@@ "):
            _, name, seconds = line.split()
            results.setdefault(name, []).append(Result(float(seconds), answer))
    if done.returncode or len(results) < len(jobs):
        raise SystemExit(f"ferro-shell failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return {
        name: Result(min(run.seconds for run in each), " or ".join(sorted({run.answer for run in each})))
        for name, each in results.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=WORKLOADS, help=f"some of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--data", type=Path, help="where the data is kept (default: under target/)")
    parser.add_argument("--scale", type=float, default=5.0)
    parser.add_argument("--shell", type=Path, help="the ferro-shell binary (default: build it)")
    parser.add_argument("--memory", default="4g", help="spark.executor.memory, for both engines")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--mean", type=float, default=0, help="fail if the geometric mean is below this")
    args = parser.parse_args()
    if unknown := set(args.names) - set(WORKLOADS):
        parser.error(f"no workload is named {', '.join(unknown)}")
    jobs = [HERE / "workloads" / "core" / f"{name}.rhai" for name in args.names]
    data = args.data or HERE.parent / "target" / f"bench-data-{args.scale:g}"
    gen.generate(data, args.scale, only=INPUTS)
    shell = os.path.abspath(args.shell or engines.build_shell())
    with engines.scratch(data) as folder, standalone.cluster(1, args.memory) as cluster:
        options = ["--master", cluster.url, standalone.NETWORK_SHUFFLE]
        settings = [
            f"executor.memory={args.memory}",
            "cores.max=2",
            "scheduler.minRegisteredResourcesRatio=1",
            "scheduler.maxRegisteredResourcesWaitingTime=2min",
        ]
        options += [f"--conf=spark.{setting}" for setting in settings]
        theirs = engines.spark(["spark-shell", *options], jobs, folder, args.runs)
        ours = ferro([shell, "--quiet", *options], jobs, folder, args.runs)
    print_row("workload", ["Spark s", "ours s", "speed-up"])
    print_row("-" * 12, ["-------:"] * 3)
    ratios = {name: theirs[name].seconds / ours[name].seconds for name in ours}
    for name, ratio in ratios.items():
        print_row(name, [f"{theirs[name].seconds:.2f}", f"{ours[name].seconds:.2f}", f"{ratio:.1f}x"])
    mean = statistics.geometric_mean(ratios.values())
    print(f"\ngeometric mean {mean:.1f}x")
    wrong = [name for name in ours if ours[name].answer != theirs[name].answer]
    for name in wrong:
        print(f"{name}: WRONG. Spark says {theirs[name].answer}, and ferro-shell {ours[name].answer}")
    return int(bool(wrong) or mean < args.mean)


if __name__ == "__main__":
    sys.exit(main())
