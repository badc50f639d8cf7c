"""Boxes of text for a picture. Text is measured without a font, in ems."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.rules.runtime.sums import add_up

PADDING = 8
_ASCENT = 1.16
_LINE_SPACING = 1.45
"""In ems, those of Noto Sans CJK, the tallest of the common sans-serif fonts."""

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
# The accents of Latin-1 leave a letter as wide as it was.
_WIDTHS |= {
    char: _WIDTHS.get(letter, _OTHER_WIDTH)
    for char in map(chr, range(0xC0, 0x100))
    if (letter := unicodedata.normalize("NFD", char)[0]) != char
}
_BOLD_STRETCH = 1.2
_WORD = re.compile(
    r"(?:(?:or|but|at|and) |[（「]){0,3}"  # what must not end a line
    r"(?:[\u30a0-\u30ff\u4e00-\u9fff]{1,12}[\u3041-\u309f]{0,6}"  # a Japanese word with its ending
    r"|[\d.]+ (?!or)[a-z]{1,2}\b"  # or a number with a short unit
    r"|[\u3000-\u9fff\uff00-\uffef]|[^ \u3000-\u9fff\uff00-\uffef]+)"  # or a character, or a word
    r"[、。）」：？ー]*(?: [*†]{1,2}$)? *| +"  # what must not start a line
)
_PART = re.compile(r".+?(?:[ _/]+(?![*†]{1,2}$)|(?<=[^\W\d]{2})-+|$)", re.DOTALL)
"""A part of a word that is too long for its line, such as "stem-" of "stem-canker"."""
_NUMBER = re.compile(r"(?:[a-z]{2,3} ){0,3}[-+(]?\d[\d.,e+-]{0,29}\)? *")


class Style(NamedTuple):
    size: int
    bold: bool
    colour: str
    width: float
    max_lines: int
    wrap_at: float | None = None
    """A narrower width, which only a word that would have to be broken may pass."""


class _Text(NamedTuple):
    text: str
    style: Style
    baseline: float
    width: float
    is_fitted: bool
    """Whether the text is stretched to its width, because its real width cannot be known."""


@dataclass(eq=False)
class TextBox:
    """Lines of text. Its parts are placed from its own top left corner."""

    kind: str
    tooltip: str = ""
    colour: str = ""
    shade: str = ""
    swatches: Sequence[str] = ()
    texts: list[_Text] = field(default_factory=list)
    bar: Sequence[tuple[str, float, float]] = ()
    bar_top: float = 0.0
    width: float = 0.0
    height: float = 0.0
    x: float = 0.0
    y: float = 0.0
    is_broken: bool = False
    """Whether a word was broken, or text left out."""

    def write(self, text: str, style: Style) -> "TextBox":
        if not text:
            return self
        lines, is_broken = _wrap(text, style)
        self.is_broken |= is_broken
        for line in lines:
            width = _text_width(line, style.bold) * style.size
            baseline = self.height + style.size * _ASCENT
            self.texts.append(_Text(line, style, baseline, width, not _is_measurable(line)))
            self.width = max(self.width, width + 2 * PADDING)
            self.height += style.size * _LINE_SPACING
        return self

    def write_series(self, texts: Sequence[str], comma: str, style: Style) -> "TextBox":
        """Write texts between commas, and start a new line rather than part one of them."""
        line = ""
        for text in texts:
            joined = line + comma + text if line else text
            if line and _text_width(joined, style.bold) * style.size > style.width:
                self.write(line, style)
                joined = text
            line = joined
        return self.write(line, style)


def _text_width(text: str, bold: bool = False) -> float:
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


def _is_measurable(text: str) -> bool:
    """Whether `_text_width` is an upper bound for this text. If not, it is only an estimate."""
    return all(
        char.isascii() or char in _WIDTHS or "\u3000" <= char <= "\u9fff" or "\uff01" <= char <= "\uff5e"
        for char in text
    )


def _wrap(text: str, style: Style) -> tuple[list[str], bool]:
    """Break text into lines, and say whether that broke a word or left any out.

    If more than `max_lines` are needed, the last ends in an ellipsis.
    """
    limit, lines, is_broken = style.wrap_at or style.width, [""], False
    for word in _words(text, style, limit):
        is_whole = _fits(word, style, style.width)
        is_broken |= not is_whole
        for piece in [word] if is_whole else word:
            if lines[-1] and not _fits(lines[-1] + piece, style, limit):
                if len(lines) == style.max_lines:
                    return [*(line.rstrip() for line in lines[:-1]), lines[-1][:-4] + "…"], True
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines], is_broken


def _words(text: str, style: Style, limit: float) -> Iterator[str]:
    """Yield what stays together on a line. A number always does, since in parts it would read as two."""
    for word in _WORD.findall(text):
        if _fits(word, style, style.width if _NUMBER.fullmatch(word) else limit):
            yield word
        else:
            yield from _PART.findall(word)


def _fits(text: str, style: Style, width: float) -> bool:
    return _text_width(text.rstrip(), style.bold) * style.size <= width
