"""Merging steps, for an engine that can plan only so many in one query. Settling a number takes three."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from treegen.emit.sql.decimals import Restated
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.emit.sql.scope import Named, SelectStep, SqlScope, indented
from treegen.rules.syntax.printer import format_program

_MENTION = re.compile(rf"""(?:{HELPER_PREFIX}\w+\.)?["`]?{HELPER_PREFIX}\w+["`]?""")
"""A value's name, which may be quoted or a field of a record."""
_MAX_RECORDS = 100
"""Each is one more level of nested calls."""
_MAX_GROWTH = 20_000
"""Characters that one merge may add."""


def may_merge(model: Restated) -> bool:
    """Whether the model settles numbers, and has no text that could be taken for a value's name."""
    return model.settles and HELPER_PREFIX not in format_program(model.written).lower()


def most_steps(scope: SqlScope) -> float:
    """Return how many steps the engine is sure to plan. A record takes half the work of a subquery."""
    most = scope.dialect.planned_steps or math.inf
    return min(2 * most, _MAX_RECORDS) if scope.is_chained and scope.dialect.records else most


def merge_steps(scope: SqlScope, results: Sequence[Named]) -> None:
    """Bring the scope's steps down to `most_steps`, as far as that is affordable.

    The values of a step are written out in the next one, first where that adds the least SQL.
    """
    most = most_steps(scope)
    if scope.steps is None or len(scope.steps.all) <= most or not scope.may_merge:
        return
    steps, read = scope.steps.all, scope.steps.read
    growths = [_growth(first, second, read) for first, second in pairwise(steps)]
    while len(steps) > most and min(growths) <= _MAX_GROWTH:
        place = growths.index(min(growths))
        first, second, *later = steps[place:]
        written = {read(value): f"({indented(value.sql)})" for value in first.values}
        needed = _mentions([*results, *(value for step in later for value in step.values)])
        values = [value for value in first.values if read(value) in needed]
        values += [value._replace(sql=_replaced(value.sql, written)) for value in second.values]
        steps[place : place + 2] = [SelectStep(values, needs_cut=second.needs_cut)]
        before = max(place - 1, 0)
        growths[before : place + 2] = [_growth(*pair, read) for pair in pairwise(steps[before : place + 2])]


def _growth(first: SelectStep, second: SelectStep, read: Callable[[Named], str]) -> int:
    mentions = _mentions(second.values)
    return sum(mentions[read(value)] * len(value.sql) for value in first.values)


def _mentions(values: Sequence[Named]) -> Counter[str]:
    return Counter(name for value in values for name in _MENTION.findall(value.sql))


def _replaced(sql: str, written: dict[str, str]) -> str:
    return _MENTION.sub(lambda name: written.get(name[0], name[0]), sql)
