"""What treegen raises and warns, and the wording that its messages share."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

# The last two stand between treegen's own frames.
_NOT_THE_CALLER = ("treegen", "contextlib", "functools")


class TreegenError(ValueError):
    """The base class of every error that bad input can cause. Its message is written for the user."""


class TableError(TreegenError):
    """A table that cannot be read, or that lacks what the model needs."""


class LearnError(TreegenError):
    """Settings or data from which no tree can be learned."""


class ExportError(TreegenError):
    """A model that a target cannot reproduce exactly."""


class ModelImportError(TreegenError):
    """Another library's model that rules cannot reproduce exactly."""


class TreegenWarning(UserWarning):
    """A problem that did not stop the work, such as a column that was left out."""


def warn(message: str | TreegenWarning) -> None:
    """Issue a `TreegenWarning` that points at the line which called treegen."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_CALLER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TreegenWarning, stacklevel=level)


@contextmanager
def warning_once() -> Iterator[list[str]]:
    """Hold a block's warnings back, and issue each once as it ends. The list then has treegen's messages."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=TreegenWarning) as caught:
        yield messages
    for notice in {str(notice.message): notice for notice in caught}.values():
        if isinstance(notice.message, TreegenWarning):
            messages.append(str(notice.message))
            warn(notice.message)
        else:
            warnings.showwarning(notice.message, notice.category, notice.filename, notice.lineno)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    """Return the choice that `word` most likely misspells, letter case aside."""
    # Matching is quadratic in length, and a typo shows within the first characters.
    folded = {choice[:100].casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Write a count with its noun, as in "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """List so many of the items, and count the rest."""
    named = ", ".join(items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most:,} more"


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional library, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise TreegenError(f"{purpose} needs {package}: pip install {package}") from error


def _as_parameter(name: str, value: object, placeholder: str | None) -> str:
    if value is None and placeholder is None:
        return name
    return f"{name}={placeholder or repr(value)}"


OPTION_SPELLING: ContextVar[Callable[[str, object, str | None], str]] = ContextVar(
    "option_spelling", default=_as_parameter
)
"""The command line sets this, so that the same message names a flag there."""


def option(name: str, value: object = None, *, placeholder: str | None = None) -> str:
    """Spell an option for a message: `max_depth=3` in Python, `--max-depth 3` on the command line."""
    return OPTION_SPELLING.get()(name, value, placeholder)
