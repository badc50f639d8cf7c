"""The learner's options as the editor's messages name them, since `treegen edit` has no such flags."""

from collections.abc import Iterator
from contextlib import contextmanager

from treegen.errors import OPTION_SPELLING

_CONTROLS = {"cutoff": "a cut-off", "answers": "“Follow the counts”"}
_IN_RECIPE = ("ignore", "only", "keep", "categorical", "ordered", "monotone", "weights", "class_weight")


@contextmanager
def editor_spelling() -> Iterator[None]:
    """During the block, name the page's control or the line of the recipe that stands for an option."""
    usual = OPTION_SPELLING.get()

    def spelled(name: str, value: object, placeholder: str | None) -> str:
        if name in _IN_RECIPE:
            return f"`recipe {name}`"
        return _CONTROLS.get(name) or usual(name, value, placeholder)

    token = OPTION_SPELLING.set(spelled)
    try:
        yield
    finally:
        OPTION_SPELLING.reset(token)
