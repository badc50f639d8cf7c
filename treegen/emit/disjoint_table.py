"""The decision table as CSV, with disjoint rows: each is a self-contained rule, so their order does not
matter.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from treegen.analysis.solver.describe import EVERYWHERE, Describer, RegionSummary
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.analysis.solver.search import Search
from treegen.emit.points import PointsTable
from treegen.emit.totals import OnTotals, Total, on_totals
from treegen.emit.words.wording import Wording
from treegen.errors import plural, warn
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.expressions import computed, names_read, results, rewritten_program
from treegen.rules.ast.nodes import (
    Cases,
    ComputedLeaf,
    Condition,
    Constant,
    Decision,
    Expression,
    Leaf,
    Let,
    Node,
    Output,
    Program,
    Rule,
    Score,
    Value,
)
from treegen.rules.ast.queries import with_operands
from treegen.rules.ast.walk import fold_tree
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_number, format_value, plain_value
from treegen.tables.text import neutralise

_Row: TypeAlias = dict[str, object]


def to_table(program: Program, raw: bool = False) -> str:
    """Write the rules as CSV, in which exactly one rule's `when` holds for any input.

    Each output has a column for its constants and, if some rule computes it, one for the formulas. A model
    with `let`s gets one more column, `where`, with the definitions that each row needs. A scorecard adds a
    row for its start and for each band, whose `points` add up to the `total` that the rules test. `raw`
    leaves formula-like text as it is.
    """
    restated = on_totals(program, "the decision table")
    table = _Table(restated, str if raw else neutralise)
    rows = [row for total in restated.totals.values() for row in table.band_rows(total)]
    rules = list(table.rule_rows())
    if dead := _count(restated.rule_numbers) - _count([row["rule"] for row in rules]):
        warn(f"the table leaves out {plural(dead, 'rule')} that no input can reach; `treegen check` says why")
    if has_stale_counts(program):
        warn("support and confidence are from before the conditions were edited; `treegen refit` renews them")
    tests = list(queries.used_tests(restated.program))
    for total in restated.totals.values():
        for tie in total.ties(tests):
            totals = " to ".join(dict.fromkeys(map(format_number, tie)))
            warn(
                f"where {format_name(total.name)} is {totals}, binary rounding decides "
                "the answer, so the table may differ from the rules; put the threshold between two totals"
            )
    text = io.StringIO()
    writer = csv.DictWriter(text, table.header())
    writer.writeheader()
    writer.writerows([*rows, *rules])
    return text.getvalue()


def _count(numbers: Sequence[object]) -> int:
    """Count the rules behind these rule numbers. Guards share one, and a rule may take two rows."""
    return len(set(numbers) - {0}) + numbers.count(0)


class _Table:
    """Makes the header and the rows. `safe` is applied to each cell of text."""

    def __init__(self, restated: OnTotals, safe: Callable[[str], str]) -> None:
        self._restated, self._safe = restated, safe
        self._program = _on_paper(restated)
        outputs = self._program.outputs
        self._suffixes = [f"_{output.name}" if len(outputs) > 1 else "" for output in outputs]

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self._restated.program, "en")

    def header(self) -> list[str]:
        program, header = self._program, ["rule", "when"]
        if self._restated.totals:
            header += ["total", "points"]
        given = (results(rule, len(program.outputs)) for rule in queries.rules(program))
        for suffix, column in zip(self._suffixes, zip(*given, strict=True), strict=True):
            header.append(f"prediction{suffix}")
            if any(isinstance(result, ComputedLeaf) for result in column):
                header.append(f"formula{suffix}")
        header += ["support", "confidence"]
        for suffix, output in zip(self._suffixes, program.outputs, strict=True):
            header += _rate_columns(output, suffix).values()
        header.append("reason")
        if self._where(queries.used_names(self._restated.program)):
            header.append("where")
        return header

    def band_rows(self, total: Total) -> Iterator[_Row]:
        """Yield a scorecard's start, and then its bands."""
        table, describer = PointsTable(self._wording, total.score), Describer(self._wording.space)
        name = self._safe(format_name(total.name))
        yield {"when": EVERYWHERE, "total": name, "points": table.figure(table.start)}
        for each in table.characteristics:
            for band in each.bands:
                summary = RegionSummary({} if band.values == each.axis.full else {each.axis: band.values})
                reasons = dict.fromkeys(leaf.reason for leaf in band.leaves if leaf.reason)
                yield self._with_where(
                    {
                        "when": self._safe(describer.text(summary)),
                        "total": name,
                        "points": table.figure(band.points),
                        "support": "" if band.rows is None else format_number(band.rows),
                        "reason": self._safe("; ".join(reasons)),
                    },
                    [each.name],
                )

    def rule_rows(self) -> Iterator[_Row]:
        """Yield the rules that some input can reach."""
        exact, program = self._restated.program, self._program
        exact_space = Space(exact)
        space = exact_space if program is exact else Space(program)
        search, describer = Search(exact_space), Describer(space)
        reached = list(rule_regions(exact_space, exact.root))
        written = reached if program is exact else rule_regions(space, program.root)
        for number, rule, end, worded in zip(
            self._restated.rule_numbers, queries.rules(program), reached, written, strict=True
        ):
            if search.is_empty(end.region) or (summary := RegionSummary.of(worded.region)) is None:
                continue
            row: _Row = {"rule": number, "when": self._safe(describer.text(summary))}
            row |= self._answers(rule) | {"reason": self._safe(rule.reason or "")}
            yield self._with_where(row, {*summary.names(), *names_read(*computed(rule))})

    def _answers(self, rule: Rule) -> _Row:
        """Return a rule's results. Its support and confidence are from the first output that has either."""
        program, cells = self._program, _Row()
        answers = results(rule, len(program.outputs))
        for suffix, output, result in zip(self._suffixes, program.outputs, answers, strict=True):
            if not isinstance(result, Leaf):
                cells[f"formula{suffix}"] = self._safe(_formula(program, result))
                continue
            value = result.value
            cells[f"prediction{suffix}"] = self._safe(value) if isinstance(value, str) else plain_value(value)
            if result.support is not None and "support" not in cells:
                cells["support"] = format_number(result.support)
                if queries.has_counts(result) and output.outcome is None:
                    cells["confidence"] = format_number(result.probabilities((value,))[0])
            if queries.has_counts(result):
                for label, column in _rate_columns(output, suffix).items():
                    cells[column] = format_number(result.probabilities((label,))[0])
        return cells

    def _with_where(self, row: _Row, names: Iterable[str]) -> _Row:
        where = self._where(names)
        return row | {"where": self._safe(where)} if where else row

    def _where(self, names: Iterable[str]) -> str:
        """Define the numbers behind a link, the sets and the `let`s that these names need."""
        program = self._program
        needed = with_operands(program.lets, names)
        texts = [
            f"{format_name(name)} = {total.score.link} of {'-' if sign < 0 else ''}{format_name(total.name)}"
            for total in self._restated.totals.values()
            for name, sign in total.linked.items()
            if name in needed
        ]
        for named_set in program.sets:
            if named_set.name in needed:
                texts.append(
                    f"{format_name(named_set.name)} = {{{', '.join(map(format_value, named_set.values))}}}"
                )
        for let in program.lets:
            if let.name in needed and not let.anonymous:
                texts.append(f"{format_name(let.name)} = {_one_line(program, let)}")
        return "; ".join(texts)


def _on_paper(restated: OnTotals) -> Program:
    """Return the rules with the tests that suit totals which are added up as decimals."""
    if not restated.totals:
        return restated.program

    def reword(part: Expression) -> Expression:
        return map_atoms(part, restated.paper_test) if isinstance(part, Condition) else part

    # The bounds of a float64 sum are not those on paper, so each total becomes a number without bounds.
    scores = tuple(Score(name, (), formulas=(Constant(0.0),)) for name in restated.totals)
    return replace(rewritten_program(restated.program, reword), scores=scores)


def _rate_columns(output: Output, suffix: str) -> dict[Value, str]:
    """Name the column for the share of each outcome, if the output's classes are actions."""
    labels = output.outcome.values or () if output.outcome else ()
    return {label: f"proba_{plain_value(label)}{suffix}" for label in labels}


def _formula(program: Program, end: Node) -> str:
    """Write a computed result. It tells a missing answer from the empty text, which CSV holds alike."""
    if not isinstance(end, ComputedLeaf):
        return ""
    return "missing" if end.expression is None else format_expression(end.expression, program.anonymous)


def _one_line(program: Program, let: Let) -> str:
    """Write a `let`'s expression on one line. A decision reads `(if A then X elif B then Y else Z)`."""
    if not isinstance(let.expression, Cases):
        return format_expression(let.expression, program.anonymous)

    def ending(end: Node) -> str:
        return format_value(end.value) if isinstance(end, Leaf) else _formula(program, end)

    def choice(node: Decision, endings: list[str]) -> str:
        tests = (
            format_expression(branch.condition, program.anonymous)
            for branch in node.branches
            if branch.condition
        )
        branches = (f"{test} then {then}" for test, then in zip(tests, endings, strict=False))
        return f"(if {' elif '.join(branches)} else {endings[-1]})"

    return fold_tree(let.expression.root, ending, choice)
