"""The fixed words of a workbook, and its columns of evidence."""

import math
from dataclasses import replace
from typing import NamedTuple

from treegen.exchange.excel.cells import read_number
from treegen.exchange.excel.grid import Cell, CellFault
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.syntax.literals import format_name

RULES, DECLARATIONS, CHOICES, ORIGINAL = "Rules", "Declarations", "Choices", "Original"
"""The sheets. The last two are hidden."""

WHEN, THEN, WHY, EVIDENCE = "When", "Then", "Why", "Evidence"
"""The bands over the headings of the rules. Each runs up to the next."""

RULE, OTHER, REASON, NOTES, ROWS = "Rule", "Other conditions", "Reason", "Notes", "Cases"
RATE = "% "
"""Before a class, in the heading of its rate."""

NUMBER, INPUT, PART, BAND, POINTS = "No.", "Input", "Part", "Band", "Points"
"""The headings of a sheet of points. The only such sheet also has the last as its name."""
START, CONSTANT = "(start)", "(always)"
"""In place of an input: the score's start, and a tree that tests nothing."""

_ROUNDING = 0.005
"""How far each typed rate may be off, as when three classes have 33% each."""


def heading(program: Program, name: str) -> str:
    """Return the column heading for a name or formula, marked if it could be taken for something else."""
    if name in program.anonymous:
        formula = name.rstrip("'")
        return formula if formula == name else f"({formula})"
    is_plain = name == name.strip() and name != OTHER and name[:1] not in "(`"
    return name if is_plain else f"`{format_name(name).removeprefix('`').removesuffix('`')}`"


def evidence_band(program: Program, output: nodes.Output) -> str:
    return f"{EVIDENCE} for {heading(program, output.name)}" if len(program.outputs) > 1 else EVIDENCE


def points_heading(program: Program, score: str) -> str:
    return f"{POINTS} for {heading(program, score)}"


def is_points_heading(text: str) -> bool:
    return text == POINTS or text.startswith(f"{POINTS} for ")


class Evidence(NamedTuple):
    """The number of training rows behind a rule, and the share of each class in them."""

    rows: float | None
    rates: dict[Value, float] | None
    """None where the sheet has no columns for them."""

    @classmethod
    def of(cls, result: nodes.Result) -> "Evidence":
        if not isinstance(result, nodes.Leaf):
            return cls(None, {})
        rows = result.support
        return cls(rows, {label: count / rows for label, count in result.counts or () if count and rows})

    def is_like(self, other: "Evidence") -> bool:
        """Whether the two are equal but for the digits that a spreadsheet drops."""
        theirs = other.rates or {}
        ours = theirs if self.rates is None else self.rates
        pairs = [(self.rows, other.rows), *((rate, theirs.get(label)) for label, rate in ours.items())]
        return len(ours) == len(theirs) and all(
            one == two or (one is not None and two is not None and math.isclose(one, two, rel_tol=1e-12))
            for one, two in pairs
        )

    def check(self) -> None:
        """Refuse rates that do not add up to 100%."""
        if self.rates and abs((total := math.fsum(self.rates.values())) - 1) > _ROUNDING * len(self.rates):
            raise CellFault(f"the rates add up to {total:.1%}; make that 100%, or clear them")

    def given_to(self, leaf: nodes.Leaf) -> nodes.Leaf:
        """Return the leaf with this evidence. Rates without a number of rows count as 100 rows."""
        if not self.rates:
            return replace(leaf, rows=self.rows)
        rows = self.rows or 100.0
        return replace(
            leaf, counts=tuple((k, float(f"{rate * rows:.12g}")) for k, rate in self.rates.items())
        )


def read_amount(cell: Cell) -> float | None:
    if cell.value is None:
        return None
    amount = cell.value if isinstance(cell.value, float) else read_number(cell.text)
    if not 0 <= amount < math.inf:
        raise CellFault("rows and rates cannot be negative")
    return amount
