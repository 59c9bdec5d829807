"""Running an operation. Between steps Python sees Ctrl-C and reports progress."""

import json
from typing import Any, TypeVar

from . import _native
from ._inputs import Request
from ._progress import Bar
from ._records import Report
from .reports import Progress

Answer = TypeVar("Answer", bound=Report)


def run(
    operation: str, report: type[Answer], arguments: dict[str, Any], key_fields: list[str]
) -> Answer:
    fields = {name.rstrip("_"): value for name, value in arguments.items()}
    progress = fields.pop("progress")
    fields.update(fields.pop("unknown"))
    with Request() as request:
        if progress is True:
            progress = Bar()
            request.callback(progress.close)
        text = request.encode(fields, key_fields)
        job = _native.Job(operation, text, request.keys, request.files)
        while (state := job.step()) is not None:
            if progress:
                progress(Progress(json.loads(state)))
        data, view = job.finish()
    return report(json.loads(data), view)
