"""Cutting a rule file into statements, and running the Lark grammar on each."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import lark

from treegen.rules.ast.limits import MAX_PARENTHESES
from treegen.rules.ast.nodes import NO_COMMENTS, Comments, Span
from treegen.rules.ast.walk import fold
from treegen.rules.diagnostics import LINE_END, ErrorLog

# An unclosed string runs to the end of its line, so that its brackets and `#` are not taken for code.
_LANDMARK = re.compile(
    r"""
    "(?:[^"\\\r\n]++|\\[^\r\n])*+"? | '(?:[^'\\\r\n]++|\\[^\r\n])*+'? | `[^`]*+`
    | (?P<comment>\#[^\r\n]*+) | (?P<open>[({]) | (?P<close>[)}]) | (?P<end>\r\n?|\n|\Z)
    """,
    re.VERBOSE,
)
_INDENT = re.compile(r"[ \t]*")
# Most lines have no landmark but their end.
_PLAIN_LINE = re.compile(r"""([ \t]*+)([^"'`#(){}\r\n]*+)(?:\r\n?|\n|\Z)""")
# Lines that cannot continue a bracket.
_NEW_STATEMENT = re.compile(
    r"""[ \t]*(?:(?:if|elif|else)(?![^ \t:(])
    |(?:input|output|let|return|expect|score|require|recipe)[ \t]+(?!(?:in|not|is|and|or)\b)[\w"'`])""",
    re.VERBOSE,
)

_DIGITS_ALIKE = str.maketrans("123456789", "000000000")


@dataclass(slots=True)
class Line:
    """A statement's text, which may break inside brackets. Empty for a lone comment."""

    number: int
    indent: str
    text: str
    comments: Comments = NO_COMMENTS
    breaks: tuple[int, ...] = ()
    """Offsets in `text` at which further lines begin."""

    @property
    def at(self) -> Span:
        return self.span(0, len(self.text))

    def span(self, start: int, end: int) -> Span:
        """Return the place in the file of the text between two offsets."""
        if self.breaks:
            return Span(*self._position(start), *self._position(end))
        margin = len(self.indent) + 1
        return Span(self.number, margin + start, self.number, margin + end)

    def _position(self, offset: int) -> tuple[int, int]:
        if passed := bisect_right(self.breaks, offset):
            return self.number + passed, offset - self.breaks[passed - 1] + 1
        return self.number, len(self.indent) + offset + 1


def cut_lines(text: str, log: ErrorLog) -> Iterator[Line]:
    """Yield every statement, and every comment that stands alone, in order."""
    start, number = 0, 1
    while start < len(text):
        line, start = _next_line(text, start, number, log)
        number += 1 + len(line.breaks)
        if line.text or line.comments.beside:
            yield line


def _next_line(text: str, start: int, number: int, log: ErrorLog) -> tuple[Line, int]:
    """Read the statement at `start`, and return it with the offset of the next."""
    if plain := _PLAIN_LINE.match(text, start):
        return Line(number, plain[1], plain[2].rstrip(" \t\f")), plain.end()
    indent = _INDENT.match(text, start)
    assert indent is not None
    begin = indent.end()
    line = Line(number, indent[0], "")
    comments: list[re.Match[str]] = []
    open_brackets = 0
    for mark in _LANDMARK.finditer(text, begin):
        if mark.lastgroup == "comment":
            comments.append(mark)
        elif mark.lastgroup == "close":
            open_brackets -= 1
        elif mark.lastgroup == "open":
            open_brackets += 1
            # A list in braces may stand within the deepest parentheses.
            if open_brackets > (MAX_PARENTHESES + 1 if mark[0] == "{" else MAX_PARENTHESES):
                message = f"more than {MAX_PARENTHESES} levels of parentheses, which is the limit"
                log.stop(
                    "limit",
                    line.at,
                    message,
                    "split the condition into nested decisions, or the formula into `let`s",
                )
        elif mark.lastgroup == "end" and (open_brackets <= 0 or _is_left_open(text, begin, mark, comments)):
            break
    end = mark.start()
    if comments:
        beside = comments.pop() if comments[-1].end() == end else None
        line.comments = Comments(
            tuple(comment[0].rstrip() for comment in comments), beside[0].rstrip() if beside else None
        )
        end = beside.start() if beside else end
    code = text[begin:end]
    line.breaks = tuple(line_end.end() for line_end in LINE_END.finditer(code))
    line.text = code.rstrip(" \t\f\r\n")
    return line, mark.end()


def _is_left_open(text: str, begin: int, line_end: re.Match[str], comments: list[re.Match[str]]) -> bool:
    """Whether the statement plainly ends here though a bracket is open, so the next is read afresh."""
    end = comments[-1].start() if comments and comments[-1].end() == line_end.start() else line_end.start()
    ends_condition = text.startswith(("if", "elif"), begin) and text.endswith(":", begin, end)
    return ends_condition or _NEW_STATEMENT.match(text, line_end.end()) is not None


def attach_comments(lines: Iterator[Line], closing: list[str]) -> Iterator[Line]:
    """Yield the statements, each holding the lone comments that belong to it.

    Those left over go to `closing`.
    """
    last: Line | None = None
    waiting: list[Line] = []

    def comments_above(next_indent: str) -> tuple[str, ...]:
        """Take the waiting comments. Those still inside the last block stay with its `return`."""
        texts = tuple(comment.comments.beside or "" for comment in waiting)
        inside = 0
        if last is not None and len(last.indent) > len(next_indent):
            while inside < len(waiting) and len(waiting[inside].indent) >= len(last.indent):
                inside += 1
            last.comments = last.comments._replace(below=texts[:inside])
        waiting.clear()
        return texts[inside:]

    for line in lines:
        if not line.text:
            waiting.append(line)
            continue
        if waiting:
            line.comments = line.comments._replace(above=comments_above(line.indent) + line.comments.above)
        last = line
        yield line
    closing.extend(comments_above(""))


class Syntax(NamedTuple):
    """A rule or terminal of the grammar, and the offsets of its text in the statement."""

    kind: str
    start: int
    end: int
    children: tuple[Any, ...] = ()
    """Each is a `Syntax`, or None for an optional part that is left out."""


def shape(text: str) -> str:
    """Return a key that statements with the same `Syntax` share: no terminal tells digits apart."""
    return text.translate(_DIGITS_ALIKE)


@cache
def _parser(start: str) -> lark.Lark:
    grammar = files("treegen_grammar").joinpath("rules.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", start=start, propagate_positions=True)


def parse(text: str, start: str) -> Syntax:
    """Parse text from the grammar's rule `start`. Raises `lark.UnexpectedInput`."""

    def convert(part: Any, inner: list[Any]) -> Any:
        if not isinstance(part, lark.Tree):
            return part and Syntax(part.type, part.start_pos, part.end_pos)
        start, end = part.meta.start_pos, part.meta.end_pos
        if part.data == "signed" and inner[1].kind == "NUMBER" and text[start + 1] not in "+- \t\f\r\n#(":
            return Syntax("NUMBER", start, end)
        return Syntax(str(part.data), start, end, tuple(inner))

    syntax: Syntax = fold(_parser(start).parse(text), lambda part: getattr(part, "children", ()), convert)
    return syntax


def acceptable(prefix: str, start: str) -> set[str]:
    """Name the terminals that may follow the prefix. Lark's own list is wider, as LALR merges states."""
    parser = _parser(start).parse_interactive(prefix)
    parser.exhaust_lexer()
    return set(parser.accepts())  # type: ignore[no-untyped-call]
