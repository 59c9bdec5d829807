"""Runs the suites named, or all of them, and prints a Markdown table for each."""

import importlib
import statistics
import sys
from pathlib import Path

from harness import SCRATCH, Row


def line(row: Row) -> str:
    ratio = spread = ""
    if row.ratios:
        ratio = f"{statistics.median(row.ratios):,.1f}x" + (" **missed**" if row.missed else "")
        spread = f"{min(row.ratios):,.1f} to {max(row.ratios):,.1f}"
    target = "" if row.target is None else f"{row.target:g}x"
    return f"| {' | '.join([row.work, row.interface, row.ours, row.peer, target, ratio, spread])} |"


def main() -> int:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    suites = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("[a-z]*.py"))
    missed = 0
    for suite in sys.argv[1:] or suites:
        print(f"\n## {suite.capitalize()}\n")
        print(
            "| Work | Interface | memtwin | Peer | Target | Ratio | Spread |\n" + "|---" * 7 + "|"
        )
        for row in importlib.import_module(f"suites.{suite}").rows():
            print(line(row), flush=True)
            missed += row.missed
    print(f"\nTargets missed: {missed}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
