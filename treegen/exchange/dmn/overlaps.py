"""Finding the rules that match the same row although the hit policy UNIQUE or ANY forbids it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from treegen.analysis.solver.domains import bits
from treegen.analysis.solver.elif_index import ElifIndex
from treegen.analysis.solver.regions import Region, Space
from treegen.analysis.solver.search import Search
from treegen.errors import warn
from treegen.exchange.dmn.tables import DmnTable
from treegen.exchange.untyped.lowering import lower_conditions
from treegen.exchange.untyped.nodes import Draft, Expr, fold_once
from treegen.rules.syntax.literals import format_row, printable

_MOST_SHOWN = 10


def warn_of_overlaps(draft: Draft, tables: Sequence[DmnTable]) -> None:
    for table in tables:
        if table.policy not in ("UNIQUE", "ANY") or len(table.rows) < 2:
            continue
        found = list(islice(_overlaps(draft, table), _MOST_SHOWN + 1))
        if not found:
            continue
        head = f"{table.place}: the hit policy {table.policy} forbids these overlaps"
        lines = [f"{head}, in which the rules take the first match:", *found[:_MOST_SHOWN]]
        if len(found) > _MOST_SHOWN:
            lines.append("and more")
        warn("\n  ".join(map(printable, lines)))


def _overlaps(draft: Draft, table: DmnTable) -> Iterator[str]:
    """Yield a line for each pair of rules that can match one row, unless ANY lets them."""
    rows = table.rows
    program, conditions = lower_conditions(draft, [*(row.test for row in rows), *table.allowed_conditions()])
    space = Space(program)
    formulas = list(map(space.formula, conditions))
    allowed = Region()
    for formula in formulas[len(rows) :]:
        allowed = allowed.narrow(formula)
    index, search = ElifIndex(formulas[: len(rows)]), Search(space)
    answers = [tuple(map(_shape, row.results)) if table.policy == "ANY" else row.number for row in rows]
    alike: dict[object, int] = {}  # By answer, a bit mask of the earlier rows that give it.
    for place, row in enumerate(rows):
        region = allowed.narrow(formulas[place])
        rivals = ((1 << place) - 1) & ~alike.get(answers[place], 0)
        alike[answers[place]] = alike.get(answers[place], 0) | 1 << place
        for earlier in bits(index.meeting(region.box, rivals)):
            finding = search.find(region.narrow(formulas[earlier]))
            pair = f"rules {rows[earlier].number} and {row.number}"
            if finding.is_found:
                yield f"{pair} both match {format_row(search.row(finding).items()) or 'every row'}"
            elif not finding.is_empty:
                yield f"{pair} may overlap: {finding.why_undecided}"


def _shape(result: Expr) -> object:
    """Return a key that is equal for results that are written alike."""
    shapes: dict[Expr, object] = {}
    return fold_once(result, lambda expr, inner: (expr.op, expr.readings, expr.text, *inner), shapes)
