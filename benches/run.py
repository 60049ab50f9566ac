#!/usr/bin/env python3
"""Time each workload in ferro-shell, in the real spark-shell and in DuckDB, and compare their answers.

Spark gets every advantage: its time is the best of several runs inside one warm JVM, with Kryo
and no UI. So does DuckDB. Ours is the median wall time of the whole process, start-up and
compilation included. The data is generated, and the binary built, if need be.
Spark and DuckDB come with: pip install -r benches/requirements.txt
"""

import argparse
import dataclasses
import hashlib
import json
import os
import shutil
import statistics
import sys
from pathlib import Path

import engines
import gen
from engines import HERE, Result

# These two measure something other than moving data (one arithmetic loop, where hand-written Rust
# is only twice the JVM; and job latency). They have their own floors and stay out of the mean.
OWN_FLOOR = {"collatz": 1.0, "small_jobs": 50.0}
COLUMNS = ["Spark s", "DuckDB s", "ours s", "speed-up", "CPU s", "peak MiB"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="workloads, or the suites core and styles (default: all)")
    parser.add_argument("--data", type=Path, help="where the data is kept (default: under target/)")
    parser.add_argument("--scale", type=float, default=1.0, help="the size of the data; 1 is about 950 MB")
    parser.add_argument("--shell", type=Path, help="the ferro-shell binary (default: build it)")
    parser.add_argument("--spark", default="spark-shell")
    parser.add_argument("--reuse", action="store_true", help="take Spark's and DuckDB's results from the last run")
    parser.add_argument("--threads", type=int, default=2, help="for all three engines")
    parser.add_argument("--memory", help="our --driver-memory (default: unset)")
    parser.add_argument("--spark-memory", default="8g")
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--floor", type=float, default=0, help="fail if any speed-up is below this")
    parser.add_argument("--mean", type=float, default=0, help="fail if a suite's geometric mean is below this")
    args = parser.parse_args()
    jobs = sorted(HERE.glob("workloads/*/*.rhai"))
    if unknown := set(args.names) - {name for job in jobs for name in (job.stem, job.parent.name)}:
        parser.error(f"no workload is named {', '.join(unknown)}; there are {', '.join(job.stem for job in jobs)}")
    args.jobs = [job for job in jobs if not args.names or {job.stem, job.parent.name} & set(args.names)]
    args.data = args.data or HERE.parent / "target" / f"bench-data-{args.scale:g}"
    return args


def rivals(args: argparse.Namespace, folder: Path) -> dict[str, list[Result]]:
    """For each job, Spark's result and, if there is one, DuckDB's. They are kept beside the data for --reuse."""

    def key(job: Path) -> str:
        sources = b"".join(path.read_bytes() for path in sorted(job.parent.glob(f"{job.stem}.s*")))
        return f"{job.stem} {args.threads} {args.spark_memory} {hashlib.sha256(sources).hexdigest()[:12]}"

    store = args.data / "rivals.json"
    kept = json.loads(store.read_text()) if store.exists() else {}
    if jobs := [job for job in args.jobs if not args.reuse or key(job) not in kept]:
        if not shutil.which(args.spark):
            sys.exit(f"{args.spark} was not found; run: pip install -r {HERE / 'requirements.txt'}")
        print(f"running {len(jobs)} workloads in Spark and DuckDB", file=sys.stderr)
        command = [args.spark, "--master", f"local[{args.threads}]", "--driver-memory", args.spark_memory]
        spark = engines.spark(command, jobs, folder, args.runs)
        for job in jobs:
            results = [spark[job.stem], engines.duckdb(job, folder, args.threads, args.runs)]
            kept[key(job)] = [dataclasses.asdict(result) for result in results if result]
            store.write_text(json.dumps(kept, indent=1))
    return {job.stem: [Result(**fields) for fields in kept[key(job)]] for job in args.jobs}


def print_row(name: str, cells: list[str]) -> None:
    print(f"| {name:12} | " + " | ".join(f"{cell:>8}" for cell in cells) + " |", flush=True)


def run_suite(suite: str, args: argparse.Namespace, folder: Path, theirs: dict[str, list[Result]]) -> bool:
    """Prints a Markdown table, and tells whether every answer and floor held."""
    command = [os.path.abspath(args.shell), "--master", f"local[{args.threads}]"]
    command += ["--driver-memory", args.memory] if args.memory else []
    print_row(suite, COLUMNS)
    print_row("-" * 12, ["-------:"] * len(COLUMNS))
    ratios: dict[str, float] = {}
    faults = []
    for job in (job for job in args.jobs if job.parent.name == suite):
        spark, *duckdb = theirs[job.stem]
        ours = engines.ferro(command, job, folder, args.runs)
        for engine, result in zip(["ferro-shell", "DuckDB"], [ours, *duckdb], strict=False):
            if result.answer != spark.answer:
                faults.append(f"{job.stem}: WRONG. Spark says {spark.answer}, and {engine} {result.answer}")
        if ours.answer == spark.answer:
            ratios[job.stem] = spark.seconds / ours.seconds
        times = [f"{spark.seconds:.3f}", f"{duckdb[0].seconds:.3f}" if duckdb else "", f"{ours.seconds:.3f}"]
        ratio = f"{ratios[job.stem]:.1f}x" if job.stem in ratios else "WRONG"
        print_row(job.stem, [*times, ratio, f"{ours.cpu_seconds:.3f}", f"{ours.peak_mib:.0f}"])
    faults += [
        f"{name}: {ratio:.1f}x is below its floor"
        for name, ratio in ratios.items()
        if args.floor and ratio < OWN_FLOOR.get(name, args.floor)
    ]
    if data_ratios := [ratio for name, ratio in ratios.items() if name not in OWN_FLOOR]:
        mean = statistics.geometric_mean(data_ratios)
        print(f"\ngeometric mean {mean:.1f}x warm Spark")
        faults += [f"the mean is below {args.mean:g}x"] if mean < args.mean else []
    print(*faults, "", sep="\n")
    return not faults


def main() -> int:
    args = arguments()
    gen.generate(args.data, args.scale)
    args.shell = args.shell or engines.build_shell()
    with engines.scratch(args.data) as folder:
        theirs = rivals(args, folder)
        passed = [run_suite(suite, args, folder, theirs) for suite in sorted({job.parent.name for job in args.jobs})]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
