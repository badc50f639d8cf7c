"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from treegen.arguments import Progress
from treegen.rules.syntax.literals import printable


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
