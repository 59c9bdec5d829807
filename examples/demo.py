"""Answers memtwin's three questions for an example fleet, and writes them as one HTML page."""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import memtwin as mt

WORKLOAD = {"keys": 300_000, "alpha": 0.9, "rate": 10_000, "ttl": "1h"}


def answers(traffic: dict[str, Any]) -> Iterator[tuple[str, mt.Report]]:
    now = mt.Fleet("cache-a cache-b cache-c cache-d", "pylibmc", distribution="ketama-weighted")
    wanted = now.replace(servers=[*now.servers, "cache-e", "cache-f"])

    yield "1. Where do my keys go?", mt.spread(now, **traffic)

    yield "2. What happens when I add two servers?", mt.reshard(now, wanted, **traffic)
    # Suppose that the database can take half the extra load of adding both at once.
    trial = mt.plan(now, wanted, database_limit=1, strategies=["all-at-once"], **traffic)
    limit = (
        math.ceil((trial.baseline_database_reads + trial.candidates[0].peak_database_reads) / 2) + 1
    )
    added: Any = {"at": trial.start, "kind": "add", "servers": ["cache-e", "cache-f"]}
    yield "", mt.migrate(now, events=[added], database_limit=limit, **traffic)
    yield "", mt.plan(now, wanted, database_limit=limit, **traffic)

    yield "3. Can the cache disagree with the database?", mt.sync_check("profile-trigger")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", help="your own traffic, in place of a synthetic workload")
    parser.add_argument("--format", help="the trace's format, where its name does not say")
    parser.add_argument("--html", type=Path, default=Path("demo.html"))
    arguments = parser.parse_args()
    traffic = {"trace": arguments.trace, "format": arguments.format}

    reports = []
    try:
        for question, report in answers(traffic if arguments.trace else {"workload": WORKLOAD}):
            print(
                f"\n{question}\n{'═' * len(question)}\n" if question else "", report, "", sep="\n"
            )
            reports.append(report)
    except mt.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    arguments.html.parent.mkdir(parents=True, exist_ok=True)
    mt.write_html(arguments.html, reports)
    print(f"The same, with charts: {arguments.html}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
