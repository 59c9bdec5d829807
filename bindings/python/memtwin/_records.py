"""Reports as objects: typed views of their JSON, loaded as they are read."""

from __future__ import annotations

import json
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _native
from ._errors import in_field

if TYPE_CHECKING:
    from ._inputs import Path

Item = TypeVar("Item")


class Record:
    """Named fields, readable as attributes or by subscript."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data. For a report, this is what `--json` prints."""
        return dict(json.loads(json.dumps(self._data)))

    def __getitem__(self, name: str) -> Any:
        return load(self._data[name], hints(type(self)).get(name))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or name not in hints(type(self)):
                raise AttributeError(
                    f"{type(self).__name__} has no field {name!r}", name=name, obj=self
                )
            value = load(self._data.get(name.rstrip("_")), hints(type(self))[name])
            vars(self)[name] = value
            return value

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError("a report cannot be changed")
        vars(self)[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *hints(type(self))]

    def __eq__(self, other: object) -> bool:
        return self._data == (other._data if isinstance(other, Record) else other)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._data.items())
        return f"{type(self).__name__}({fields})"


class Rows(list[Item]):
    """A list that also converts to a data frame."""

    def _rows(self) -> list[Any]:
        return [row._data if isinstance(row, Record) else row for row in self]

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._rows())

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame(self._rows(), infer_schema_length=None, strict=False)


class Report(Record):
    """An answer, which prints as text and displays in a notebook with its tables and charts."""

    def __init__(self, data: dict[str, Any], view: str) -> None:
        super().__init__(data)
        self._view = view

    def to_pandas(self, table: str | None = None) -> Any:
        """The report's first table, or the one with the given title, as a pandas data frame."""
        return self._table(table).to_pandas()

    def to_polars(self, table: str | None = None) -> Any:
        """As `to_pandas`, for polars."""
        return self._table(table).to_polars()

    def to_html(self) -> str:
        """A whole page that needs no other file."""
        return _native.views_page([self._view])

    def _table(self, title: str | None) -> Rows[Mapping[str, Any]]:
        tables = [block for block in json.loads(self._view)["blocks"] if block["kind"] == "table"]
        for table in tables:
            if title is None or table["title"].lower() == title.lower():
                names = [column["name"] for column in table["columns"]]
                return Rows(dict(zip(names, row, strict=True)) for row in table["rows"])
        if title is None:
            return Rows([figures(self)])
        raise in_field("table", f"the tables are {[table['title'] for table in tables]}")

    def __repr__(self) -> str:
        return _native.view_text(self._view).rstrip("\n")

    def _repr_html_(self) -> str:
        return _native.view_fragment(self._view)


def figures(report: Report) -> dict[str, Any]:
    """The fields of a report that hold one value."""
    return {
        name: value for name, value in report._data.items() if not isinstance(value, list | dict)
    }


def write_html(path: Path, reports: Iterable[Report]) -> None:
    """Writes several reports as one page. If that fails, any old page stays."""
    page = _native.views_page([report._view for report in reports])
    _native.write_file(os.fsdecode(path), page)


hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)


def load(value: Any, hint: Any) -> Any:
    """A JSON value as the type that the generated classes give it."""
    if not isinstance(value, list | dict):
        return value
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    for form in typing.get_args(hint) if is_union else [hint]:
        origin, parameters = typing.get_origin(form), typing.get_args(form)
        if isinstance(value, list):
            if origin is Rows:
                return Rows(load(item, parameters[0]) for item in value)
        elif origin is dict:
            return {name: load(item, parameters[1]) for name, item in value.items()}
        elif origin is None and is_record(form) and (not is_union or has_tags(value, form)):
            return form(value, "") if issubclass(form, Report) else form(value)
    return value


def is_record(form: object) -> bool:
    return isinstance(form, type) and issubclass(form, Record)


def has_tags(value: dict[str, Any], form: type[Record]) -> bool:
    tags = (
        (name, hint) for name, hint in hints(form).items() if typing.get_origin(hint) is Literal
    )
    return all(value.get(name) in typing.get_args(hint) for name, hint in tags)
