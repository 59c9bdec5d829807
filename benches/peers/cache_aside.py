"""The `cache-aside` preset in SimPy, with its load and without faults."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass

import simpy

ROWS = 10_000
ZIPF = 0.9
READ_RATE = 500
WRITE_RATE = 5
WITHDRAWALS = 0.01
SLOTS = 16
Z99 = 2.326347874

Process = Generator[simpy.Event, None, None]


@dataclass
class Counts:
    reads: int = 0
    hits: int = 0
    wrong_reads: int = 0
    queries: int = 0


def simulate(seconds: float, seed: int) -> Counts:
    """Runs the design once, from a warm cache."""
    env = simpy.Environment()
    draw = random.Random(seed)
    slots = simpy.Resource(env, SLOTS)
    locks: dict[int, simpy.Resource] = defaultdict(lambda: simpy.Resource(env))
    ids = range(ROWS)
    weights = list(itertools.accumulate((rank + 1) ** -ZIPF for rank in ids))
    versions = [0] * ROWS
    active = [True] * ROWS
    cache = dict.fromkeys(ids, 0)
    counts = Counts()

    def latency(p50: float, p99: float) -> Callable[[], simpy.Event]:
        mu, sigma = math.log(p50), math.log(p99 / p50) / Z99
        return lambda: env.timeout(draw.lognormvariate(mu, sigma))

    cache_call, db_call = latency(200e-6, 2e-3), latency(2e-3, 40e-3)

    def query() -> Process:
        counts.queries += 1
        with slots.request() as slot:
            yield slot
            yield db_call()

    def read(row: int) -> Process:
        yield cache_call()
        counts.reads += 1
        if row in cache:
            counts.hits += 1
            counts.wrong_reads += cache[row] != versions[row] or not active[row]
            return
        yield from query()
        if active[row]:
            version = versions[row]
            yield cache_call()
            cache[row] = version

    def write(row: int) -> Process:
        yield from query()
        with locks[row].request() as lock:
            yield lock
            yield from query()
            if not active[row] or draw.random() < WITHDRAWALS:
                active[row] = not active[row]
            else:
                versions[row] += 1
        yield cache_call()
        cache.pop(row, None)

    def arrivals(program: Callable[[int], Process], rate: float) -> Process:
        while True:
            for row in draw.choices(ids, cum_weights=weights, k=1000):
                yield env.timeout(draw.expovariate(rate))
                env.process(program(row))

    env.process(arrivals(read, READ_RATE))
    env.process(arrivals(write, WRITE_RATE))
    env.run(until=seconds)
    return counts
