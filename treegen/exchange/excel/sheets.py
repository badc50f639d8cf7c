"""The sheets of rules and points: one for the main decision, each named decision and each scorecard.

A sheet's name is short and people change it. So a sheet is known by the headings under its Then, or by the
heading of its points.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from treegen.exchange.excel import layout
from treegen.exchange.excel.grid import Cell, Faults, Sheet
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.literals import format_name

_NAME_LENGTH = 31
_RESERVED = (layout.RULES, layout.DECLARATIONS, layout.CHOICES, layout.ORIGINAL, "History")
"""Excel keeps the last for itself."""
# What Excel forbids, what would need escaping in a reference to the sheet, and Excel's `_x000D_` escapes.
_NOT_IN_A_NAME = re.compile(r"""[\[\]:*?/\\'"!,$]|(?<=x[0-9A-Fa-f]{4})_""")


def named_decisions(program: Program) -> dict[str, Program]:
    """Return each named decision as a program of its own, whose one output has its name."""
    decisions = {}
    for let in program.lets:
        if isinstance(let.expression, nodes.Cases):
            output = nodes.Output(let.name, let.expression.kind)
            decisions[let.name] = replace(program, outputs=(output,), root=let.expression.root, expects=())
    return decisions


def sheet_names(decisions: Iterable[str], scorecards: Sequence[str] = ()) -> dict[str, str]:
    """Choose for each of these a name that Excel takes for a sheet. Capitals do not tell two apart."""
    wanted = {name: f"{layout.POINTS} for {name}" if scorecards[1:] else layout.POINTS for name in scorecards}
    wanted |= {name: name for name in decisions}
    taken, names = {name.upper().casefold() for name in _RESERVED}, {}
    for owner, title in wanted.items():
        printable = "".join(sign if sign.isprintable() else " " for sign in title)
        stem = " ".join(_NOT_IN_A_NAME.sub(" ", printable).split()) or "decision"
        for number in count(1):
            suffix = f" {number}" if number > 1 else ""
            name = _cut(stem, _NAME_LENGTH - len(suffix)) + suffix
            if (folded := name.upper().casefold()) not in taken:
                break
        taken.add(folded)
        names[owner] = name
    return names


def _cut(text: str, length: int) -> str:
    """Cut the text to this many UTF-16 units, by which Excel counts."""
    return text.encode("utf-16-le")[: 2 * length].decode("utf-16-le", "ignore").rstrip()


def headings(sheet: Sheet) -> Iterator[tuple[int, str, Cell]]:
    """Yield each filled column's number, band and heading. There are none on a sheet without a Then."""
    if (bands := sheet.find_row(layout.THEN)) is None:
        return
    filled = {column for row, cells in sheet.rows.items() if row > bands for column in cells}
    band = ""
    for column in range(1, max(filled, default=0) + 1):
        band = sheet.cell(bands, column).text or band
        if column in filled:
            heading = sheet.cell(bands + 1, column)
            # A column that was inserted before the first condition is left of the word When.
            is_inserted = not band and heading.text != layout.RULE
            yield column, layout.WHEN if is_inserted else band, heading


class PointsHeader(NamedTuple):
    """The row of headings on a sheet of points."""

    row: int
    points: str
    """The heading of the points."""


def points_header(sheet: Sheet) -> PointsHeader | None:
    """Find the headings of a sheet of points. Any other sheet has none."""
    for row, cells in sheet.rows.items():
        texts = [cell.text for cell in cells.values()]
        if layout.WHEN in texts and layout.THEN in texts:
            return None
        points = next(filter(layout.is_points_heading, texts), None)
        if points and layout.INPUT in texts and layout.BAND in texts:
            return PointsHeader(row, points)
    return None


class SheetFinder:
    """Tells which sheet holds which decision or scorecard, and reports those that are left over."""

    def __init__(self, sheets: Mapping[str, Sheet], declared: Program, faults: Faults) -> None:
        fixed = (layout.DECLARATIONS, layout.CHOICES, layout.ORIGINAL)
        self._unread = {name: sheet for name, sheet in sheets.items() if name not in fixed}
        self._points = {
            self._unread.pop(name): header.points
            for name, sheet in list(self._unread.items())
            if (header := points_header(sheet))
        }
        """The unread sheets of points, each with the heading of its points."""
        self._read_points: dict[str, Sheet] = {}
        self._read: list[Sheet] = []
        self._declared, self._faults = declared, faults
        self._answers = {
            name: [heading.text for _, band, heading in headings(sheet) if band == layout.THEN]
            for name, sheet in self._unread.items()
        }

    def main(self) -> Sheet:
        """Return the sheet of the main decision. Ask for it first."""
        if layout.RULES in self._unread:
            return self._take(layout.RULES)
        output = self._declared.outputs[0].name
        found = self._giving(output)
        if output in self._declared.kinds:
            # A named decision may have the output's name, but it gives no reasons.
            found = [name for name in found if _has_reasons(self._unread[name])]
        if not found:
            self._faults.add(layout.RULES, "this sheet is gone; put it back")
            self._faults.raise_if_any()
        return self._take(found[0])

    def decision(self, name: str, exported_as: str, place: str) -> Sheet | None:
        """Return the sheet of a named decision. If there is none, report that at its declaration's place."""
        if found := self._giving(name):
            return self._take(exported_as if exported_as in found else found[0])
        if exported_as in self._unread and not self._gives_a_name(exported_as):
            return self._take(exported_as)  # Reading it tells what is wrong with its headings.
        self._faults.add(
            place,
            f"no sheet has a column {format_name(name)} under {layout.THEN}; "
            "put the decision's sheet back, or delete this row",
        )
        return None

    def points(self, name: str, place: str) -> Sheet | None:
        """Return the sheet of a scorecard. If there is none, report that at its declaration's place."""
        headings = [layout.points_heading(self._declared, name)]
        if sum(bool(score.trees) for score in self._declared.scores) == 1:
            headings.append(layout.POINTS)
        found = [sheet for sheet, heading in self._points.items() if heading in headings]
        if not found:
            self._faults.add(
                place,
                f"no sheet has the headings {layout.INPUT}, {layout.BAND} and {headings[-1]}; "
                "put the sheet of points or its headings back, or delete this row",
            )
            return None
        # A spreadsheet lengthens the name of a copy.
        sheet = min(found, key=lambda sheet: len(sheet.name))
        del self._points[sheet]
        self._read_points |= dict.fromkeys(headings, sheet)
        return sheet

    def refuse_others(self) -> None:
        """Report each sheet that was not asked for, unless it is the same as one that was."""
        for sheet, heading in self._points.items():
            if heading not in self._read_points:
                self._faults.add(
                    sheet.name,
                    f"no score on the sheet {layout.DECLARATIONS} takes these points; add a row there with "
                    f"the role score, and head them `{layout.POINTS} for` its name, or delete this sheet",
                )
            elif sheet.values() != self._read_points[heading].values():
                refuse_copy(sheet, self._read_points[heading], self._faults)
        for name, sheet in self._unread.items():
            if not has_headings(sheet, (layout.WHEN, layout.THEN)):
                continue
            originals = [read for read in self._read if self._answers[read.name] == self._answers[name]]
            if not originals:
                self._faults.add(
                    name,
                    f"the sheet {layout.DECLARATIONS} has no decision "
                    f"{', '.join(self._answers[name]) or 'for it'}; add a row there with the role decision, "
                    "its name and its type, or delete this sheet",
                )
            elif all(sheet.values() != original.values() for original in originals):
                # Only the headings tell a copy of the main decision from one of its namesake.
                alike = [original for original in originals if _has_reasons(original) == _has_reasons(sheet)]
                refuse_copy(sheet, (alike or originals)[0], self._faults)

    def _giving(self, name: str) -> list[str]:
        """List the unread sheets that have a column for this name under Then."""
        heading = layout.heading(self._declared, name)
        return [sheet for sheet in self._unread if heading in self._answers[sheet]]

    def _gives_a_name(self, sheet: str) -> bool:
        declared = self._declared
        return any(layout.heading(declared, let.name) in self._answers[sheet] for let in declared.lets)

    def _take(self, name: str) -> Sheet:
        self._read.append(self._unread.pop(name))
        return self._read[-1]


def _has_reasons(sheet: Sheet) -> bool:
    return any(band == layout.WHY and cell.text == layout.REASON for _, band, cell in headings(sheet))


def has_headings(sheet: Sheet, words: Sequence[str]) -> bool:
    """Whether some row of the sheet holds all these words."""
    return any(set(words) <= set(row.values()) for row in sheet.values())


def refuse_copy(copy: Sheet, original: Sheet, faults: Faults) -> None:
    faults.add(
        copy.name,
        f"this is a copy of the sheet {original.name} that differs from it; "
        f"keep one of the two, under the name {original.name}",
    )
