"""Telling which exported rule each row of an edited sheet was."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from treegen.exchange.decision_table import TableRow, When
from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import write_answer, write_condition
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.expression_printer import format_expression

_MATCHING_PASSES = (("number", "when", "then"), ("when", "then"), ("number", "when"), ("when",), ("number",))
"""What two rows must share to be matched, from the most convincing."""


class RuleWords(NamedTuple):
    """A rule in words, by heading. A named constant is the same here whatever its value."""

    when: dict[str, str]
    then: dict[str, str]

    @classmethod
    def of(cls, program: Program, row: TableRow) -> "RuleWords":
        when = normalized(row.when)
        asked = {layout.heading(program, name): write_condition(cell) for name, cell in when.cells.items()}
        if when.rest:
            asked[layout.OTHER] = format_expression(all_of(when.rest), program.anonymous)
        given = zip(program.outputs, results(row.rule), strict=True)
        return cls(asked, {output.name: write_answer(program, result) for output, result in given})


def normalized(when: When) -> When:
    """Return a form that is equal for rows with the same conditions, whichever of them have a column."""
    return When().narrowed(condition) if when.rest and (condition := when.condition) else when


def match_rules(
    old: Sequence[RuleWords], new: Sequence[RuleWords], numbers: Sequence[str]
) -> list[int | None]:
    """Return for each new row the index of its old one, or None.

    Content counts before the number in the first column, which people copy, clear and renumber.
    """

    def features(number: str, wording: RuleWords) -> dict[str, Hashable]:
        return {
            "number": number,
            "when": frozenset(wording.when.items()),
            "then": tuple(wording.then.items()),
        }

    before = [features(str(index), words) for index, words in enumerate(old, 1)]
    after = list(map(features, numbers, new))
    origins: list[int | None] = [None] * len(new)
    for names in _MATCHING_PASSES:
        unmatched: dict[Hashable, deque[int]] = defaultdict(deque)
        for index in sorted(set(range(len(old))).difference(origins)):
            unmatched[tuple(before[index][name] for name in names)].append(index)
        for index, row in enumerate(after):
            if origins[index] is None and (found := unmatched.get(tuple(row[name] for name in names))):
                origins[index] = found.popleft()
    return origins
