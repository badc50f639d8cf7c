"""Measuring and wrapping text without a font.

Widths are in ems, and are upper bounds for the common sans-serif fonts, of which DejaVu Sans is the widest.
"""

import re
import unicodedata

from treegen.rules.runtime.sums import add_up

_WIDTHS = {
    char: width
    for chars, width in {
        "ijl'": 0.28,
        " I.,:;|/\\J": 0.34,
        "ftr()[]-!": 0.42,
        '"csz?*_`': 0.56,
        "ABCDEFGHKLNOPQRSTUVXYZ&": 0.79,
        "w#+<=>^~×÷→": 0.84,
        "mMW%@…": 1.02,
    }.items()
    for char in chars
}
_OTHER_WIDTH = 0.64
_BOLD_STRETCH = 1.2
_WORD = re.compile(
    r"(?:(?:or|but|at|and) |[（「]){0,3}"  # what must not end a line
    r"(?:[\u3000-\u9fff\uff00-\uffef]|[^ \u3000-\u9fff\uff00-\uffef]+)"  # a Japanese character, or a word
    r"[、。）」：？ー]* *| +"  # what must not start a line
)
_NUMBER = re.compile(r"(?:[a-z]{2,3} ){0,3}[-+(]?\d[\d.,e+-]{0,29}\)? *")


def text_width(text: str, bold: bool = False) -> float:
    """Estimate a text's width in ems, without a font.

    It is an upper bound for the common sans-serif fonts, of which DejaVu Sans is the widest.
    """
    return add_up(_char_width(char, bold) for char in text)


def _char_width(char: str, bold: bool) -> float:
    if unicodedata.east_asian_width(char) in "WF":
        return 1.0
    if unicodedata.combining(char):
        return 0.0
    return _WIDTHS.get(char, _OTHER_WIDTH) * (_BOLD_STRETCH if bold else 1.0)


def is_measurable(text: str) -> bool:
    """Whether `text_width` is an upper bound for this text. If not, it is only an estimate."""
    return all(
        char.isascii() or char in _WIDTHS or "\u3000" <= char <= "\u9fff" or "\uff01" <= char <= "\uff5e"
        for char in text
    )


def wrap(text: str, width: float, max_lines: int, bold: bool = False) -> list[str]:
    """Break text into lines no wider than `width`.

    A long number stays whole, since it would read as two if it were broken. If more than `max_lines` are
    needed, the last ends in an ellipsis.
    """
    lines = [""]
    for match in _WORD.finditer(text):
        word = match[0]
        stays_whole = text_width(word.rstrip(), bold) <= width or _NUMBER.fullmatch(word)
        for piece in [word] if stays_whole else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), bold) > width:
                if len(lines) == max_lines:
                    return [*(line.rstrip() for line in lines[:-1]), lines[-1][:-4] + "…"]
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]
