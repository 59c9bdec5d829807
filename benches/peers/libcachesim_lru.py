"""Replays a trace into libcachesim's LRU once for each size: TRACE BYTES..."""

import json
import sys
import time

import libcachesim


def reader(path: str) -> libcachesim.TraceReader:
    if ".csv" not in path:
        return libcachesim.TraceReader(path, libcachesim.TraceType.ORACLE_GENERAL_TRACE)
    layout = libcachesim.ReaderInitParam(
        has_header=False,
        has_header_set=True,
        delimiter=",",
        obj_id_is_num=False,
        obj_id_is_num_set=True,
    )
    layout.time_field, layout.obj_id_field, layout.obj_size_field = 1, 2, 4
    return libcachesim.TraceReader(path, libcachesim.TraceType.CSV_TRACE, layout)


def miss_ratio(path: str, size: int) -> float:
    by_requests, _ = libcachesim.LRU(cache_size=size, hashpower=20).process_trace(reader(path))
    return float(by_requests)


if __name__ == "__main__":
    started = time.perf_counter()
    ratios = [miss_ratio(sys.argv[1], int(size)) for size in sys.argv[2:]]
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": ratios}))
