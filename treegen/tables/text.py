"""How text stands in a table file. The emitted script shares some of it, so no heavy library is imported."""

import re
import unicodedata

SEPARATORS = ",;\t"
MISSING_WORDS = ("na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n")
"""Missing in any column but a text column, in any letter case."""
MISSING_MARK = re.compile(
    r"(?i)[-–—.*?_]+|n\.a\.?|none|missing|unknown|undefined|not a(vailable|pplicable)|#[a-z/0]+[!?]"
)
"""Also read as missing, but with a warning, since each of them could be a mistake."""
TOTAL_LABEL = r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|合計|総計|合计):?"
MAYBE_GROUPED = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
"""The plain numbers whose point could also be a thousands mark."""

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# A signed number in any locale's marks, or a lone sign, calls nothing and refers to nothing.
_HARMLESS = re.compile(
    r" *[+-](?:[$€£¥]?[0-9.,'\s]*(?:(?<=[0-9.])e[+-]?[0-9]+)?[%€]?|inf|infinity) *", re.IGNORECASE
)


def clean(text: str) -> str:
    """Strip outer spaces and compose accents, which are differences that a person cannot see."""
    return unicodedata.normalize("NFC", text.strip())


def neutralise(text: str) -> str:
    """Put an apostrophe in front of text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
