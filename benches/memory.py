#!/usr/bin/env python3
"""Check the memory budget: every workload under several budgets, or the spilling ones on more data.

Under a budget, the answer must be the same and the process must peak at no more than 1.5 times the
budget plus 64 MiB. With --large, ten times the data must also take at most 15 times as long.
"""

import argparse
import os
import sys
from pathlib import Path

import engines
import gen
from engines import HERE, Result

SPILLING = ["group", "join", "sort", "wordcount"]
LARGE_SCALE, LARGE_BUDGET, MOST_GROWTH = 10, 256, 15


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="workloads (default: all)")
    parser.add_argument("--data", type=Path, default=HERE.parent / "target" / "bench-data-1", help="data of scale 1")
    parser.add_argument("--large", type=Path, help="where to keep 3 GB of data of scale 10")
    parser.add_argument("--shell", type=Path, help="the ferro-shell binary (default: build it)")
    parser.add_argument("--budgets", type=int, nargs="+", default=[64, 96, 128, 192, 256, 512], help="in MiB")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    return parser.parse_args()


def run(args: argparse.Namespace, job: Path, data: Path, budget: int | None) -> Result:
    command = [os.path.abspath(args.shell), "--master", f"local[{args.threads}]"]
    command += ["--driver-memory", f"{budget}m"] if budget else []
    with engines.scratch(data) as folder:
        return engines.ferro(command, job, folder, args.runs)


def faults_of(result: Result, unlimited: Result, budget: int) -> list[str]:
    faults = [f"gives {result.answer}, not {unlimited.answer}"] if result.answer != unlimited.answer else []
    return faults + ([f"peaks at {result.peak_mib:.0f} MiB"] if result.peak_mib > 1.5 * budget + 64 else [])


def across_budgets(args: argparse.Namespace, job: Path) -> list[str]:
    unlimited = run(args, job, args.data, None)
    results = {budget: run(args, job, args.data, budget) for budget in args.budgets}
    cells = (f"{result.seconds:5.2f} s {result.peak_mib:4.0f} MiB" for result in [*results.values(), unlimited])
    print(f"{job.stem:12}", *cells, sep=" | ", flush=True)
    return [
        f"{job.stem} with {budget}m {fault}"
        for budget, result in results.items()
        for fault in faults_of(result, unlimited, budget)
    ]


def across_sizes(args: argparse.Namespace, job: Path) -> list[str]:
    unlimited = run(args, job, args.large, None)
    small, large = (run(args, job, data, LARGE_BUDGET) for data in (args.data, args.large))
    growth = large.seconds / small.seconds
    times = f"{small.seconds:.3f} s, then {large.seconds:.3f} s: {growth:.1f} times as long"
    print(f"{job.stem:12} {times}; {large.peak_mib:.0f} MiB. Without a budget {unlimited.seconds:.3f} s", flush=True)
    faults = faults_of(large, unlimited, LARGE_BUDGET) + (["grows too fast"] if growth > MOST_GROWTH else [])
    return [f"{job.stem} at scale {LARGE_SCALE} {fault}" for fault in faults]


def main() -> int:
    args = arguments()
    gen.generate(args.data, 1)
    args.shell = args.shell or engines.build_shell()
    if args.large:
        gen.generate(args.large, LARGE_SCALE, only=["text.txt", "sales.csv", "customers.csv"])
    else:
        print(f"{'':12}", *(f"{budget:15}m" for budget in args.budgets), f"{'default':>16}", sep=" | ")
    names = args.names or (SPILLING if args.large else [])
    jobs = [job for job in sorted(HERE.glob("workloads/*/*.rhai")) if not names or job.stem in names]
    faults = [fault for job in jobs for fault in (across_sizes if args.large else across_budgets)(args, job)]
    print(*faults, sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
