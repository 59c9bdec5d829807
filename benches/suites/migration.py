"""A 50-server timeline beside a Python loop of uhashring and dicts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import uhashring

import memtwin as mt
from harness import SCRATCH, Row, in_each_host, in_host, measure, race

REQUESTS, RATE = 3_000_000, 10_000
SERVERS = [f"10.0.0.{number}:11211" for number in range(1, 52)]
TRACE = SCRATCH / "migration.txt"
REQUEST: dict[str, Any] = {
    "fleet": {"servers": SERVERS[:50], "client": "uhashring"},
    "trace": str(TRACE),
    "format": "keys",
    "rate": RATE,
    "memory": "1GiB",
    "interval": "10s",
    "events": [{"at": "150s", "kind": "add", "servers": SERVERS[50:]}],
}


def python_loop() -> list[int]:
    """Each key is placed once for each ring, which is the quickest way we know to write it."""
    ring = uhashring.HashRing(SERVERS[:50])
    contents: dict[str, dict[str, bool]] = {server: {} for server in SERVERS}
    keys, misses = TRACE.read_text().split(), []
    homes: dict[str, dict[str, bool]] = {}
    for first in range(0, len(keys), 10 * RATE):
        if first == 150 * RATE:
            ring.add_node(SERVERS[50])
            homes.clear()
        missed = 0
        for key in keys[first : first + 10 * RATE]:
            server = homes.get(key)
            if server is None:
                server = homes[key] = contents[ring.get_node(key)]
            if key not in server:
                server[key] = True
                missed += 1
        misses.append(missed)
    return misses


def same_misses(report: dict[str, Any], theirs: list[int]) -> bool:
    return [interval["misses"] for interval in report["timeline"]] == theirs


def rows() -> Iterator[Row]:
    mt.generate(
        output=str(TRACE), workload={"keys": 1_000_000, "requests": REQUESTS}, format="keys"
    )
    yield from race(
        "Migration timeline, 50 servers",
        in_each_host("migrate", REQUEST),
        "uhashring and dicts",
        python_loop,
        items=REQUESTS,
        target=10,
        same=same_misses,
    )
    huge = {
        "fleet": {"servers": [f"cache-{number}" for number in range(200)], "client": "dalli"},
        "workload": {"keys": 20_000_000_000, "value_size": 1000, "rate": 20_000_000},
        "memory": "64GiB",
        "events": [{"at": "60s", "kind": "fail", "servers": ["cache-7"]}],
    }
    work = "200 servers of 64 GiB, 20 billion keys, sampled"
    yield measure(work, "command", partial(in_host, "command", "migrate", huge), items=1, rounds=1)
