"""The terminal. Results go to standard output; messages and the progress bar go to standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from treegen.arguments import Progress
from treegen.files import write_all
from treegen.rules.syntax.literals import printable


class ClosedPipeError(Exception):
    """The reader of the output has gone, as `head` does."""


def say(message: str) -> None:
    """Tell the user something on standard error. Escape codes in the message are shown, not obeyed."""
    try:
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)
    except BrokenPipeError:
        # A message that nobody reads, as after `2>&1 | head`, is no reason to drop the work.
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send a broken stream nowhere, or Python's last flush of it would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show(report: str) -> None:
    """Print a report meant for people on standard output, as safely as `say`."""
    print(*map(printable, report.split("\n")), sep="\n")


def deliver(content: str | bytes) -> None:
    """Write a result to standard output: exactly, but for escape codes, which a terminal is only shown."""
    if isinstance(content, str) and sys.stdout.isatty():
        content = "\n".join(map(printable, content.replace("\r\n", "\n").split("\n")))
    sys.stdout.flush()
    write_all(sys.stdout.buffer, content)
    sys.stdout.buffer.flush()


@contextmanager
def progress_bar(description: str, hidden: bool = False) -> Iterator[Progress]:
    """Show a bar during the block, if standard error is a terminal. Yield the function that moves it."""
    if hidden or not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    # Results on standard output must stay exact, so rich may not take that stream over.
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with bar:
        task = bar.add_task(printable(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
