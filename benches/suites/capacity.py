"""Replays and curves beside libcachesim, then every format and kind of traffic on its own."""

import lzma
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

from harness import MEMTWIN, ROOT, SCRATCH, Row, Timed, command, in_host, measure, race, self_timed

REQUESTS = 10_000_000
FEW = 3_000_000
MIB = 1 << 20
PEER = "libcachesim"

from_command = partial(in_host, "command")


def zipf(keys: int, **more: Any) -> dict[str, Any]:
    return {"keys": keys, "key_size": 20, "value_size": {"median": 300, "sigma": 1}, **more}


def trace(name: str, keys: int, layout: str, alpha: float = 1, requests: int = REQUESTS) -> str:
    path = SCRATCH / name
    if not path.exists():
        request = {"workload": zipf(keys, alpha=alpha), "requests": requests, "format": layout}
        from_command("generate", {**request, "output": str(path)})
    return str(path)


def peer(path: str, *sizes: int) -> Timed:
    return self_timed(sys.executable, ROOT / "benches/peers/libcachesim_lru.py", path, *sizes)


def same_misses(report: dict[str, Any], ratios: list[float]) -> bool:
    misses = [point["misses"] for point in report.get("points", [report])]
    return misses == [round(ratio * REQUESTS) for ratio in ratios]


def near_misses(report: dict[str, Any], ratios: list[float]) -> bool:
    """memcached is no plain LRU, so its misses can only be in the same region."""
    return bool(report["gets"] == REQUESTS and abs(1 - report["hit_ratio"] - ratios[0]) < 0.05)


def against_libcachesim() -> Iterator[Row]:
    small = trace("1m.oracleGeneral.bin", 1_000_000, "oracle-general")
    large = trace("10m.oracleGeneral.bin", 10_000_000, "oracle-general")
    text = trace("1m.csv", 1_000_000, "twitter")
    for work, path, model, sizes, target in [
        ("Replay, plain LRU, binary trace, 1M keys", small, "lru", [64 * MIB], 3),
        ("Replay, plain LRU, binary trace, 10M keys", large, "lru", [640 * MIB], 6),
        ("Replay, plain LRU, CSV", text, "lru", [64 * MIB], 4),
        ("Replay, memcached model, CSV", text, "memcached", [64 * MIB], 2),
        ("Curve, 32 sizes, plain LRU", small, "lru", [n * 8 * MIB for n in range(1, 33)], 10),
    ]:
        operation, rounds = ("replay", 5) if len(sizes) == 1 else ("curve", 1)
        memory = sizes[0] if len(sizes) == 1 else sizes
        request = {"trace": path, "model": model, "memory": memory, "on_miss": "fill"}
        yield from race(
            work,
            {host: partial(in_host, host, operation, request) for host in ["command", "Python"]},
            PEER,
            partial(peer, path, *sizes),
            items=REQUESTS,
            target=target,
            rounds=rounds,
            same=same_misses if model == "lru" else near_misses,
        )


def memory_per_item() -> Iterator[Row]:
    """The growth in peak memory from a small cache to a large one, over the growth in items."""
    path = trace("flat.oracleGeneral.bin", 10_000_000, "oracle-general", alpha=0)
    sizes = [64 * MIB, 2048 * MIB]

    def per_item(peaks: list[Timed], reports: list[Timed]) -> float:
        items = reports[1].answer["items"] - reports[0].answer["items"]
        return float((peaks[1].peak_bytes - peaks[0].peak_bytes) / items)

    runs = {
        model: [from_command("replay", {"trace": path, "model": model, "memory": n}) for n in sizes]
        for model in ["lru", "memcached"]
    }
    theirs = per_item([peer(path, size) for size in sizes], runs["lru"])
    for model, pair in runs.items():
        ours = per_item(pair, pair)
        work, figure = f"Memory per cached item, {model}", f"{PEER}, {theirs:.0f} bytes"
        yield Row(work, "command", f"{ours:.0f} bytes", figure, [theirs / ours], 2)


def on_two_cores() -> Iterator[Row]:
    path = trace("1m.oracleGeneral.bin", 1_000_000, "oracle-general")
    request = {"trace": path, "memory": [n * 16 * MIB for n in range(1, 9)]}
    yield from race(
        "Curve, 8 sizes, memcached model",
        {"command, two cores": partial(from_command, "curve", request, cores=2)},
        "one core",
        partial(from_command, "curve", request),
        items=REQUESTS,
        target=1.8,
    )


def growth() -> Iterator[Row]:
    """A replay from a pipe takes the same memory however long it is."""
    pipe = '"$0" generate --workload twitter-52 --requests "$1" 2>/dev/null | "$0" replay "${@:2}"'

    def piped(requests: int) -> Timed:
        words = [MEMTWIN, requests, "--trace=-", "--on-miss=fill", "--memory=64MiB"]
        return command("bash", "-c", pipe, *words, cores=2)

    # The short run goes before and after, so that a change in the machine's pace cancels out.
    before, long, after = (piped(millions * 10**6) for millions in [20, 200, 20])
    short = (before.seconds + after.seconds) / 2
    yield Row(
        f"200M requests from a pipe take {long.seconds / short:.1f} times as long as 20M",
        "command, two cores",
        f"{long.seconds:.1f} s, {long.peak_bytes >> 20} MiB",
        f"12 runs of 20M, each {short:.1f} s, {before.peak_bytes >> 20} MiB",
        [12 * short / long.seconds],
        1,
    )


def formats() -> Iterator[tuple[str, Path]]:
    """The same reads in every format and compression."""
    for name, layout in [
        ("reads.csv", "twitter"),
        ("reads.csv.gz", "twitter"),
        ("reads.csv.zst", "twitter"),
        ("reads-meta.csv", "meta"),
        ("reads-named.csv", "csv"),
        ("reads.oracleGeneral.bin", "oracle-general"),
        ("reads.keys", "keys"),
    ]:
        yield layout, Path(trace(name, 1_000_000, layout, requests=FEW))
    plain, keys = SCRATCH / "reads.csv", (SCRATCH / "reads.keys").read_text().split()
    line = "ts={}.{} gid={} type=item_get key={} status=not_found clsid=0 cfd=20 size=0\n"
    log = (line.format(n // 10_000 + 1, n % 10_000 * 100, n, key) for n, key in enumerate(keys))
    writers: list[tuple[str, str, Callable[[], bytes]]] = [
        ("reads.csv.xz", "twitter", lambda: lzma.compress(plain.read_bytes(), preset=1)),
        ("reads.bin", "cache2k", lambda: b"".join(crc32(key.encode()).to_bytes(4) for key in keys)),
        ("reads.log", "watch", lambda: "".join(log).encode()),
    ]
    for name, layout, content in writers:
        if not (SCRATCH / name).exists():
            (SCRATCH / name).write_bytes(content())
        yield layout, SCRATCH / name


def alone() -> Iterator[Row]:
    def row(work: str, operation: str, request: dict[str, Any]) -> Row:
        run = partial(from_command, operation, {"requests": FEW, **request})
        return measure(work, "command", run, items=FEW)

    for layout, path in formats():
        request = {"trace": str(path), "format": layout, "on_miss": "fill"}
        yield row(f"Replay, {layout} in {path.suffix}", "replay", request)
    scans = zipf(1_000_000, scans=[{"keys": 1_000_000, "every": "5min"}])
    for work, workload in [("write-heavy", "twitter-12"), ("TTLs", "twitter-4"), ("scans", scans)]:
        yield row(f"Replay, workload with {work}", "replay", {"workload": workload})
    text = trace("1m.csv", 1_000_000, "twitter")
    output = str(SCRATCH / "generated.csv")
    yield row("Generate", "generate", {"workload": "twitter-52", "output": output})
    yield row("Describe", "describe", {"trace": text})
    yield row("Size for a hit ratio", "size", {"trace": text, "on_miss": "fill", "hit_ratio": 0.8})


def rows() -> Iterator[Row]:
    yield from against_libcachesim()
    yield from memory_per_item()
    yield from on_two_cores()
    yield from growth()
    yield from alone()
