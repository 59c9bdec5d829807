"""The `memtwin_server` fixture, which pytest finds once memtwin is installed."""

from collections.abc import Iterator
from typing import Any

import pytest

from .store import StoreServer, serve


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "memtwin(**options): arguments of serve() for memtwin_server"
    )


@pytest.fixture
def memtwin_server(request: pytest.FixtureRequest) -> Iterator[StoreServer]:
    """An empty memcached on a free loopback port, whose clock moves only on `store.advance`."""
    options: dict[str, Any] = {"clock": "frozen"}
    for mark in reversed(list(request.node.iter_markers("memtwin"))):
        options.update(mark.kwargs)
    with serve(**options) as server:
        yield server
