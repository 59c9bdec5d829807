"""Sweeps and split replays on a Dask cluster of processes on loopback."""

import os
import signal
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import memtwin as mt

FLEET = mt.Fleet("a b c d e", client="dalli")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "trace.csv.gz"
    mt.generate(
        workload={"keys": 50_000, "writes": 0.1}, requests=300_000, output=str(path), format="csv"
    )
    return path


def test_a_split_replay_equals_one_process(client, trace):
    request = {"fleet": FLEET, "trace": f"file://{trace}", "memory": "2MiB", "on_miss": "fill"}
    assert mt.replay_across(3, client, **request).to_dict() == mt.replay(**request).to_dict()


def test_a_killed_worker_and_a_bad_request_lose_nothing(client, trace, tmp_path):
    def replay_or_die(marker, **request):
        def die_once(_):
            if not Path(marker).exists():
                Path(marker).touch()
                os.kill(os.getpid(), signal.SIGKILL)

        return mt.replay(**request, progress=die_once)

    requests = [{"trace": trace, "memory": memory} for memory in ("2MiB", "many", "4MiB", "8MiB")]
    marked = [request | {"marker": tmp_path / "died"} for request in requests]
    with pytest.warns(UserWarning, match="1 of 4"):
        reports = mt.sweep(replay_or_die, marked, executor=client)
    assert (tmp_path / "died").exists()
    assert reports.errors[1].field == "memory"
    for at in (0, 2, 3):
        assert reports[at] == mt.replay(**requests[at])
