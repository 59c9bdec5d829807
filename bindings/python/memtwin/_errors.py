"""The one error type."""

import json


class Error(ValueError):
    """Bad input, with a stable `code` and the place at fault."""

    __module__ = "memtwin"

    code: str = "invalid_request"
    """The kind of error, such as `unknown_name` or `truncated_input`."""
    reason: str = ""
    """The message without its place."""
    field: str | None = None
    """The path of the request field at fault, such as `fleet.servers[1].port`."""
    file: str | None = None
    line: int | None = None
    offset: int | None = None
    """The byte at fault, counted after decompression."""


def from_json(text: str) -> Error:
    details = json.loads(text)
    error = Error(details.pop("message"))
    vars(error).update(details)
    return error


def in_field(field: str, reason: str) -> Error:
    error = Error(f"{field}: {reason}")
    error.field, error.reason = field, reason
    return error
