# SPDX-License-Identifier: GPL-2.0
"""Measure our perf beside stock perf, and print a Markdown table of ratios.

PERF, STOCK_PERF and BASE come from the environment, and STOCK_612_PERF if there
is such a build. The exit status is 1 if a row fails or misses what it must reach in
each of three runs.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from harness import BenchError, Harness, Skip
from results import HEADER, MISSED, UNCLEAR, Result, conclude
from rows import ROWS

MAX_RUNS = 3


def parse_args() -> argparse.Namespace:
    rows = "".join(f"\n  {name:<10}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(prog="run", description=__doc__, epilog=f"rows:{rows}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the default is all of them")
    parser.add_argument("--scale", type=float, default=1.0,
                        help="shrink sizes and repeats, such as by 0.02, to check that rows work")
    args = parser.parse_args()
    for name in args.rows:
        if name not in ROWS:
            parser.error(f"there is no row '{name}': choose from {', '.join(ROWS)}")
    for name in ("PERF", "STOCK_PERF", "BASE"):
        if not os.environ.get(name):
            parser.error(f"{name} is not set: run make bench")
    if not 0.01 <= args.scale <= 1:
        parser.error("--scale must be from 0.01 to 1")
    return args


def repeat_until_clear(bench: Harness, name: str) -> list[Result]:
    runs: list[list[Result]] = []
    results: list[Result] = []
    for tries_left in reversed(range(MAX_RUNS)):
        try:
            # The targets are for the full sizes.
            runs.append([result if bench.scale == 1 else replace(result, verdict="")
                         for result in ROWS[name](bench)])
        except BenchError as error:
            # A busy machine can cost a recording the samples that the row is about.
            if not tries_left and not runs:
                raise
            print(f"{name}: one run does not count: {error}", file=sys.stderr)
            continue
        finally:
            bench.clear()
        results = [conclude(tries, MAX_RUNS) for tries in zip(*runs)]
        if not any(result.verdict in (MISSED, UNCLEAR) for result in results):
            break
    return results


def run_row(bench: Harness, name: str) -> bool:
    met = True
    try:
        for result in repeat_until_clear(bench, name):
            met &= result.verdict != MISSED
            print(result.line(), flush=True)
    except Skip as reason:
        print(f"SKIP {name}: {reason}", flush=True)
    except BenchError as error:
        print(f"FAIL {name}: {error}", flush=True)
        met = False
    return met


def main() -> int:
    args = parse_args()
    with tempfile.TemporaryDirectory(prefix="perf-bench.") as scratch:
        try:
            bench = Harness(Path(scratch), args.scale)
        except (BenchError, OSError) as error:
            sys.exit(f"bench: {error}")
        print(f"Base {os.environ['BASE']}, on Linux {os.uname().release} with {os.cpu_count()} "
              f"CPUs and a load of {os.getloadavg()[0]:.1f}\n")
        print(HEADER.line())
        print("|---|--:|--:|---|---|---|---|")
        met = [run_row(bench, name) for name in args.rows or ROWS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
