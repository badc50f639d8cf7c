"""A workbook as rule text, so that the one parser checks it, and its errors go back to their cells."""

import re

from treegen.exchange.excel.grid import Faults
from treegen.rules.ast.nodes import NO_COMMENTS, Comments, Program
from treegen.rules.ast.walk import comment_lines
from treegen.rules.diagnostics import LINE_END, Diagnostic, RuleError, Source
from treegen.rules.syntax.parser import parse_program


def write_note(*comments: Comments) -> str:
    """Join comments into the text of a cell of notes."""
    return "\n".join(line[1:].strip() for group in comments for line in comment_lines(group)).strip()


def read_note(note: str) -> Comments:
    return Comments(tuple(f"# {line}".rstrip() for line in LINE_END.split(note))) if note else NO_COMMENTS


class RuleText:
    """Rule text that remembers the cell from which each line came."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._pieces: list[str] = []
        self._places: list[str] = []

    def add(self, place: str, text: str) -> None:
        """Add one or more lines. A statement can take a line for each cell, as long as a bracket is open."""
        self._pieces.append(text)
        self._places += [place] * len(LINE_END.split(text))

    @property
    def source(self) -> Source:
        return Source(self._faults.file, "\n".join(self._pieces) + "\n")

    def parse(self, ending: str = "") -> Program:
        """Parse the text with `ending` after it, and report each error at its cell."""
        self._faults.raise_if_any()
        try:
            return parse_program(self.source.text + ending)
        except RuleError as error:
            for diagnostic in error.diagnostics:
                self._faults.add(*self.located(diagnostic))
            self._faults.raise_if_any()
            raise

    def located(self, found: Diagnostic) -> tuple[str, str]:
        """Return a diagnostic's cell, and its message with cells in place of lines."""
        message = f"{found.message}; {found.fix}" if found.fix else found.message

        def as_cell(mention: re.Match[str]) -> str:
            place = self._place(int(mention[2]))
            return f"at {place}" if mention[1] else place

        return self._place(found.line), re.sub(r"\b(on )?lines? ([0-9]+)", as_cell, message)

    def _place(self, line: int) -> str:
        return self._places[min(line, len(self._places)) - 1]
