"""The store beside real memcached on loopback: 20-byte keys, 100-byte values, all hits."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pymemcache

import memtwin as mt
from harness import MEMTWIN, ROOT, Row, Timed, race, self_timed

KEYS = [f"{number:k>20}" for number in range(1000)]
VALUE = b"v" * 100
CALLS = 5_000
DEPTH = 100
REPEATS = 40
"""The store makes this many times the peer's calls, to run long enough to time."""


@contextmanager
def server(*program: object) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    flags = ["-u", "nobody", "-l", "127.0.0.1", "-U", "0", "-t", "1", "-p", port]
    with subprocess.Popen(list(map(str, [*program, *flags])), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()


def in_python(client: Any, work: str, repeats: int = 1) -> Timed:
    keys = KEYS * (repeats * CALLS // len(KEYS))
    started = time.perf_counter()
    if work == "get":
        answers = {client.get(key) for key in keys}
    else:
        answers = {client.set(key, VALUE) for key in keys}
    return Timed((time.perf_counter() - started) / repeats, answers)


def in_node(target: str, work: str, repeats: int = 1) -> Timed:
    run = self_timed("node", ROOT / "benches" / "store.mjs", target, work, repeats * CALLS, cores=2)
    return Timed(run.seconds / repeats, run.answer)


def in_process(port: int) -> Iterator[Row]:
    address, store = f"127.0.0.1:{port}", mt.Store()
    client = pymemcache.Client(address, default_noreply=False, no_delay=True)
    for work in ["set", "get"]:
        for host, ours, name, peer in [
            ("Python", partial(in_python, store), "pymemcache", partial(in_python, client)),
            ("Node", partial(in_node, "node"), "memjs", partial(in_node, address)),
        ]:
            mine, theirs = partial(ours, work, REPEATS), partial(peer, work)
            name += " and memcached"
            yield from race(
                f"`Store` {work}", {host: mine}, name, theirs, items=CALLS, target=30, rounds=3
            )


def exchange(port: int, batch: bytes, reply_length: int, batches: int) -> bytearray:
    """Sends the same batch again and again, each time reading all of its reply."""
    reply = bytearray(reply_length)
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(batches):
            client.sendall(batch)
            client.recv_into(reply, reply_length, socket.MSG_WAITALL)
    return reply


def over_tcp(twin: int, real: int) -> Iterator[Row]:
    connection = mt.Store().connect()
    for depth, batches, style, target in [
        (DEPTH, 1000, "pipelined", 2),
        (1, CALLS, "one at a time", 1),
    ]:
        for work, request in [
            ("set", b"set %b 0 0 100\r\n" + VALUE + b"\r\n"),
            ("get", b"get %b\r\n"),
        ]:
            batch = b"".join(request % key.encode() for key in KEYS[:depth])
            length = len(connection.feed(batch))
            ours, peer = (partial(exchange, port, batch, length, batches) for port in (twin, real))
            title, items = f"`memtwin serve` {work}, {style}", depth * batches
            yield from race(
                title, {"TCP": ours}, "memcached -t 1", peer, items=items, target=target, rounds=9
            )


def rows() -> Iterator[Row]:
    with server("memcached") as real, server(MEMTWIN, "serve") as twin:
        yield from in_process(real)
        yield from over_tcp(twin, real)
