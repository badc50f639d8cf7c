"""What treegen raises and warns, and the wording that its messages share."""

import difflib
import importlib
import warnings
from collections.abc import Iterable
from types import ModuleType


class TreegenError(ValueError):
    """The root of every error that input can cause. Its message is written for the user."""


class TableError(TreegenError):
    """A table that cannot be read, or that lacks what the model needs."""


class LearnError(TreegenError):
    """Settings or data from which no tree can be learned."""


class ExportError(TreegenError):
    """A model that a target cannot reproduce exactly."""


class ModelImportError(TreegenError):
    """Another library's model that rules cannot reproduce exactly."""


class TreegenWarning(UserWarning):
    """Something the user should know, though the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, TreegenWarning, stacklevel=3)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    """The choice that `word` most likely misspells, letter case aside."""
    # Matching is quadratic in length, and a typo shows within the first characters.
    folded = {choice[:100].casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional library, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise TreegenError(f"{purpose} needs {package}: pip install {package}") from error
