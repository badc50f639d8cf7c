"""A tree as nested CASE expressions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treegen.emit.code.nesting import Block, Chain, arrange
from treegen.emit.sql.columns import SqlScope
from treegen.emit.sql.predicates import Predicate, write_predicate
from treegen.rules.ast.conditions import complement
from treegen.rules.ast.nodes import Node
from treegen.rules.ast.walk import conditions


class _Case(NamedTuple):
    whens: list["_When"]
    otherwise: int
    depth: int


class _When(NamedTuple):
    tests: tuple[Predicate, ...]
    then: _Case | int


class CaseWriter:
    """Lays a tree out once, to write it with any leaves. It recurses only as deep as the CASEs nest."""

    def __init__(self, scope: SqlScope, root: Node, max_depth: int) -> None:
        self._scope = scope
        self._written = {id(condition): write_predicate(scope, condition) for condition in conditions(root)}
        # Deep predicates and deep CASEs draw on the same limit.
        taken = max((predicate.depth for predicate in self._written.values()), default=0)
        room = max(1, max_depth - taken)
        self._top = self._fitted(self._case(arrange(root, room)), room)
        self.depth = _depth(self._top) + taken

    def write(self, leaves: Sequence[str]) -> str:
        """Write the tree. `leaves` holds an expression for each terminal, in file order."""
        lines: list[str] = []
        constant = self._add_lines(self._top, leaves, "", "\n", lines)
        return "".join(lines) if constant is None else constant

    def _add_lines(
        self, case: _Case | int, leaves: Sequence[str], lead: str, margin: str, lines: list[str]
    ) -> str | None:
        """Write `lead` and the CASE or, if all its branches have one value, write and return that value.

        A CASE of nothing but NULL has no type, which BigQuery and SQL Server refuse.
        """
        if isinstance(case, int):
            value = leaves[case]
        else:
            start, inner = len(lines), margin + "  "
            lines.append(lead + "CASE")
            values = set()
            for tests, then in case.whens:
                if len(tests) == 1:
                    test = tests[0].sql
                else:
                    test = " AND ".join(predicate.in_conjunction() for predicate in tests)
                when = f"{inner}WHEN " + test.replace("\n", inner) + " THEN "
                values.add(self._add_lines(then, leaves, when, inner, lines))
            value = leaves[case.otherwise]
            if values != {value}:
                lines.append(f"{inner}ELSE " + value.replace("\n", inner) + f"{margin}END")
                return None
            del lines[start:]
        lines.append(lead + value.replace("\n", margin))
        return value

    def _case(self, block: Block) -> _Case | int:
        if not isinstance(block, Chain):
            return block
        whens = []
        for condition, inverted, then in block.links:
            if inverted:
                test = write_predicate(self._scope, complement(condition))
            else:
                test = self._written[id(condition)]
            whens.append(_When((test,), self._case(then)))
        return _Case(whens, block.otherwise, 1 + max(_depth(when.then) for when in whens))

    def _fitted(self, case: _Case | int, room: int) -> _Case | int:
        """Merge the top levels into `WHEN a AND b`, if the tree is too deep in any arrangement."""
        if isinstance(case, int) or case.depth <= room:
            return case
        return _Case(list(self._lifted(case, (), room)), case.otherwise, room)

    def _lifted(self, case: _Case, above: tuple[Predicate, ...], room: int) -> Iterator[_When]:
        for tests, then in case.whens:
            if isinstance(then, int) or then.depth < room:
                yield _When(above + tests, then)
            else:
                yield from self._lifted(then, above + tests, room)
                yield _When(above + tests, then.otherwise)


def _depth(case: _Case | int) -> int:
    return 0 if isinstance(case, int) else case.depth
