"""Showing a result: as paragraphs and tables for a terminal, a notebook or the report, or as JSON."""

import json
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from itertools import starmap, zip_longest
from typing import Any, NamedTuple, TypeAlias

from treegen.rules.diagnostics import text_width
from treegen.rules.syntax.literals import format_percent, json_value, printable


class Grid(NamedTuple):
    """A table of text. Its columns are flush right, as suits figures, except those in `flush_left`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    flush_left: Collection[int] = ()
    title: str = ""
    gap: int = 2
    """The spaces between two columns in a terminal."""
    max_text_width: int | None = None
    """In a terminal, a wider cell that is flush left goes on over further lines."""
    marks: Mapping[tuple[int, int], str] = {}
    """On a page, the CSS class of some cells, by row and column."""
    layout: str = ""
    """On a page, the CSS class of the table."""

    def __str__(self) -> str:
        rows = [
            line
            for row in (self.header, *self.rows)
            for line in zip_longest(*starmap(self._cell_lines, enumerate(row)), fillvalue="")
        ]
        widths = [max(map(text_width, column)) for column in zip(*rows, strict=True)]

        def padded(column: int, cell: str) -> str:
            room = " " * (widths[column] - text_width(cell))
            return cell + room if column in self.flush_left else room + cell

        lines = [printable(self.title)] if self.title else []
        for row in rows:
            cells = [padded(column, cell) for column, cell in enumerate(row)]
            lines.append((" " * self.gap).join(cells).rstrip())
        return "\n".join(lines)

    def _cell_lines(self, column: int, cell: str) -> list[str]:
        text, limit = printable(cell), self.max_text_width
        if limit is None or column not in self.flush_left or text_width(text) <= limit:
            return [text]
        # textwrap counts characters, and some take two cells.
        length = limit * len(text) // text_width(text)
        return textwrap.wrap(text, length, subsequent_indent="  ", break_on_hyphens=False) or [""]


Block: TypeAlias = str | Grid


class Displayed(ABC):
    """A result that prints as text, and shows as HTML in a notebook."""

    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks()))

    def _repr_html_(self) -> str:
        return notebook_html(self.blocks())


def notebook_html(blocks: Sequence[Block]) -> str:
    from treegen.emit.templates import render

    return render("report/notebook.html.j2", blocks=blocks)


def percentage(share: float | None, places: int = 1) -> str:
    return "-" if share is None else format_percent(share, places)


def figure(number: float | None, style: str = ".6g") -> str:
    """Format a measurement, or a dash for one that is undefined."""
    return "-" if number is None else format(number, style)


def amount(weight: float) -> str:
    """Format a count of rows, or their weight."""
    return f"{weight:,.0f}" if weight == round(weight) else f"{weight:,.6g}"


def as_json(value: Any) -> Any:
    """Return a value of the rule language, or a mapping of such values, as JSON can hold it.

    JSON has no infinity, so that is spelt as text, in the way that Python and JavaScript both read.
    """
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return json_value(value)


def json_text(document: object) -> str:
    """Lay out a result as `--json` prints it."""
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"
