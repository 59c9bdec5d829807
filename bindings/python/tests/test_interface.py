import io
import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy
import pandas
import polars
import pyarrow
import pytest

import memtwin as mt

FLEET = mt.Fleet("a, b, c:11212:2", client="pylibmc", distribution="ketama-weighted")
KEYS = [f"ключ:{'x' * (number % 40)}{number}" for number in range(3000)]
ENCODED = [key.encode() for key in KEYS]
ENDLESS = {"requests": 10**11, "model": "lru", "items": 1000}


@pytest.mark.parametrize(
    "make",
    [
        lambda: tuple(KEYS),
        lambda: iter(KEYS),
        lambda: ENCODED,
        lambda: numpy.array(KEYS),
        lambda: numpy.array(ENCODED),
        lambda: numpy.array(KEYS, dtype=object),
        lambda: pandas.Series(KEYS),
        lambda: pandas.Series(KEYS, dtype=object),
        lambda: pandas.Series(KEYS, dtype="category"),
        lambda: pandas.Index(KEYS),
        lambda: polars.Series(KEYS),
        lambda: polars.Series(KEYS, dtype=polars.Categorical),
        lambda: pyarrow.array(["skipped", *KEYS])[1:],
        lambda: pyarrow.chunked_array([ENCODED[:7], ENCODED[7:]], pyarrow.large_binary()),
    ],
)
def test_every_kind_of_column_gives_the_same_owners(make):
    singly = [FLEET.servers.index(FLEET.locate(key)) for key in KEYS]
    owners = FLEET.locate_many(make())
    assert owners.dtype == numpy.int32
    assert owners.tolist() == singly
    spread = mt.spread(FLEET, keys=make())
    assert [server.keys for server in spread.servers] == [singly.count(n) for n in range(3)]


def test_integers_are_placed_as_decimal_text():
    assert list(FLEET.locate_many(numpy.arange(50))) == list(FLEET.locate_many(map(str, range(50))))


@pytest.mark.parametrize("keys", [["a", None], polars.Series(["a", None]), ["a", 1.5]])
def test_a_missing_key_is_named(keys):
    with pytest.raises(mt.Error) as raised:
        FLEET.locate_many(keys)
    assert raised.value.field == "keys[1]"


def test_a_report_equals_the_commands_json(tmp_path):
    path = tmp_path / "keys.txt"
    path.write_text("\n".join(KEYS), encoding="utf-8")
    flags = [
        "--servers",
        "a,b,c:11212:2",
        "--client",
        "pylibmc",
        "--distribution",
        "ketama-weighted",
    ]
    command = [sys.executable, "-m", "memtwin", "spread", *flags, "--keys", path, "--json"]
    assert json.loads(subprocess.check_output(command)) == mt.spread(FLEET, keys=path).to_dict()


@pytest.mark.parametrize("table", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_a_table_is_a_trace(table):
    report = mt.replay(trace=table({"key": list("abaacb"), "size": [10] * 6}), model="lru", items=2)
    assert (report.gets, report.misses) == (6, 4)


@pytest.mark.parametrize(
    "trace", [b"a\nb\na\n", io.BytesIO(b"a\nb\na\n"), io.StringIO("a\nb\na\n")]
)
def test_contents_are_a_trace(trace):
    assert mt.replay(trace=trace, format="keys").misses == 2


def test_a_text_file_is_read_from_where_it_stands(tmp_path):
    path = tmp_path / "keys.txt"
    path.write_text("\n".join(["a title", *KEYS]), encoding="utf-16")
    with path.open(encoding="utf-16") as file:
        next(file)
        assert [found.key for found in mt.locate(FLEET, file).keys] == KEYS


def test_identify_takes_servers_as_locate_gives_them():
    dalli = mt.Fleet(FLEET.servers, client="dalli")
    report = mt.identify(dalli.servers, observed={key: dalli.locate(key) for key in KEYS})
    assert (report.verdict, report.matches[0].client) == ("identified", "dalli")


def test_a_page_replaces_the_old_one_whole(tmp_path):
    path, report = tmp_path / "page.html", mt.clients()
    path.write_text("old")
    with path.open() as old:
        mt.write_html(path, [report])
        assert old.read() == "old"
    assert path.read_text(encoding="utf-8") == report.to_html()


def test_fleets_and_servers_pickle():
    copy = pickle.loads(pickle.dumps(FLEET))
    assert (copy, hash(copy)) == (FLEET, hash(FLEET))
    assert pickle.loads(pickle.dumps(FLEET.servers)) == FLEET.servers
    assert mt.Fleet(FLEET.servers, client="dalli").servers[2].weight == 2


def test_users_text_stays_text_in_a_notebook():
    key = "<script>$a$</script>"
    page = mt.spread(
        mt.Fleet([{"host": "a", "name": key}], "twemproxy"), keys=[key] * 2
    )._repr_html_()
    assert "<script" not in page
    assert "&lt;script&gt;$a$" in page
    assert "<svg" in FLEET._repr_html_()


def test_ctrl_c_stops_a_long_run(request):
    # A process started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    seen = []

    def interrupt(progress):
        seen.append(progress.done)
        if len(seen) == 2:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        mt.replay(**ENDLESS, progress=interrupt)
    assert 0 < seen[0] < seen[1]


def test_a_sweep_keeps_its_order_and_survives_a_failure():
    trace = {"text": "a\nb\na\nc\nb\n"}
    requests = [{"trace": trace, "format": "keys", "items": items} for items in (1, 0, 2, 3)]
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        for executor in (None, processes):
            with pytest.warns(UserWarning, match="1 of 4 requests failed"):
                reports = mt.sweep(mt.replay, requests, executor=executor)
            assert [reports[at].misses for at in (0, 2, 3)] == [5, 4, 3]
            assert reports.errors[1].field == "items"
            assert reports.to_pandas()["items"].tolist()[1] == 0
