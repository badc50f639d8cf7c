"""Showing users' text so that it stays on one line and different texts look different."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

from treegen.rules.syntax.literals import escape_for_xml, printable

_BLANK_LETTERS = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f]")


def visible(text: str) -> str:
    """Escape whatever a terminal would obey or XML would refuse."""
    return escape_for_xml(printable(text))


def quoted(text: str) -> str:
    return visible(json.dumps(text, ensure_ascii=False))


def distinct_labels(texts: Iterable[str], can_stand_bare: Callable[[str], object]) -> dict[str, str]:
    """Label each text: with the text itself if that is clear, or else with a JSON string.

    A text that looks like another one is escaped to ASCII, so that the difference shows.
    """
    appearances = {text: _appearance(text) for text in texts}
    sharing = Counter(appearances.values())

    def label(text: str) -> str:
        if text != appearances[text] and (sharing[appearances[text]] > 1 or not appearances[text]):
            return visible(re.sub("(?<= ) ", r"\\u0020", json.dumps(text)))
        clear = text and text == text.strip() == visible(text) and not text.startswith('"')
        return text if clear and can_stand_bare(text) else quoted(text)

    return {text: label(text) for text in appearances}


def _appearance(text: str) -> str:
    """Return the text as drawn, without invisible marks, runs of spaces or compatibility forms."""
    drawn = _BLANK_LETTERS.sub("", unicodedata.normalize("NFKC", text))
    return re.sub(" +", " ", "".join(char for char in drawn if unicodedata.category(char) != "Cf"))
