"""`Store`, `Parser` and `serve`, and real Python clients against the server."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pylibmc
import pytest
from pymemcache import Client
from pymemcache.exceptions import MemcacheServerError, MemcacheUnexpectedCloseError

import memtwin as mt


def test_the_usual_client_methods():
    store = mt.Store()
    assert [store.replace("k", "a"), store.add("k", "é", flags=7), store.add("k", "b")] == [
        False,
        True,
        False,
    ]
    assert store.append("k", b">") and store.prepend(b"k", b"<")
    value, flags, token = store.get_item("k")
    assert (value, flags, store.gets("k")) == ("<é>".encode(), 7, (value, token))
    assert [store.cas("k", 9, token), store.cas("k", 8, token), store.cas("no", 8, 1)] == [
        True,
        False,
        None,
    ]
    assert [store.incr("k"), store.decr("k", 99), store.incr("no")] == [10, 0, None]
    assert [store.incr("k", 2**64 - 1), store.incr("k", 2)] == [2**64 - 1, 1]
    store.set_many({"a": b"1", b"b": b"2"})
    assert (
        store.get_many(["a", "no", b"b"])
        == store.get_multi(iter(["a", b"b"]))
        == {"a": b"1", b"b": b"2"}
    )
    assert [store.delete("a"), store.delete("a"), store.delete_many(["a", "b"])] == [True, False, 1]
    store.flush_all()
    assert store.gets("k") == (None, None)


def test_the_clock_moves_only_when_told():
    store = mt.Store(time=datetime(2030, 1, 1, tzinfo=timezone.utc))
    for key, ttl in [
        ("minute", 60),
        ("date", int(store.time) + 3600),
        ("touched", 1),
        ("past", -1),
    ]:
        store.set(key, b"", ttl)
    assert store.touch("touched", 7200)
    held = []
    for step in [59.5, 0.5, "59 min", timedelta(hours=1)]:
        store.advance(step)
        held.append(len(store.get_many(["minute", "date", "touched", "past"])))
    assert held == [3, 2, 1, 0]
    assert store.stats()["time"] == 1893456000 + 7200


def test_memory_is_limited_as_on_the_real_server():
    store = mt.Store(memory="32MiB")
    for number in range(87_361):
        store.set(f"{number:020}", bytes(300))
    assert (store.stats()["curr_items"], store.stats()["evictions"]) == (87_360, 1)
    assert store.stats("slabs")["7:chunk_size"] == 384


@pytest.mark.parametrize(
    ("action", "field"),
    [
        (lambda store: store.get("é" * 126), "key"),
        (lambda store: store.get(""), "key"),
        (lambda store: store.get(None), "key"),
        (lambda store: store.get_many("key"), "keys"),
        (lambda store: store.set("k", {}), "value"),
        (lambda store: store.set("k", bytes(1 << 20)), "value"),
        (lambda store: store.set("k", b"", flags=2**32), "flags"),
        (lambda store: store.incr("k", -1), "delta"),
        (lambda store: store.advance(-1), "seconds"),
        (lambda store: store.advance("200 years"), "seconds"),
        (lambda store: store.stats("slab"), "group"),
        (lambda _: mt.Store(memory=64), "memory"),
        (lambda _: mt.Store(growth=2), "growth"),
        (lambda _: mt.serve(clock="stopped"), "clock"),
        (lambda _: mt.serve(port=70_000), "port"),
        (lambda _: mt.Parser("both"), "side"),
    ],
)
def test_bad_input_names_its_field(action, field):
    with pytest.raises(mt.Error) as raised:
        action(mt.Store())
    assert raised.value.field == field


def test_a_connection_takes_raw_bytes():
    store = mt.Store()
    connection = store.connect()
    assert connection.feed(b"set k 0 0 2\r\nh") == b""
    assert connection.feed(b"i\r\nquit\r\n") == b"STORED\r\n"
    assert connection.closed and store.get("k") == b"hi"


def test_the_parser_gives_bytes_back():
    stream, parser = b"cas \xffk 1 2 3 18446744073709551615\r\n\x00\r\xfe\r\nmg", mt.Parser()
    [message] = [message for byte in stream for message in parser.feed(bytes([byte]))]
    assert (message.keys, message.value, message.cas) == ([b"\xffk"], b"\x00\r\xfe", 2**64 - 1)
    with pytest.raises(mt.Error, match="middle of a message"):
        parser.finish()


def test_pymemcache(memtwin_server):
    client = Client(memtwin_server.address, default_noreply=False)
    assert client.set_many({"a": b"1", "b": b"2"}, expire=60) == []
    assert client.get_many(["a", "b", "c"]) == memtwin_server.store.get_many(["a", "b"])
    value, token = client.gets("a")
    assert [value, client.cas("a", b"5", token), client.cas("a", b"6", token)] == [
        b"1",
        True,
        False,
    ]
    assert [client.incr("a", 2), client.add("a", b"x"), client.touch("c", 5)] == [7, False, False]
    memtwin_server.store.advance(60)
    assert client.get_many(["a", "b"]) == {"a": b"7"}
    with pytest.raises(MemcacheServerError, match="too large"):
        client.set("a", bytes(2 << 20))
    assert client.stats()[b"curr_items"] == 0
    assert client.stats("settings")[b"growth_factor"] == 1.25


@pytest.mark.parametrize("binary", [False, True])
def test_pylibmc(memtwin_server, binary):
    client = pylibmc.Client([memtwin_server.address], binary=binary, behaviors={"cas": True})
    values = {"list": [1, "two"], "count": 41, "large": "x" * 600_000}
    assert client.set_multi(values, time=60) == []
    assert client.get_multi([*values, "absent"]) == values
    _, token = client.gets("list")
    assert [client.cas("list", "new", token), client.cas("list", "newer", token)] == [True, False]
    assert [client.incr("count"), client.append("list", "!"), client.delete("absent")] == [
        42,
        True,
        False,
    ]
    memtwin_server.store.advance(60)
    assert client.get_multi(list(values)) == {"list": "new!"}
    assert client.get_stats()[0][1]["version"] == b"1.6.18"


@pytest.mark.memtwin(memory="8MiB", evictions=False)
def test_the_fixture_takes_options_from_a_marker(memtwin_server):
    settings = memtwin_server.store.stats("settings")
    assert (settings["maxbytes"], settings["evictions"]) == (8 << 20, "off")


def test_stop_and_restart():
    with mt.serve() as server:
        client = Client((server.host, server.port), default_noreply=False)
        client.set("k", b"v")
        server.stop()
        with pytest.raises((MemcacheUnexpectedCloseError, ConnectionResetError)):
            client.get("k")
        with pytest.raises(ConnectionRefusedError):
            client.get("k")
        server.restart(keep=True)
        assert client.get("k") == b"v"
        server.restart()
        assert Client(server.address).get("k") is server.store.get("k") is None
    assert not server.running


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets")
def test_a_unix_socket(tmp_path):
    with mt.serve(socket=tmp_path / "s") as server:
        assert Client(server.address).version() == b"1.6.18"
    assert not (tmp_path / "s").exists()


def test_threads_and_clients_share_one_store(memtwin_server):
    def count(worker):
        counter = Client(memtwin_server.address) if worker % 2 else memtwin_server.store
        return [counter.incr("n", 1) for _ in range(500)]

    memtwin_server.store.set("n", 0)
    with ThreadPoolExecutor(4) as pool:
        seen = [number for numbers in pool.map(count, range(4)) for number in numbers]
    assert sorted(seen) == list(range(1, 2001))
