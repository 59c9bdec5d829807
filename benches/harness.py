"""Times memtwin beside a peer, after checking that they give the same answer."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MEMTWIN = ROOT / "target" / "release" / "memtwin"
SCRATCH = ROOT / "out" / "bench"
"""Generated inputs and compiled peers, kept between runs."""


@dataclass(frozen=True)
class Timed:
    """What a contestant returns when it has timed itself."""

    seconds: float
    answer: Any = None
    peak_bytes: int = 0


@dataclass(frozen=True)
class Row:
    """One line of the results. Without a peer it is only a measurement."""

    work: str
    interface: str
    ours: str
    peer: str = ""
    ratios: Sequence[float] = ()
    target: float | None = None
    seconds_each: float | None = None
    """Our time for each key or request, where the work has many."""

    @property
    def missed(self) -> bool:
        return self.target is not None and statistics.median(self.ratios) < self.target


Contestant = Callable[[], Any]
"""Does the work once, and returns its answer or a `Timed`."""


def timed(contestant: Contestant) -> Timed:
    started = time.perf_counter()
    result = contestant()
    return result if isinstance(result, Timed) else Timed(time.perf_counter() - started, result)


def rate(items: float, seconds: float) -> str:
    """Items a second, or the time taken where there is one item."""
    if items == 1:
        return f"{seconds * 1000:,.2f} ms" if seconds < 1 else f"{seconds:,.2f} s"
    per_second = items / seconds
    return f"{per_second / 1e6:,.1f}M/s" if per_second >= 1e6 else f"{per_second / 1e3:,.1f}k/s"


def race(
    work: str,
    ours: Mapping[str, Contestant],
    peer_name: str,
    peer: Contestant,
    *,
    items: float,
    target: float | None,
    rounds: int = 5,
    same: Callable[[Any, Any], bool] = lambda ours, theirs: bool(ours == theirs),
) -> Iterator[Row]:
    """Runs the peer and each of our interfaces by turns. A round's ratio is its time over ours."""
    peer_times: list[float] = []
    our_times: dict[str, list[float]] = {interface: [] for interface in ours}
    for _ in range(rounds):
        theirs = timed(peer)
        peer_times.append(theirs.seconds)
        for interface, contestant in ours.items():
            mine = timed(contestant)
            if not same(mine.answer, theirs.answer):
                raise AssertionError(f"{work} ({interface}): memtwin and {peer_name} disagree")
            our_times[interface].append(mine.seconds)
    peer_figure = f"{peer_name}, {rate(items, statistics.median(peer_times))}"
    for interface, times in our_times.items():
        ratios = [theirs / mine for mine, theirs in zip(times, peer_times, strict=True)]
        row = row_of(work, interface, items, statistics.median(times))
        yield replace(row, peer=peer_figure, ratios=ratios, target=target)


def measure(work: str, interface: str, ours: Contestant, *, items: float, rounds: int = 3) -> Row:
    """Times work that has no peer."""
    runs = [timed(ours) for _ in range(rounds)]
    row = row_of(work, interface, items, statistics.median(run.seconds for run in runs))
    peak = max(run.peak_bytes for run in runs)
    return replace(row, ours=f"{row.ours}, {peak / 2**20:,.0f} MiB") if peak else row


def row_of(work: str, interface: str, items: float, seconds: float) -> Row:
    each = seconds / items if items > 1 else None
    return Row(work, interface, rate(items, seconds), seconds_each=each)


def command(*words: object, cores: int = 1, statuses: Sequence[int] = (0,)) -> Timed:
    """Runs a program on so many cores, and returns its time, output and peak memory."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    SCRATCH.mkdir(parents=True, exist_ok=True)
    peak = SCRATCH / f"peak-{os.getpid()}"
    # A child forked from this process would count our memory as its own; `time` is small.
    line = ["taskset", "-c", allowed, "time", "-q", "-f", "%M", "-o", peak, *words]
    started = time.perf_counter()
    output = subprocess.run(list(map(str, line)), stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - started
    if output.returncode not in statuses:
        raise subprocess.CalledProcessError(output.returncode, output.args)
    return Timed(seconds, output.stdout, 1024 * int(peak.read_text()))


def self_timed(*words: object, cores: int = 1) -> Timed:
    """Runs a program that prints `{"seconds": ..., "answer": ...}`."""
    run = command(*words, cores=cores)
    printed = json.loads(run.answer)
    return Timed(printed["seconds"], printed.get("answer"), run.peak_bytes)


HOSTS = ["command", "Python", "Node", "wasm"]
AGAIN = ", second call"
"""After "Node" or "wasm", times a second call. The first also compiles the wasm that it runs."""


def in_each_host(operation: str, request: dict[str, Any]) -> dict[str, Contestant]:
    hosts = [*HOSTS, "wasm" + AGAIN]
    return {host: partial(in_host, host, operation, request) for host in hosts}


def in_host(host: str, operation: str, request: dict[str, Any], cores: int = 1) -> Timed:
    """Times one operation in one of `HOSTS`, in a process of its own. The answer is its report."""
    if host == "Python":
        script = ROOT / "benches" / "operation.py"
        return self_timed(sys.executable, script, operation, json.dumps(request), cores=cores)
    if host != "command":
        script = ROOT / "benches" / "operation.mjs"
        package, calls = host.removesuffix(AGAIN).lower(), 1 + host.endswith(AGAIN)
        arguments = [package, operation, json.dumps(request), calls]
        return self_timed("node", script, *arguments, cores=cores)
    flags = [
        f"--{name.replace('_', '-')}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in request.items()
    ]
    words = operation.replace("sync_", "sync ").replace("_", "-").split()
    run = command(MEMTWIN, *words, "--json", *flags, cores=cores, statuses=(0, 1))
    return replace(run, answer=json.loads(run.answer))
