"""A line on standard error for calls that take long."""

from __future__ import annotations

import sys
import time
from types import TracebackType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import Self

# Shorter calls show nothing.
QUIET_SECONDS = 1.0
SECONDS_BETWEEN = 0.25


class Progress:
    """By default it shows in a terminal or a notebook, and not in a pipe or a log."""

    def __init__(self, verb: str, shown: bool | None) -> None:
        self.verb, self.shown, self.began, self.width = verb, shown, time.monotonic(), 0
        self.due = self.began + QUIET_SECONDS

    def __call__(self, status: str) -> None:
        now = time.monotonic()
        if now < self.due or self.shown is False or sys.stderr is None:
            return
        self.due = now + SECONDS_BETWEEN
        if self.shown or sys.stderr.isatty() or "ipykernel" in sys.modules:
            line = f"{self.verb}, {now - self.began:.0f} s{': ' if status else ''}{status}"
            self._write(line)
            self.width = max(self.width, len(line))

    def _write(self, line: str, end: str = "") -> None:
        print(f"\r{line:{self.width}}", end=end, file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.width:
            self._write(" ", end="\r")
