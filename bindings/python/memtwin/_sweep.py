"""Many requests at once, on local threads or any executor."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

from ._records import Report, Rows, figures

Answer = TypeVar("Answer", bound=Report)


class Executor(Protocol):
    """A `concurrent.futures` executor or a Dask `Client`."""

    def submit(self, function: Any, /) -> Any: ...


class Sweep(Rows[Answer]):
    """The reports of a sweep, in order. A request that failed has its exception in its place.

    As a data frame, each row holds a request's fields and its report's figures.
    """

    def __init__(self, results: Iterable[Answer], requests: list[Mapping[str, Any]]) -> None:
        super().__init__(results)
        self.requests = requests

    @property
    def errors(self) -> dict[int, Exception]:
        """The exception of each request that failed, by position."""
        results: list[object] = list(self)
        return {at: error for at, error in enumerate(results) if isinstance(error, Exception)}

    def _rows(self) -> list[Any]:
        rows = []
        for request, result in zip(self.requests, self, strict=True):
            given = {
                name: value if isinstance(value, str | int | float) else str(value)[:200]
                for name, value in request.items()
            }
            found = figures(result) if isinstance(result, Report) else {"error": str(result)}
            rows.append(given | found)
        return rows


def sweep(
    operation: Callable[..., Answer],
    requests: Iterable[Mapping[str, Any]],
    executor: Executor | None = None,
) -> Sweep[Answer]:
    """Runs `operation(**request)` for each request.

    Args:
        operation: Such as `memtwin.replay`.
        requests: The keyword arguments of each run.
        executor: A `concurrent.futures` executor or a Dask `Client`. By default, a thread for
            each core.
    """
    requests = list(requests)
    if executor is None:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return sweep(operation, requests, threads)
    futures = [executor.submit(partial(operation, **request)) for request in requests]
    try:
        results = Sweep([future.exception() or future.result() for future in futures], requests)
    except BaseException:
        for future in futures:
            future.cancel()
        raise
    if errors := results.errors:
        first = min(errors)
        summary = f"{len(errors)} of {len(requests)} requests failed; request {first}: {errors[first]}"
        warnings.warn(summary, stacklevel=2)
    return results
