"""One version of a rule file in an editor. Lines and columns count code points from 1."""

from collections.abc import Iterator
from functools import cached_property

from treegen.analysis.check.checks import check
from treegen.editor.symbols import Namespace, Occurrence, occurrences
from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Span
from treegen.rules.diagnostics import Diagnostic, Edit, Source
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name, parse_name
from treegen.rules.syntax.parser import parse_partial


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
