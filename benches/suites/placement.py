"""Key placement: 50 servers and 30-byte keys beside the peers, then every client on other keys."""

import random
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow
import pylibmc
import uhashring

import memtwin as mt
from harness import ROOT, SCRATCH, Contestant, Row, Timed, measure, race, self_timed

KEYS = 1_000_000
FEW = 200_000
MODES = {"ketama-weighted": 4, "consistent": 2, "modula": 2}


def hosts(count: int) -> list[str]:
    return [f"10.0.{number // 250}.{number % 250 + 1}" for number in range(count)]


def weighted(count: int) -> list[str]:
    return [f"{host}:11211:{1 + number % 3}" for number, host in enumerate(hosts(count))]


def key_file(keys: list[str]) -> Path:
    path = SCRATCH / f"keys-{len(keys)}.txt"
    path.write_text("\n".join(keys) + "\n")
    return path


def in_javascript(host: str, work: str, keys: Path, servers: int, mode: str = "") -> Timed:
    script = ROOT / "benches" / "place.mjs"
    return self_timed("node", script, host, work, keys, ",".join(hosts(servers)), mode)


def same_list(ours: list[int], theirs: list[int]) -> bool:
    return list(ours) == theirs


def against_libmemcached(keys: list[str]) -> Iterator[Row]:
    program, path = SCRATCH / "libmemcached_place", key_file(keys)
    source = ROOT / "benches" / "peers" / "libmemcached_place.c"
    subprocess.run(["cc", "-O2", source, "-lmemcached", "-o", program], check=True)
    column = pyarrow.array(keys)
    for mode, target in MODES.items():
        fleet = mt.Fleet(hosts(50), client="libmemcached", distribution=mode)
        peer = partial(self_timed, program, path, ",".join(hosts(50)), mode)
        ours: dict[str, Contestant] = {
            "Python, Arrow": partial(fleet.locate_many, column),
            "Node, bytes": partial(in_javascript, "node", "packed", path, 50, mode),
        }
        work, name = f"Place keys, {mode}", "libmemcached in C"
        yield from race(work, ours, name, peer, items=KEYS, target=target, same=same_list)


def against_python_clients(keys: list[str]) -> Iterator[Row]:
    for mode, behaviours in [("modula", {}), ("ketama-weighted", {"ketama_weighted": True})]:
        fleet = mt.Fleet(hosts(50), client="pylibmc", distribution=mode)
        place = pylibmc.Client(hosts(50), behaviors=behaviours).hash
        ours = partial(fleet.locate_many, keys)

        def peer(place: "partial[int]" = place) -> list[int]:
            return [place(key) for key in keys]

        yield from race(
            f"Place a `list[str]`, {mode}",
            {"Python": ours},
            "pylibmc",
            peer,
            items=KEYS,
            target=3,
            same=same_list,
        )

    few, nodes = keys[:FEW], [f"{host}:11211" for host in hosts(50)]
    locate, get_node = (
        mt.Fleet(nodes, client="uhashring").locate,
        uhashring.HashRing(nodes).get_node,
    )
    yield from race(
        "Place one key",
        {"Python": lambda: [locate(key) for key in few]},
        "uhashring",
        lambda: [get_node(key) for key in few],
        items=FEW,
        target=3,
        same=lambda ours, theirs: list(map(str, ours)) == theirs,
    )
    many = [f"{host}:11211" for host in hosts(1000)]
    yield from race(
        "Build a 1,000-server ring",
        {"Python": lambda: mt.Fleet(many, client="uhashring")},
        "uhashring",
        lambda: uhashring.HashRing(many),
        items=1,
        target=20,
        same=lambda ours, theirs: all(
            str(ours.locate(key)) == theirs.get_node(key) for key in few[:2000]
        ),
    )


def against_hashring(keys: list[str]) -> Iterator[Row]:
    path = key_file(keys[:FEW])
    for title, work, servers, items, target in [
        ("Place one key", "one", 50, FEW, 3),
        ("Place a `string[]`", "many", 50, FEW, 10),
        ("Build a 1,000-server ring", "build", 1000, 1, 20),
    ]:
        node, wasm, peer = (
            partial(in_javascript, who, work, path, servers) for who in ["node", "wasm", "hashring"]
        )
        ours = {"Node": node, "wasm": wasm}
        yield from race(title, ours, "npm hashring", peer, items=items, target=target)


def extremes() -> Iterator[Row]:
    for length, servers in [(10, 3), (10, 1000), (250, 3), (250, 1000)]:
        column = pyarrow.array([f"{number * 7919:x<{length}}" for number in range(FEW)])
        for client in ["php-memcache", "twemproxy"]:
            place = partial(mt.Fleet(weighted(servers), client=client).locate_many, column)
            work = f"{length}-byte keys, {servers:,} weighted servers, {client}"
            yield measure(work, "Python, Arrow", place, items=FEW)


def every_client() -> Iterator[Row]:
    draw = random.Random(1)
    mixed = [
        f"ключ:{number}:".ljust(draw.choice([10, 24, 40, 90, 240]), "x") for number in range(FEW)
    ]
    column = pyarrow.array(mixed)
    for profile in mt.clients().clients:
        place = partial(mt.Fleet(weighted(200), client=profile.name).locate_many, column)
        yield measure(
            f"Mixed keys, 200 weighted servers, {profile.name}", "Python, Arrow", place, items=FEW
        )


def rows() -> Iterator[Row]:
    draw = random.Random(1)
    keys = [f"user:{draw.getrandbits(64):016x}:profile1" for _ in range(KEYS)]
    yield from against_libmemcached(keys)
    yield from against_python_clients(keys)
    yield from against_hashring(keys)
    yield from extremes()
    yield from every_client()
