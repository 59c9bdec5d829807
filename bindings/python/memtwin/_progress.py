"""A progress bar for runs that take a while, in a notebook or a terminal."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from .reports import Progress

ProgressLike: TypeAlias = bool | Callable[[Progress], object]

QUIET_SECONDS = 0.7


class Bar:
    """Appears once a run has lasted a moment, and leaves nothing behind."""

    def __init__(self) -> None:
        self._due = time.monotonic() + QUIET_SECONDS
        self._display: Any = None
        self._drawn = False

    def __call__(self, progress: Progress) -> None:
        if (
            time.monotonic() < self._due
            or threading.current_thread() is not threading.main_thread()
        ):
            return
        self._due = time.monotonic() + 0.2
        text = f"{progress.done:,} {progress.unit}"
        known = progress.fraction is not None
        value = f' value="{progress.fraction}"' if known else ""
        line = f"{progress.fraction:4.0%}  {text}" if known else text
        self._show(f"<progress{value}></progress> {text}", line)

    def close(self) -> None:
        if self._drawn:
            self._show("", "")

    def _show(self, html: str, line: str) -> None:
        self._drawn = True
        if "ipykernel" in sys.modules:
            from IPython.display import HTML, display

            self._display = self._display or display(HTML(html), display_id=True)
            if self._display:
                self._display.update(HTML(html))
        elif sys.stderr and sys.stderr.isatty():
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
