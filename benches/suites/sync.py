"""Cache-database sync: the simulation beside SimPy, and the check beside SPIN."""

import math
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import memtwin as mt
from harness import ROOT, SCRATCH, Row, Timed, in_each_host, in_host, measure, race
from peers import cache_aside

SECONDS = 3600
REQUESTS = SECONDS * (cache_aside.READ_RATE + cache_aside.WRITE_RATE)
READERS = 4
WRITERS = 4


def alike(report: Any, counts: cache_aside.Counts) -> bool:
    """The two draw different random numbers, so their figures agree only closely."""
    return (
        math.isclose(report["reads"]["mean"], counts.reads, rel_tol=0.01)
        and math.isclose(
            1 - report["hit_ratio"]["mean"], 1 - counts.hits / counts.reads, rel_tol=0.25
        )
        and math.isclose(report["db_rate"]["mean"] * SECONDS, counts.queries, rel_tol=0.15)
    )


def spin() -> Timed:
    """Generates, compiles and runs a verifier. The answer is whether the design is sound."""
    folder = SCRATCH / "spin"
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "benches" / "peers" / "lease.pml", folder)
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True, text=True)
    started = time.perf_counter()
    run(["spin", "-a", f"-DREADERS={READERS}", f"-DWRITERS={WRITERS}", "lease.pml"])
    run(["cc", "-O2", "-DSAFETY", "-o", "pan", "pan.c"])
    output = run(["./pan"]).stdout
    seconds = time.perf_counter() - started
    states = re.search(r"(\d+) states, stored", output)
    if not states or int(states[1]) < 1_000_000:
        raise AssertionError("the model no longer has a million states")
    return Timed(seconds, "errors: 0" in output)


def same_verdict(report: Any, sound: bool) -> bool:
    return sound and report["verdict"] == "passing"


def distinct_programs() -> dict[str, Any]:
    """The same actors as separate programs with literal values, among which no state is merged."""
    read = [
        {"op": "lease_get", "key": "1", "stop_on": "no_lease"},
        {"op": "select", "id": 1},
        {"op": "lease_set", "key": "1"},
    ]
    programs: dict[str, Any] = {f"read{number}": read for number in range(READERS)}
    for number in range(WRITERS):
        update = {"op": "update", "id": 1, "set": {"num": number + 2}}
        programs[f"write{number}"] = [
            {"op": "begin"},
            update,
            {"op": "commit"},
            {"op": "cache_delete", "key": "1"},
        ]
    return programs


def slowest_preset() -> Timed:
    checks = (
        in_host("wasm", "sync_check", {"design": each.name}) for each in mt.sync_show().presets
    )
    return max(checks, key=lambda check: check.seconds)


def rows() -> Iterator[Row]:
    simpy = partial(cache_aside.simulate, SECONDS, 1)
    simulation = {"design": "cache-aside", "faults": {}, "duration": SECONDS, "runs": 1}
    ours = in_each_host("sync_simulate", simulation)
    yield from race(
        "Sync simulation", ours, "SimPy", simpy, items=REQUESTS, target=50, same=alike, rounds=3
    )

    check = {"design": "lease", "faults": {"evict": {"max": 1}}, "fixes": False}
    ours = in_each_host("sync_check", check | {"instances": {"read": READERS, "write": WRITERS}})
    work = "Sync check, a model of over a million states in SPIN"
    yield from race(work, ours, "SPIN", spin, items=1, target=2, same=same_verdict, rounds=3)
    unmerged = check | {"programs": distinct_programs(), "max_states": 20_000_000}
    ours = {"command": partial(in_host, "command", "sync_check", unmerged)}
    work = "The same as distinct programs, which have no symmetry"
    yield from race(work, ours, "SPIN", spin, items=1, target=None, same=same_verdict, rounds=1)

    yield measure(
        "The slowest preset's check, fixes included", "wasm", slowest_preset, items=1, rounds=1
    )
    day = {
        "design": "member-trigger",
        "duration": "1d",
        "runs": 1,
        "faults": {"rollback": {"probability": 0.01}, "restart": {"at": "12h"}},
    }
    work = "A day of 10 million members, with a restart and upload"
    yield measure(
        work, "command", partial(in_host, "command", "sync_simulate", day), items=1, rounds=1
    )
