"""Many requests at once, on local threads or any executor."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from threading import Event
from typing import Any, Protocol, TypeVar

from ._errors import in_field
from ._operations import merge_replays, replay
from ._records import Report, Rows, figures
from .reports import ReplayReport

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


def gather_on_threads(operation: Callable[..., Answer], requests: list[Any]) -> Sweep[Answer]:
    from concurrent.futures import ThreadPoolExecutor

    stopped = Event()

    def stop_if_asked(_: object) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt

    # Only the main thread sees Ctrl-C, and the pool waits for the others.
    if operation.__module__ == replay.__module__:
        operation = partial(operation, progress=stop_if_asked)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        try:
            return gather(operation, requests, threads)
        finally:
            stopped.set()


def gather(
    operation: Callable[..., Answer], requests: list[Any], executor: Executor | None
) -> Sweep[Answer]:
    if executor is None:
        return gather_on_threads(operation, requests)
    # A partial, since Dask would search plain arguments for other tasks.
    futures = [executor.submit(partial(operation, **request)) for request in requests]
    try:
        return Sweep([future.exception() or future.result() for future in futures], requests)
    except BaseException:
        for future in futures:
            future.cancel()
        raise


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
    results = gather(operation, requests, executor)
    if errors := results.errors:
        first = min(errors)
        summary = (
            f"{len(errors)} of {len(requests)} requests failed; request {first}: {errors[first]}"
        )
        warnings.warn(summary, stacklevel=2)
    return results


def replay_across(shards: int, executor: Executor | None = None, **request: Any) -> ReplayReport:
    """Splits a fleet's replay among workers by server, and gives the report of a single process.

    Args:
        shards: How many parts to make. Each holds only its own servers' items.
        executor: As for `sweep`.
        request: The arguments of `replay`. Each worker opens the trace's path or URL itself.
    """
    traces = request.get("trace")
    for trace in traces if isinstance(traces, list | tuple) else [traces]:
        if hasattr(trace, "read") or (isinstance(trace, str) and trace == "-"):
            raise in_field("trace", "every worker reads the trace, so it must be a path or a URL")
    if shards < 1:
        raise in_field("shards", "this must be at least 1")
    requests = [request | {"shard": {"index": index, "count": shards}} for index in range(shards)]
    parts = gather(replay, requests, executor)
    for error in parts.errors.values():
        raise error
    return merge_replays(reports=parts)
