"""The command `edit`, which opens a model and its table in the browser."""

from __future__ import annotations

import signal
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treegen.cli.console import deliver, say
from treegen.cli.flags.common import TablePath
from treegen.cli.flags.table import TrainingTableFlags
from treegen.errors import require

if TYPE_CHECKING:
    from treegen.web.session import Session

_INTERRUPTED = 130
_SECONDS_AFTER_HANGUP = 24 * 60 * 60


def edit_command(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A rule file or its JSON export, which may be new.")
    ],
    table: TablePath,
    reading: TrainingTableFlags,
    holdout: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Rows to test on, which are never learned from.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            "-t",
            metavar="COL",
            help="The column of true values, for a new model or if not named as the output. "
            "Of several outputs, OUTPUT or OUTPUT=COL picks one.",
        ),
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class whose rate is shown.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            show_default=False,
            help="The port to serve on. The default is a free one.",
        ),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Shape a tree by hand in the browser, with the table's figures at each node.

    Example: treegen edit loans.rules examples/loans.csv --target status
    """
    for library in ("starlette", "uvicorn"):
        require(library, "the editor", "starlette uvicorn")
    from treegen.web.api import Api
    from treegen.web.opening import open_session
    from treegen.web.server import listening, serving

    rows, held_out = reading.source(table), reading.second_source(holdout)
    # The port comes first, since a large table takes a while to read.
    with listening(port) as listener:
        session = open_session(model, rows, held_out, reading.options(), target, positive)
        with suppress(KeyboardInterrupt), serving(Api(session), listener) as address:
            interruption = _Interruption(session)
            say(f"Editing {model}. Ctrl-C ends the editor, which is at:")
            deliver(f"{address}\n")
            if not no_browser:
                # A browser in the terminal returns only when it is closed.
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            interruption.wait()
    unsaved = session.unsaved_versions()
    for label, content in unsaved:
        with suppress(OSError):  # The terminal may be gone, while standard output is a file.
            say(f"{label} is in no file. Here it is:")
        deliver(content.encode(errors="backslashreplace").decode())
    if unsaved:
        raise typer.Exit(_INTERRUPTED)


class _Interruption:
    """The end of the editor. A request to terminate brings it at once.

    If work would be lost, Ctrl-C first warns. A closed terminal could not even show the work, so the editor
    then goes on until that is saved.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._has_come = False
        self._warned_at: int | None = None
        self._hung_up_at: float | None = None
        self._usual_handlers = {signal.SIGINT: signal.signal(signal.SIGINT, self._handle)}
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            self._usual_handlers[signal.SIGHUP] = signal.signal(signal.SIGHUP, self._hang_up)

    def wait(self) -> None:
        try:
            while not (self._has_come or self._is_abandoned()):
                time.sleep(0.1)
        finally:
            for number, handler in self._usual_handlers.items():
                signal.signal(number, handler)

    def _hang_up(self, *_: object) -> None:
        self._hung_up_at = time.monotonic()

    def _is_abandoned(self) -> bool:
        if self._hung_up_at is None:
            return False
        is_late = time.monotonic() - self._hung_up_at > _SECONDS_AFTER_HANGUP
        return is_late or not self._session.unsaved_versions()

    def _handle(self, *_: object) -> None:
        revision = self._session.history.revision
        if self._warned_at == revision or not self._session.unsaved_versions():
            self._has_come = True
        else:
            self._warned_at = revision
            say("\nThere is unsaved work. Save it in the browser, or press Ctrl-C again to print it and end.")
