"""A memcached in this process: `Store`, `serve` to put it on a port, and `Parser` for its bytes."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple, TypeVar

from . import _native
from ._inputs import Request

Key = TypeVar("Key", bound=str | bytes | int)
Clock = Literal["frozen", "real"]


def _json(**fields: object) -> str:
    return Request().encode(fields)


class Item(NamedTuple):
    """A hit, with all that is stored beside its value."""

    value: bytes
    flags: int
    cas: int


class Store(_native.Store):
    """A memcached with real memory limits and evictions, whose clock moves only on `advance`.

    `settings` are `growth_factor`, `min_space`, `max_item_size`, `cas`, `evictions`, `version`
    and memcached's `-o` names. `time` is the Unix time at which the clock starts, by default now.

    >>> store = Store(memory="64MiB")
    >>> store.set("k", b"v", ttl=60)
    True
    >>> store.advance(61)
    >>> store.get("k") is None
    True
    """

    def __new__(
        cls,
        memory: str | int = "64MiB",
        *,
        clock: Clock = "frozen",
        time: float | datetime | None = None,
        **settings: Any,
    ) -> "Store":
        timing = _json(clock=clock, time=time.timestamp() if isinstance(time, datetime) else time)
        return super().__new__(cls, _json(memory=memory, **settings), timing)

    def get_item(self, key: str | bytes | int) -> Item | None:
        """The value with its client flags and CAS token, or None on a miss."""
        found = self._item(key)
        return Item(*found) if found else None

    def gets(self, key: str | bytes | int) -> tuple[bytes, int] | tuple[None, None]:
        """The value and the token that `cas` takes, or two Nones on a miss."""
        found = self.get_item(key)
        return (found.value, found.cas) if found else (None, None)

    def set_many(
        self, values: Mapping[Key, str | bytes | int], ttl: int = 0, flags: int = 0
    ) -> None:
        """Stores each value."""
        for key, value in values.items():
            self.set(key, value, ttl, flags)

    def delete_many(self, keys: Iterable[str | bytes | int]) -> int:
        """Deletes each item, and returns how many there were."""
        return sum(map(self.delete, [keys] if isinstance(keys, str | bytes) else keys))

    get_multi = _native.Store.get_many
    set_multi = set_many
    delete_multi = delete_many

    def advance(self, seconds: float | str | timedelta) -> None:
        """Moves the clock forward, with the expiry and page moves of the time between."""
        self._advance(str(seconds.total_seconds() if isinstance(seconds, timedelta) else seconds))

    def stats(self, group: str = "") -> dict[str, Any]:
        """memcached's `stats`, or those of `items`, `slabs`, `sizes` or `settings`."""
        return dict(json.loads(self._stats(group)))

    def __repr__(self) -> str:
        stats = self.stats()
        return f"<Store: {stats['curr_items']:,} items in {stats['limit_maxbytes'] >> 20:,} MiB>"


class StoreServer:
    """A store on a port, served by a thread of this process. `serve` starts one."""

    def __init__(self, store: Store, **options: object) -> None:
        self._listener = _native.Listener(store, _json(**options))
        address, tcp = self._listener.place()
        self.store = store
        """What it serves. It is the same object after a restart."""
        self.address = address
        """`host:port`, or the path of the Unix socket."""
        self.host, self.port = tcp or (address, 0)

    @property
    def running(self) -> bool:
        """Whether it is listening."""
        return self._listener.is_running()

    def stop(self) -> None:
        """Closes the port and every connection, as a crash would."""
        self._listener.stop()

    def restart(self, *, keep: bool = False) -> None:
        """Drops every connection and listens again at the same address.

        It comes back empty, or with `keep` as a server that was only unreachable.
        """
        self._listener.restart(keep)

    def __enter__(self) -> "StoreServer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<StoreServer {self.address}{'' if self.running else ' (stopped)'}>"


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    socket: str | os.PathLike[str] | None = None,
    max_connections: int = 1024,
    clock: Clock = "real",
    **settings: Any,
) -> StoreServer:
    """Starts a memcached on a free loopback port. `settings` are those of `Store`.

    It runs until it is stopped, its `with` block ends, or nothing refers to it.
    """
    store = Store(clock=clock, **settings)
    return StoreServer(store, host=host, port=port, socket=socket, max_connections=max_connections)


@dataclass(frozen=True)
class Message:
    """One request, or one part of a reply. See `reports.ParsedMessage` for its fields."""

    offset: int
    length: int
    protocol: Literal["text", "meta", "binary"]
    command: str
    keys: list[bytes]
    value: bytes | None
    value_length: int | None
    flags: int | None
    ttl: int | None
    cas: int | None
    delta: int | None
    opaque: str | None
    status: int | None
    arguments: list[str]
    quiet: bool
    error: str | None
    meaning: str


def _message(fields: dict[str, Any]) -> Message:
    fields["keys"] = [key.encode("latin-1") for key in fields["keys"]]
    if fields["value"] is not None:
        fields["value"] = fields["value"].encode("latin-1")
    for name in ("cas", "delta"):
        fields[name] = fields[name] and int(fields[name])
    return Message(**fields)


class Parser:
    """Reads one side of a connection in any of the three protocols, in pieces of any size.

    Without `side`, the first message tells whether they are requests or replies.

    >>> Parser().feed(b"get a b\\r\\n")[0].keys
    [b'a', b'b']
    """

    def __init__(self, side: Literal["requests", "replies"] | None = None) -> None:
        self._parser = _native.Parser(side)

    def feed(self, data: bytes | bytearray) -> list[Message]:
        """Takes more bytes, and returns the messages that they complete."""
        return [_message(fields) for fields in json.loads(self._parser.feed(data))]

    def finish(self) -> None:
        """Raises `Error` if the stream has stopped in the middle of a message."""
        self._parser.finish()
