"""Every operation through every host, on a small input and a large one."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import memtwin as mt
from harness import AGAIN, HOSTS, MEMTWIN, ROOT, SCRATCH, Row, command, in_host, measure, race

KEYS, TRACE = str(SCRATCH / "odd-keys.txt"), str(SCRATCH / "odd.csv.gz")
KEY_COUNT, REQUESTS = 500_000, 2_000_000
WORKLOAD: Any = {"keys": 400_000, "key": "клиент:{}:корзина", "writes": 0.2, "ttl": "5min"}


def fleet(servers: int, client: str) -> dict[str, Any]:
    entries = [f"cache-{number}.example:11211:{1 + number % 3}" for number in range(servers)]
    return {"servers": entries, "client": client}


EVENTS = [{"at": "60s", "kind": "remove", "servers": ["cache-1.example"], "rollout": "30s"}]
LARGE: dict[str, dict[str, Any]] = {
    "spread": {"fleet": fleet(1000, "php-memcache"), "keys": KEYS},
    "reshard": {"before": fleet(999, "dalli"), "after": fleet(1000, "dalli"), "keys": KEYS},
    "compare": {"a": fleet(100, "twemproxy"), "b": fleet(100, "pylibmc"), "keys": KEYS},
    "replay": {"fleet": fleet(3, "nginx"), "trace": TRACE, "memory": "16MiB"},
    "curve": {"trace": TRACE},
    "size": {"trace": TRACE, "on_miss": "fill", "hit_ratio": 0.7},
    "describe": {"trace": TRACE},
    "migrate": {"fleet": fleet(20, "pymemcache"), "trace": TRACE, "events": EVENTS},
    "plan": {
        "before": fleet(4, "dalli"),
        "after": fleet(6, "dalli"),
        "trace": TRACE,
        "database_limit": 3000,
    },
    "doctor": {"fleet": fleet(100, "node-memcached"), "keys": KEYS},
    "sync_check": {"design": "lease", "instances": {"read": 4, "write": 3}},
    "sync_simulate": {"design": "wiki-pages", "duration": "8h"},
}


def small_requests() -> dict[str, dict[str, Any]]:
    """The first valid case of each operation."""
    files = sorted((ROOT / "tests" / "cases").glob("*.json"))
    cases = [case for path in files for case in json.loads(path.read_bytes()) if "expect" in case]
    return {case["operation"]: case["request"] for case in reversed(cases)}


def across_hosts(work: str, operation: str, request: dict[str, Any], hosts: list[str]) -> Row:
    runs = [in_host(host, operation, request) for host in hosts]
    times = " / ".join(f"{run.seconds * 1000:,.0f}" for run in runs)
    peaks = " / ".join(f"{run.peak_bytes >> 20}" for run in runs)
    return Row(work, " / ".join(hosts), f"{times} ms; {peaks} MiB")


def same_report(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """A plan's scenario names its trace only where that has a path."""
    return a | {"scenario": None} == b | {"scenario": None}


def in_the_browser(operation: str, request: dict[str, Any], items: int) -> Iterator[Row]:
    """Native vectors may be wider than wasm's 128 bits, which only makes the target harder."""
    wasm, node = (partial(in_host, host + AGAIN, operation, request) for host in ["wasm", "Node"])
    ours = {"wasm" + AGAIN: wasm}
    work = f"`{operation}`, large"
    yield from race(work, ours, "Node", node, items=items, target=0.5, rounds=3, same=same_report)


def starting_and_rendering() -> Iterator[Row]:
    for interface, words in [
        ("command", [str(MEMTWIN), "clients"]),
        ("Python", [sys.executable, "-c", "import memtwin"]),
        ("Node", ["node", "-e", f"require({json.dumps(str(ROOT))})"]),
    ]:
        yield measure(
            "Start the process and load memtwin", interface, partial(command, *words), items=1
        )
    report = mt.spread(**LARGE["spread"])
    yield measure("Render a 1,000-server report as HTML", "Python", report.to_html, items=1)
    yield measure("Render it as text", "Python", report.__repr__, items=1)


def rows() -> Iterator[Row]:
    mt.generate(workload=WORKLOAD, requests=REQUESTS, format="csv", output=TRACE)
    with open(KEYS, "w", encoding="utf-8") as keys:
        keys.writelines(
            f"ключ:{number}:{'x' * (number * 37 % 200)}\n" for number in range(KEY_COUNT)
        )
    yield from starting_and_rendering()
    # The cases hold their files inline, which flags cannot.
    for operation, request in sorted(small_requests().items()):
        yield across_hosts(f"`{operation}`, small", operation, request, HOSTS[1:])
    for operation, request in LARGE.items():
        yield across_hosts(f"`{operation}`, large", operation, request, HOSTS)
    for operation, request in LARGE.items():
        items = KEY_COUNT if "keys" in request else REQUESTS if "trace" in request else 1
        yield from in_the_browser(operation, request, items)
    for work, operation, request in [
        ("The scenarios of a plan", "plan", LARGE["plan"]),
        ("The seeds of a simulation", "sync_simulate", {"design": "wiki-pages", "duration": "2d"}),
    ]:
        run = partial(in_host, "command", operation, request)
        ours = {"command, two cores": partial(run, 2)}
        yield from race(work, ours, "one core", run, items=1, target=1.8)
