"""What the writer and the reader of a workbook agree on.

That is the fixed words by which things are found, a rule's counts as a number of rows and a rate for each
class, and the model as it was exported. A hidden sheet keeps that, since rows show neither nesting nor
exact counts.
"""

import base64
import math
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from treegen.errors import warn
from treegen.exchange.excel.cells import fits_cell, read_number
from treegen.exchange.excel.grid import Cell, CellFault, Sheet, write_note
from treegen.exchange.first_match import TableRow, first_match_table
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import fold_tree
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

RULES, DECLARATIONS, CHOICES, ORIGINAL = "Rules", "Declarations", "Choices", "Original"
"""The sheets. The last two are hidden."""

WHEN, THEN, WHY, EVIDENCE = "When", "Then", "Why", "Evidence"
"""The bands over the headings of the rules. Each runs up to the next."""

RULE, OTHER, REASON, NOTES, ROWS = "Rule", "Other conditions", "Reason", "Notes", "Cases"
RATE = "% "
"""Before a class, in the heading of its rate."""

_ROUNDING = 0.005
"""How far each typed rate may be off, as when three classes have 33% each."""

_CHUNK = 30_000
"""How many characters of the packed rules go in one cell."""


def heading(program: Program, name: str) -> str:
    """Return the column heading for a name or formula, marked if it could be taken for something else."""
    if name in program.anonymous:
        formula = name.rstrip("'")
        return formula if formula == name else f"({formula})"
    is_plain = name == name.strip() and name != OTHER and name[:1] not in "(`"
    return name if is_plain else f"`{format_name(name).removeprefix('`').removesuffix('`')}`"


def evidence_band(program: Program, output: nodes.Output) -> str:
    return f"{EVIDENCE} for {heading(program, output.name)}" if len(program.outputs) > 1 else EVIDENCE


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


def pack(program: Program) -> list[str]:
    """Compress the rules into cells of letters and digits, which no spreadsheet rewrites."""
    text = base64.b32encode(zlib.compress(format_program(program).encode())).decode()
    return [text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)]


def unpack(sheet: Sheet) -> Program | None:
    """Read the packed rules, which start in the second row. None, with a warning, if they are damaged."""
    try:
        packed = base64.b32decode("".join(sheet.cell(row, 1).text for row in sheet.rows if row > 1))
        stream = zlib.decompressobj()
        text = stream.decompress(packed, MAX_FILE_BYTES).decode()
        if stream.eof:
            return parse_program(text)
    except (ValueError, zlib.error):
        pass
    warn(f"the sheet {sheet.name} is damaged, so the rules are read without it")
    return None


@dataclass
class Position:
    """Where a rule stands in the tree. Rules are counted from 0, without the guards."""

    first: int
    """The first rule of the block of which this one is the `else`. For any other rule, itself."""
    branch: nodes.Branch | None = None
    """The last `if` or `elif` on the way to it."""
    otherwise: nodes.Comments = nodes.NO_COMMENTS
    """The comments of its `else`."""
    parent: int | None = None
    """The `else` of the decision that has `branch`."""

    @property
    def comments(self) -> nodes.Comments:
        return self.branch.comments if self.branch else nodes.NO_COMMENTS


class RuleListing:
    """A program's rules as the workbook lists them."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.positions: list[Position] = []
        fold_tree(queries.split_guards(program)[1], self._rule, self._decision)

    def _rule(self, _: nodes.Terminal) -> tuple[int, int]:
        index = len(self.positions)
        self.positions.append(Position(index))
        return index, index

    def _decision(self, node: nodes.Decision, spans: list[tuple[int, int]]) -> tuple[int, int]:
        """Record the positions in a decision, given each branch's first and last rule, and return its own."""
        first, last = spans[0][0], spans[-1][1]
        for branch, (_, end) in zip(node.branches[:-1], spans, strict=False):
            self.positions[end].branch, self.positions[end].parent = branch, last
        self.positions[last].first, self.positions[last].otherwise = first, node.branches[-1].comments
        return first, last

    @cached_property
    def rows(self) -> list[TableRow]:
        table = first_match_table(self.program, "the workbook", fits_cell)
        return [row for row in table.rows if not isinstance(row.rule, nodes.Guard)]

    def note(self, index: int) -> str:
        """Return all the comments of a rule, as its cell of notes shows them."""
        position = self.positions[index]
        return write_note(position.comments, position.otherwise, self.rows[index].rule.comments)
