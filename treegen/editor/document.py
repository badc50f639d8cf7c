"""One version of a rule file in an editor, and where it declares and uses its names.

It reads statements, so it works in a file with errors. Lines and columns count code points from 1.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from treegen.analysis.check import check
from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Span
from treegen.rules.diagnostics import Diagnostic, Edit, Source
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, parse_name
from treegen.rules.syntax.parser import parse_partial
from treegen.rules.syntax.scope import NAMES
from treegen.rules.syntax.statements import Syntax

Namespace: TypeAlias = Literal["value", "output", "function"]
"""An output may share its name with a `let`, and an input with a function."""
_DECLARING: dict[str, Namespace] = {
    "input": "value",
    "formula": "value",
    "let_block": "value",
    "score": "value",
    "score_formulas": "value",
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
    outputs = {_name(item, item.syntax.children[0]) for item in top if item.syntax and item.kind == "output"}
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
                    name = _name(item, part)
                    if parent.kind == "wanted" and name not in outputs:
                        namespace = "value"
                    declares = place == 0 and parent.kind in _DECLARING
                    yield Occurrence(name, namespace, item.line.span(part.start, part.end), item, declares)


def _name(item: Item, part: Syntax) -> str:
    return parse_name(item.line.text[part.start : part.end])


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
        case ("input" | "output" | "score" | "expect" | "tree", _) | ("score_formulas", 2):
            return None
    return "value"


class Document:
    """A rule file's text, parsed as far as it can be."""

    def __init__(self, name: str, text: str) -> None:
        self.source = Source(name, text)
        self.parsed = parse_partial(self.source)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        program = self.parsed.program
        return list(self.parsed.errors) if program is None else check(program, self.source)

    @cached_property
    def occurrences(self) -> list[Occurrence]:
        return list(occurrences(self.parsed.statements))

    @cached_property
    def declarations(self) -> dict[tuple[Namespace, str], Occurrence]:
        """The declaration of each name, in file order. A score's probability, such as `risk_bad`, has the
        score's.
        """
        declared: dict[tuple[Namespace, str], Occurrence] = {}
        for occurrence in self.occurrences:
            if occurrence.declares:
                declared.setdefault(occurrence.key, occurrence)
        for score in self.parsed.program.scores if self.parsed.program else ():
            declared |= {("value", name): declared["value", score.name] for name in number_names(score)}
        return declared

    def occurrence_at(self, line: int, column: int) -> Occurrence | None:
        return next(
            (occurrence for occurrence in self.occurrences if _holds(occurrence.at, line, column)), None
        )

    def declaration_at(self, line: int, column: int) -> Occurrence | None:
        found = self.occurrence_at(line, column)
        return found and self.declarations.get(found.key)

    def references(self, declaration: Occurrence) -> Iterator[Occurrence]:
        return (
            occurrence
            for occurrence in self.occurrences
            if self.declarations.get(occurrence.key) is declaration
        )

    def renamed(self, declaration: Occurrence, name: str) -> list[Edit]:
        """List the edits that rename a declaration. Raises where that could change what the file decides."""
        if self.parsed.program is None:
            raise TreegenError("correct the file's errors first, since they may hide a use of the name")
        name = parse_name(name)
        edits = []
        for occurrence in self.references(declaration):
            new = name + occurrence.name.removeprefix(declaration.name)
            is_taken = any(new == other != occurrence.name for _, other in self.declarations)
            if is_taken or new in ("", "missing"):
                raise TreegenError(f"the name {format_name(new)} is taken")
            edits.append(Edit(format_name(new), occurrence.at))
        return edits


def _holds(at: Span, line: int, column: int) -> bool:
    """Whether the cursor is on a range. Just past a word, it is still on it."""
    return at[:2] <= (line, column) <= at[2:]
