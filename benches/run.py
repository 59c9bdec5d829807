"""Runs the suites named, or all of them, and prints a Markdown table for each."""

import importlib
import statistics
import sys
from pathlib import Path

from harness import SCRATCH, Row

SLOWEST_OF_EACH_SUITE = 3


def line(row: Row) -> str:
    ratio = spread = ""
    if row.ratios:
        ratio = f"{statistics.median(row.ratios):,.1f}x" + (" **missed**" if row.missed else "")
        spread = f"{min(row.ratios):,.1f} to {max(row.ratios):,.1f}"
    target = "" if row.target is None else f"{row.target:g}x"
    return f"| {' | '.join([row.work, row.interface, row.ours, row.peer, target, ratio, spread])} |"


def print_heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def main() -> int:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    suites = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("[a-z]*.py"))
    missed, slowest = 0, []
    for suite in sys.argv[1:] or suites:
        columns = ["Work", "Interface", "memtwin", "Peer", "Target", "Ratio", "Spread"]
        print_heading(suite.capitalize(), *columns)
        costs = []
        for row in importlib.import_module(f"suites.{suite}").rows():
            print(line(row), flush=True)
            missed += row.missed
            if row.seconds_each:
                costs.append((row.seconds_each, suite, row.work, row.interface))
        slowest += sorted(costs, reverse=True)[:SLOWEST_OF_EACH_SUITE]
    print_heading("Slowest for each key or request", "Suite", "Work", "Interface", "Time")
    for seconds, *names in slowest:
        print(f"| {' | '.join(names)} | {seconds * 1e9:,.0f} ns |")
    print(f"\nTargets missed: {missed}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
