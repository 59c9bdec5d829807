"""Real clients and real servers through a change of fleet, against the prediction.

With MEMTWIN_FIGURES set to a file, the measured and predicted hit ratios are added to it.
"""

import contextlib
import importlib.util
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import numpy
import pytest

import memtwin as mt

RATE, INTERVAL, PHASE = 20_000, 20_000, 120_000
MEMORY_MIB, KEYS = 12, 100_000


@pytest.fixture
def servers(needs):
    needs("memcached")
    with contextlib.ExitStack() as stack:
        started = {}
        for _ in range(4):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            flags = f"-u nobody -l 127.0.0.1 -U 0 -t 1 -p {port} -m {MEMORY_MIB}"
            started[port] = stack.enter_context(subprocess.Popen(["memcached", *flags.split()]))
            stack.callback(started[port].kill)
            while started[port].poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
        yield started


def through_pylibmc(ports, requests):
    import pylibmc

    client = pylibmc.Client(
        [f"127.0.0.1:{port}" for port in ports], behaviors={"ketama_weighted": True}
    )
    for key, size in requests:
        hit = False
        with contextlib.suppress(pylibmc.Error):
            hit = client.get(key) is not None
            hit or client.set(key, b"x" * size)
        yield hit


def through_php(ports, requests):
    command = ["php", Path(__file__).with_name("read_through.php"), *map(str, ports)]
    lines = "".join(f"{key},{size}\n" for key, size in requests)
    return [mark == "1" for mark in subprocess.check_output(command, input=lines, text=True)]


@pytest.mark.parametrize(
    ("drive", "client"),
    [
        (through_pylibmc, {"client": "pylibmc", "distribution": "ketama-weighted"}),
        (through_php, {"client": "php-memcache"}),
    ],
)
def test_adding_a_server_and_losing_one(servers, needs, drive, client):
    if drive is through_php:
        needs("php")
        needs("php-memcache", b"\nmemcache\n" in subprocess.check_output(["php", "-m"]))
    else:
        needs("pylibmc", importlib.util.find_spec("pylibmc") is not None)
    weights = numpy.arange(1, KEYS + 1) ** -0.8
    ranks = numpy.random.default_rng(1).choice(KEYS, 3 * PHASE, p=weights / weights.sum())
    # One slab class, since the real page mover follows the clock and so the machine's load.
    requests = [(f"item:{rank}", 1000) for rank in ranks]
    ports = list(servers)

    hits = list(drive(ports[:3], requests[:PHASE]))
    hits += drive(ports, requests[PHASE : 2 * PHASE])
    servers[ports[0]].kill()
    servers[ports[0]].wait()
    hits += drive(ports, requests[2 * PHASE :])

    addresses = [f"127.0.0.1:{port}" for port in ports]
    report = mt.migrate(
        mt.Fleet(addresses[:3], **client),
        trace=("key,size\n" + "".join(f"{key},{size}\n" for key, size in requests)).encode(),
        format="csv",
        rate=RATE,
        memory=f"{MEMORY_MIB}MiB",
        interval=INTERVAL / RATE,
        events=[
            {"at": PHASE / RATE, "kind": "add", "servers": addresses[3:]},
            {"at": 2 * PHASE / RATE, "kind": "fail", "servers": addresses[:1]},
        ],
    )
    measured = numpy.reshape(hits, (-1, INTERVAL)).mean(axis=1).tolist()
    predicted = [interval.hit_ratio for interval in report.timeline]
    if path := os.environ.get("MEMTWIN_FIGURES"):
        with open(path, "a") as figures:
            print(json.dumps([client["client"], measured, predicted]), file=figures)
    assert min(report.timeline[5].server_memory[:3]) >= MEMORY_MIB << 20
    assert predicted == pytest.approx(measured, abs=0.01)
