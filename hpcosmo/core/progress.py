"""Progress on stderr: a bar on a terminal, plain lines in a batch log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("hpcosmo")

SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each item. Silent unless `log` shows INFO."""
    if not log.isEnabledFor(logging.INFO) or done == total:
        yield lambda: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True)) as bar:
            task = bar.add_task(label, total=total, completed=done)
            yield lambda: bar.advance(task)
    else:
        yield _Lines(label, total, done).advance


class _Lines:
    def __init__(self, label: str, total: int, done: int) -> None:
        self.label, self.total, self.done, self.done_at_start = label, total, done, done
        self.started = self.last_line = time.monotonic()

    def advance(self) -> None:
        self.done += 1
        now = time.monotonic()
        if self.done == self.total or now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            rate = (self.done - self.done_at_start) / max(now - self.started, 1e-6)
            left = timedelta(seconds=round((self.total - self.done) / rate))
            log.info("%s: %d/%d, %.3g/s, %s left", self.label, self.done, self.total, rate, left)
