"""The columns `reason_1` and so on, with the same words as `treegen predict --reasons`.

One step finds a rank for each input, the next sorts them, and the columns look up the words. So the SQL
grows with the bands times the columns.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

from treegen.emit.reasons.adverse import Adverse
from treegen.emit.reasons.plan import ReasonPlan
from treegen.emit.sql.conditions import CaseWriter
from treegen.emit.sql.results import _lookup
from treegen.emit.sql.scope import NULL, SqlScope, Term, after_checks
from treegen.errors import ExportError, option
from treegen.rules.ast.nodes import Leaf, Node
from treegen.rules.ast.walk import terminals

_MAX_ARGUMENTS = 50
_MAX_ITEMS = 250
"""Trino allows an array 254."""


def write_comment(scope: SqlScope, adverse: Adverse) -> str:
    """Write the line of the header that says which way the reasons go."""
    return f"-- {scope.comment(str(adverse))}\n"


def write_reasons(scope: SqlScope, plan: ReasonPlan, rule_index: str) -> list[str]:
    """Write each column. The scope has steps, and `rule_index` gives the row's index among the rules."""
    if any(plan.ensembles):
        raise ExportError(
            f"{option('reasons')} in SQL suits a tree or a scorecard, and this model is another ensemble; "
            "`treegen predict --reasons` gives its reasons"
        )
    steps, no_text = scope.steps, scope.dialect.null("text")
    assert steps is not None
    if not plan.reasons:
        return [no_text] * plan.count
    rule = steps.name("rule_index", Term(rule_index, len(steps.all)), is_integer=True)
    ranks = [
        steps.name("rank", Term(sql, rule.step), is_integer=True).sql
        for sql in _write_ranks(scope, plan, rule.sql)
    ]
    none, possible, columns = len(plan.reasons), _possible_ranks(plan), []
    for worst, own in zip(_name_least(scope, ranks, len(possible), none), possible, strict=True):
        texts = [(rank, scope.literal(plan.reasons[rank].text)) for rank in sorted(own)]
        columns.append(_lookup(worst, [*texts, (none, NULL)]))
    steps.all[-1].needs_cut = True
    return columns + [no_text] * (plan.count - len(columns))


def _possible_ranks(plan: ReasonPlan) -> list[set[int]]:
    """Find the ranks that each column can hold, up to the last that can hold any."""
    by_column: list[set[int]] = [set() for _ in range(plan.count)]
    for pickers in set(map(tuple, plan.pickers)):
        given = list(map(_ranks_in, pickers))
        least, most = sorted(map(min, given)), sorted(map(max, given))
        for own in given:
            for rank in set(own) - {len(plan.reasons)}:
                # Some of the other pickers must come before it, and some may.
                must, may = bisect_left(most, rank), bisect_left(least, rank) - (min(own) < rank)
                for column in by_column[must : may + 1]:
                    column.add(rank)
    return list(filter(None, by_column))


def _ranks_in(picker: Node) -> list[int]:
    values = (leaf.value for leaf in terminals(picker) if isinstance(leaf, Leaf))
    return [int(value) for value in values if isinstance(value, float)]


def _write_ranks(scope: SqlScope, plan: ReasonPlan, rule: str) -> list[str]:
    """Write the rank that the first picker of the row's rule gives, then the second, and so on."""
    none = Leaf(float(len(plan.reasons)))

    @cache
    def written(picker: Node) -> str:
        leaves = list(map(str, _ranks_in(picker)))
        return CaseWriter(scope, picker, scope.dialect.case_depth // 2).write(leaves)

    first, *others = (
        _lookup(rule, list(enumerate(map(written, pickers))))
        for pickers in zip_longest(*plan.pickers, fillvalue=none)
    )
    # The columns are checked with the rule, which a scorecard's reasons would otherwise not need.
    return [after_checks([f"WHEN {rule} IS NULL THEN NULL"], first), *others]


def _name_least(scope: SqlScope, ranks: list[str], count: int, none: int) -> Iterator[str]:
    """Name the least rank, the next and so on. Only `none`, which is the greatest, can come twice."""
    steps, pattern = scope.steps, scope.dialect.sorted_item
    assert steps is not None
    listed = {"numbers": ", ".join(ranks), "rows": ", ".join(f"({rank})" for rank in ranks)}
    first_step, left = len(steps.all), ranks
    for place in range(1, count + 1):
        if pattern and len(ranks) <= _MAX_ITEMS:
            term = Term(pattern.format(**listed, place=place, before=place - 1), first_step)
        else:
            term = Term(_least(scope, left), len(steps.all))
        name = steps.name(f"reason_{place}", term, is_integer=True).sql
        left = [f"CASE WHEN {rank} > {name} THEN {rank} ELSE {none} END" for rank in ranks]
        yield name


def _least(scope: SqlScope, numbers: Sequence[str]) -> str:
    while len(numbers) > 1:
        groups = (numbers[start : start + _MAX_ARGUMENTS] for start in range(0, len(numbers), _MAX_ARGUMENTS))
        numbers = [scope.dialect.least(group) if len(group) > 1 else group[0] for group in groups]
    return numbers[0]
