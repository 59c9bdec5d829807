"""A server list together with the client that reads it."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._inputs import Request, key_batches

if TYPE_CHECKING:
    from ._inputs import Keys, Path, ServerLike

Option = str | bool | int | None


class Fleet(_native.Fleet):
    """Servers, and the client that places keys on them.

    Args:
        servers: `host[:port[:weight]]` entries in one text or a list, or tables with `host`,
            `port`, `weight`, `name` and `down`.
        client: The library or proxy. `memtwin.clients()` lists them.
        options: That client's options, and `key_prefix`.
    """

    __slots__ = ()

    def __new__(
        cls,
        servers: str | Iterable[str | ServerLike | Mapping[str, Any]] | None = None,
        client: str | None = None,
        **options: Any,
    ) -> Fleet:
        return super().__new__(
            cls, Request().encode({"servers": servers, "client": client, **options})
        )

    @classmethod
    def from_file(
        cls, path: Path, pool: str | None = None, client: str | None = None, **options: Option
    ) -> Fleet:
        """Reads a server list or configuration. Name the client where the file does not."""
        return cls(None, client, file=path, pool=pool, **options)

    @classmethod
    def from_text(
        cls, text: str, pool: str | None = None, client: str | None = None, **options: Option
    ) -> Fleet:
        """As `from_file`, for pasted text."""
        return cls(None, client, config=text, pool=pool, **options)

    @property
    def options(self) -> dict[str, Option]:
        """Every option of the client, with its default where it was not set."""
        return dict(json.loads(self._options()))

    def locate_many(self, keys: Keys) -> Any:
        """The index into `servers` of each key's server, or -1 for nowhere.

        The result is a numpy array of int32, or an `array.array` where numpy is not installed.
        """
        owners = self._locate_many(*key_batches(keys))
        try:
            import numpy
        except ImportError:
            return array("i", owners)
        return numpy.frombuffer(owners, numpy.int32)

    def replace(self, **changes: Any) -> Fleet:
        """A fleet like this one, with other `servers` or options."""
        return Fleet(**{**self.to_dict(), "notes": None, **changes})

    def to_dict(self) -> dict[str, Any]:
        """The description from which `Fleet(**description)` makes an equal fleet."""
        return dict(json.loads(self._description()))

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), self.to_dict()

    def __getstate__(self) -> None:
        return None

    def __hash__(self) -> int:
        return hash((self.client, *self.servers))

    def _repr_html_(self) -> str:
        return _native.view_fragment(self._view())
