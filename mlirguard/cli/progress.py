"""A progress bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

_CLEAR_LINE = "\r\x1b[K"


class Bar:
    def __init__(self, total: int, display: Any = None, task: Any = None) -> None:
        self._total, self._display, self._task = total, display, task
        self._done = 0

    def advance(self, lines: Sequence[str]) -> None:
        """One more is done. `lines` are for a log, which has no bar."""
        self._done += 1
        if self._display is not None:
            self._display.update(self._task, completed=self._done, refresh=True)
            return
        for line in lines:
            click.echo(f"[{self._done:>{len(str(self._total))}}/{self._total}] {line}", err=True)


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator[Bar]:
    if not sys.stderr.isatty():
        yield Bar(total)
        return
    from rich import console, progress

    columns = (label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    # No refreshing thread, and no proxy for stdout: this process forks.
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as display:
        yield Bar(total, display, display.add_task(label, total=total))


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str, bool], None]]:
    """Gives `show(text, is_news)`: a terminal has one line that changes, and a log gets the news."""
    is_terminal = sys.stderr.isatty()

    def show(text: str, is_news: bool) -> None:
        if is_terminal:
            click.echo(_CLEAR_LINE + text, nl=False, err=True)
        elif is_news:
            click.echo(text, err=True)

    try:
        yield show
    finally:
        click.echo(_CLEAR_LINE * is_terminal, nl=False, err=True)
