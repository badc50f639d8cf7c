"""The rules as they were exported: packed into a hidden sheet, and listed with their places in the tree."""

import base64
import zlib
from dataclasses import dataclass, replace
from functools import cached_property

from treegen.errors import warn
from treegen.exchange.excel.cells import fits_cell
from treegen.exchange.excel.grid import Sheet, write_note
from treegen.exchange.first_match import Fits, TableRow, first_match_table
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import map_atoms, negate
from treegen.rules.ast.limits import MAX_FILE_BYTES
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import fold_tree, map_tree
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

_CHUNK = 30_000
"""How many characters of the packed rules go in one cell."""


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
    growth: nodes.Growth | None = None
    """The mark under its `else`."""
    parent: int | None = None
    """The `else` of the decision that has `branch`."""

    @property
    def comments(self) -> nodes.Comments:
        return self.branch.comments if self.branch else nodes.NO_COMMENTS


def _with_plain_conditions(program: Program) -> Program:
    """Rewrite each test such as `(x > 3) == false` to `not (x > 3)`, which is how its cell would be read."""
    plain: dict[str, nodes.Condition] = {}

    def unwrapped(atom: nodes.Atom) -> nodes.Condition:
        match atom:
            case nodes.Compare(name, op, bool(value), None) if name in plain:
                return plain[name] if value == (op == "==") else negate(plain[name])
            case nodes.Member(name, (bool(value),), negated, None) if name in plain:
                return plain[name] if value != negated else negate(plain[name])
        return atom

    for name, expression in program.anonymous.items():
        if isinstance(expression, nodes.Condition):
            plain[name] = map_atoms(expression, unwrapped)
    if not plain:
        return program
    return replace(program, root=map_tree(program.root, condition=lambda test: map_atoms(test, unwrapped)))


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
        self.positions[last].growth = node.branches[-1].growth
        return first, last

    @cached_property
    def rows(self) -> list[TableRow]:
        return self.table(fits_cell)

    def table(self, fits: Fits) -> list[TableRow]:
        """Return a row for each rule, with a cell only for the tests that `fits` takes."""
        table = first_match_table(_with_plain_conditions(self.program), fits)
        return [row for row in table.rows if not isinstance(row.rule, nodes.Guard)]

    def note(self, index: int) -> str:
        """Return all the comments of a rule, as its cell of notes shows them."""
        position = self.positions[index]
        return write_note(position.comments, position.otherwise, self.rows[index].rule.comments)
