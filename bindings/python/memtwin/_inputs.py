"""Python values as a JSON request, with the bulk data set beside it."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import timedelta
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias

from ._errors import in_field

if TYPE_CHECKING:
    from ._fleet import Fleet
    from ._native import Server
    from ._requests import FleetDescription, ServerDescription
    from .reports import FleetDescription as ReportedFleet


class ArrowData(Protocol):
    """A pandas, polars or pyarrow table or column."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Path: TypeAlias = "str | os.PathLike[str]"
Keys: TypeAlias = "Iterable[str | bytes | int] | ArrowData"
KeysLike: TypeAlias = "Keys | Path | IO[bytes] | IO[str]"
SourceLike: TypeAlias = "Path | bytes | IO[bytes] | IO[str] | ArrowData | Mapping[str, str]"
FleetLike: TypeAlias = "Fleet | FleetDescription | ReportedFleet"
ServerLike: TypeAlias = "Server | ServerDescription"


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def as_list(keys: Any) -> list[Any]:
    for name in ("to_pylist", "to_list", "tolist"):
        if hasattr(keys, name):
            return list(getattr(keys, name)())
    return list(keys)


def key_batches(keys: Any) -> tuple[object, int]:
    """The keys in a form that the native module reads in bulk, and how many there are."""
    if isinstance(keys, str | bytes | Mapping) or not isinstance(keys, Iterable):
        raise in_field("keys", f"expected a list of keys, got {type(keys).__name__}")
    column: Any = keys
    library = library_of(column)
    if len(getattr(column, "shape", ())) > 1:
        raise in_field("keys", "expected one column of keys, got a table")
    if library == "numpy" and column.dtype.kind in "SU" and column.dtype.isnative:
        return (column.tobytes(), column.itemsize, column.dtype.kind == "U"), len(column)
    if library == "pyarrow" and not hasattr(column, "__arrow_c_stream__"):
        import pyarrow

        column = pyarrow.chunked_array([column])
    in_arrow = library != "pandas" or getattr(column.dtype, "storage", None) == "pyarrow"
    if type(column) is not list and not (in_arrow and hasattr(column, "__arrow_c_stream__")):
        column = as_list(column)
    return column, len(column)


def table_as_csv(table: Any) -> bytes:
    text = io.BytesIO()
    if library_of(table) == "pandas":
        table.to_csv(text, index=table.index.name is not None)
    elif library_of(table) == "polars":
        table.write_csv(text)
    else:
        import pyarrow.csv

        pyarrow.csv.write_csv(pyarrow.table(table), text)
    return text.getvalue()


class EncodedText:
    """The rest of a text file, as UTF-8. The file's own buffer has read ahead of its lines."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text, self._pending = text, b""

    def read(self, size: int) -> bytes:
        data = self._pending or self._text.read(size).encode(errors="surrogateescape")
        self._pending = data[size:]
        return data[:size]


class Request(ExitStack):
    """A request being encoded. Leaving it closes the files that it opened."""

    def __init__(self) -> None:
        super().__init__()
        self.keys: list[tuple[str, Any]] = []
        self.files: list[tuple[str, Any]] = []
        self._field = ""

    def encode(self, fields: Mapping[str, Any], key_fields: Iterable[str] = ()) -> str:
        members = []
        for self._field, value in fields.items():
            if value is None:
                continue
            is_file = isinstance(value, str | bytes | os.PathLike | Mapping) or hasattr(
                value, "read"
            )
            if self._field in key_fields and not is_file:
                self.keys.append((self._field, key_batches(value)[0]))
                value = {"attached": self._field}
            elif self._field == "trace":
                value = self._open_urls(value)
            try:
                text = json.dumps(value, default=self._plain, allow_nan=False)
            except (TypeError, ValueError, RecursionError) as problem:
                raise in_field(self._field, str(problem)) from None
            members.append(f"{json.dumps(self._field)}:{text}")
        return "{" + ",".join(members) + "}"

    def _open_urls(self, trace: Any) -> Any:
        if isinstance(trace, list | tuple):
            return [self._open_urls(part) for part in trace]
        if not (isinstance(trace, str) and "://" in trace):
            return trace
        import fsspec

        return self._attach(self.enter_context(fsspec.open(trace, "rb")), trace)

    def _attach(self, file: object, name: object = None) -> dict[str, str]:
        label = name if isinstance(name, str) else self._field
        while any(label == taken for taken, _ in self.files):
            label += "'"
        self.files.append((label, file))
        return {"attached": label}

    def _plain(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, bytes | bytearray | memoryview):
            return self._attach(bytes(value))
        if isinstance(value, io.StringIO):
            return self._attach(value.read().encode())
        if isinstance(value, io.TextIOBase):
            return self._attach(EncodedText(value), getattr(value, "name", None))
        if hasattr(value, "read"):
            return self._attach(value, getattr(value, "name", None))
        if hasattr(value, "columns") and hasattr(value, "__arrow_c_stream__"):
            return self._attach(table_as_csv(value), f"{self._field}.csv")
        if library_of(value) == "memtwin":
            return value.to_dict()
        if library_of(value) == "numpy":
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Iterable):
            return as_list(value)
        raise TypeError(f"a request cannot hold a {type(value).__name__}")
