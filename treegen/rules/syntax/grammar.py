"""Running the Lark grammar on one statement."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import lark

from treegen.rules.ast.walk import fold

_DIGITS_ALIKE = str.maketrans("123456789", "000000000")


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
