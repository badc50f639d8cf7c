"""Where a rule file declares and uses its names. It reads statements, so it works in a file with errors."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from treegen.rules.ast.nodes import Span
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import parse_name
from treegen.rules.syntax.scope import NAMES

Namespace: TypeAlias = Literal["value", "output", "function"]
"""An output may share its name with a `let`, and an input with a function."""
_DECLARING: dict[str, Namespace] = {
    "input": "value",
    "formula": "value",
    "let_block": "value",
    "score": "value",
    "output": "output",
}
_WITHOUT_NAMES = ("values", "weights", "tree")


class Occurrence(NamedTuple):
    """A name at one place in the file."""

    name: str
    namespace: Namespace
    at: Span
    statement: Item
    declares: bool = False

    @property
    def key(self) -> tuple[Namespace, str]:
        return self.namespace, self.name


def walk(top: Sequence[Item]) -> Iterator[Item]:
    """Yield every statement, in file order."""
    pending = list(reversed(top))
    while pending:
        yield (item := pending.pop())
        pending += reversed(item.block)


def occurrences(top: Sequence[Item]) -> Iterator[Occurrence]:
    """Yield every declaration and use of a name."""
    for item in walk(top):
        pending = [item.syntax] if item.syntax else []
        while pending:
            parent = pending.pop()
            for place, part in enumerate(parent.children):
                if part is None or part.kind in _WITHOUT_NAMES:
                    continue
                if part.kind not in NAMES:
                    pending.append(part)
                elif namespace := _namespace(parent, place):
                    name = parse_name(item.line.text[part.start : part.end])
                    declares = place == 0 and parent.kind in _DECLARING
                    yield Occurrence(name, namespace, item.line.span(part.start, part.end), item, declares)


def _namespace(parent: Syntax, place: int) -> Namespace | None:
    """Return the namespace of a name at this place among its parent's parts.

    It is None for a word that names nothing in the file, such as a type.
    """
    match parent.kind, place:
        case kind, 0 if kind in _DECLARING:
            return _DECLARING[kind]
        case "call", 0:
            return "function"
        case "result", 0:
            return "output"
        case "wanted" | "given" as kind, _:
            return None if place % 2 else "output" if kind == "wanted" else "value"
        case "input" | "output" | "score" | "expect" | "tree", _:
            return None
    return "value"
