"""Conditions and numbers, short enough for a row of the page."""

import re

from treegen.rules.syntax.literals import format_number

_LONGEST = 160
_OR_MISSING = re.compile(
    r"(?P<test>(?:not )?(?P<name>`[^`]+`|[\w.]+)(?: (?:[<>=!]=?|in|not in) [^`]*)?) or (?P=name) is missing"
)
_JOINED = re.compile(r" (?:and|or) ")


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def condition_label(condition: str) -> str:
    """Shorten a condition. One test of a column, with its missing values, names the column once."""
    found = _OR_MISSING.fullmatch(condition)
    if found and not _JOINED.search(found["test"]):
        return f"{shortened(found['test'])} or missing"
    return shortened(condition)


def points_label(points: float) -> str:
    return f"+{format_number(points)}" if points > 0 else format_number(points)
