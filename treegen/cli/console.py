"""Results go to standard output; messages go to standard error."""

import sys

from treegen.files import write_all
from treegen.rules.syntax.literals import printable


class ClosedPipeError(Exception):
    """The reader of the output has gone, as `head` does."""


def say(message: str) -> None:
    """Tell the user something on standard error. Escape codes in the message are shown, not obeyed."""
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)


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
