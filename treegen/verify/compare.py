"""Comparing what a target gives for each row with what the rules give."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Leaf, Program, ScoreLeaf, Value
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name, format_value, parse_date, printable
from treegen.scoring.traces import Tracer, UsedValues
from treegen.verify.report import Disagreement, TargetResult
from treegen.verify.runner import Reply, RunError, Runner

TOLERANCE = 1e-12
"""For probabilities, and for predictions that pass through `exp`. Everything else must be equal."""


class _ExpectedOutput:
    """What the rules give one output."""

    def __init__(self, outcome: Outcome) -> None:
        program = outcome.program
        rules, self._labels = queries.rules(program), queries.outcomes(program)
        self._rule: list[int] = outcome.rule.tolist()
        self._predictions = outcome.values()
        scores = queries.probability_scores(program)
        # A leaf lists only its own labels, since there may be as many labels as rules.
        self._leaf_probabilities = {
            index: _own_probabilities(rule)
            for index, rule in enumerate(rules)
            if isinstance(rule, Leaf)
            and scores[index] is None
            and self._labels
            and not program.output.outcome
        }
        has_others = self._labels and len(self._leaf_probabilities) < len(rules)
        self._other_probabilities = outcome.probabilities() if has_others else np.empty(0)
        self._inexact = _rules_through_exp(program)

    def wrong_prediction(self, row: int, got: Any) -> Iterator[str]:
        wanted = self._predictions[row]
        if is_same(wanted, got):
            return
        if self._rule[row] not in self._inexact or not _is_close(wanted, got, rel_tol=TOLERANCE):
            yield f"{_shown(got)}, not {_shown(wanted)}"

    def wrong_probabilities(self, row: int, got: Mapping[Value, Any]) -> Iterator[str]:
        wanted: Mapping[Value, float | None] = self._leaf_probabilities.get(self._rule[row]) or {
            label: share if share == share else None
            for label, share in zip(self._labels, self._other_probabilities[row].tolist(), strict=True)
        }
        if got != wanted:
            for label in {**got, **wanted}:
                right, given = wanted.get(label, 0.0), got.get(label, 0.0)
                if right != given and not _is_close(right, given, rel_tol=0.0, abs_tol=TOLERANCE):
                    yield f"probability of {format_value(label)} {_shown(given)}, not {_shown(right)}"


class Comparison:
    """The rules' results on a table, against which targets are run.

    `table` has the inputs that the rules use. Its first `probe_rows` are probes, and the rest are data.
    With None, the rows are a database's, and have no numbers.
    """

    def __init__(self, program: Program, table: Table, probe_rows: int | None) -> None:
        self._program, self._table, self._probe_rows = program, table, probe_rows
        self._outcome = outcome = Evaluator(program).run(table)
        self.reached: set[int] = set(outcome.rule.tolist())
        """The rules that some row reaches, as indices into `queries.rules`."""
        self.numbers: list[int] = outcome.rule_numbers().tolist()
        """The number of each row's rule."""
        self._reasons = outcome.reasons()
        self._expected = {name: _ExpectedOutput(single) for name, single in outcome.by_output().items()}
        self._only_output = None if len(program.outputs) > 1 else program.output.name

    def run(
        self, runner: Runner, export: str | bytes | None = None, given: Table | None = None
    ) -> TargetResult:
        """Run a target and list where it disagrees. With no `export`, the runner makes a fresh one.

        `given` are the same rows as the target would get them, if that differs from how the rules read them.
        """
        try:
            run = runner.run(self._program, self._table if given is None else given, export)
            disagreements = self.disagreements(run.replies)
        except RunError as error:
            return TargetResult(runner.title, failure=str(error))
        rows = self._table.size - sum(run.left_out.values())
        return TargetResult(runner.title, rows, disagreements, None, dict(run.left_out), run.unchecked)

    def disagreements(self, replies: Iterable[Reply]) -> list[Disagreement]:
        found: dict[int, list[str]] = {}
        for reply in replies:
            # A second way of asking is worth a mention only where the first was right.
            if reply.via and reply.row in found:
                continue
            for mismatch in self._mismatches(reply):
                fault = f"{mismatch} ({reply.via})" if reply.via else mismatch
                found.setdefault(reply.row, []).append(fault)
        rows = sorted(found)
        values = self._table.take(np.array(rows, dtype=np.intp)).to_rows()
        return [
            Disagreement(self._origin(row), given, self.numbers[row], tuple(dict.fromkeys(found[row])))
            for row, given in zip(rows, values, strict=True)
        ]

    def _mismatches(self, reply: Reply) -> Iterator[str]:
        if reply.error is not None:
            yield reply.error
            return
        row, output = reply.row, reply.output or self._only_output
        given = reply.prediction if output is None else {output: reply.prediction}
        if not isinstance(given, Mapping) or (output is None and given.keys() != self._expected.keys()):
            yield f"prediction {_shown(given)}, not one for each output"
            return
        for name, got in given.items():
            for fault in self._expected[name].wrong_prediction(row, got):
                yield f"{'prediction' if self._only_output else format_name(name)} {fault}"
        if reply.explanation is not None:
            rule, reason = reply.explanation
            if rule != self.numbers[row]:
                yield f"rule {_shown(rule)}, not {self.numbers[row]}"
            elif reason != self._reasons[row]:
                yield f"reason {_shown(reason)}, not {_shown(self._reasons[row])}"
        if reply.probabilities is not None and output is not None:
            yield from self._expected[output].wrong_probabilities(row, reply.probabilities)
        if reply.why is not None and reply.why != (why := self._whys[row] or ""):
            yield f"why {_shown(reply.why or None)}, not {_shown(why or None)}"
        if reply.values is not None:
            yield from _wrong_values(self._used_values.of_row(row), reply.values)

    @cached_property
    def _used_values(self) -> UsedValues:
        return Tracer(self._program).run(self._outcome)

    @cached_property
    def _whys(self) -> list[Value | None]:
        from treegen.scoring.why import Why

        return Why(self._program).column(self._outcome).to_values()

    def _origin(self, row: int) -> str:
        if self._probe_rows is None:
            return "a row"
        return f"probe row {row + 1}" if row < self._probe_rows else f"data row {row - self._probe_rows + 1}"


def _wrong_values(wanted: Mapping[str, Value | None], got: object) -> Iterator[str]:
    """Yield the first fault in the `let`s that a row used, since the later ones may follow from it."""
    if not isinstance(got, Mapping) or got.keys() != wanted.keys():
        yield f"values {_shown(got)}, not those of {', '.join(map(format_name, wanted)) or 'no `let`'}"
        return
    for name, value in wanted.items():
        if not is_same(value, got[name]):
            yield f"let {format_name(name)} {_shown(got[name])}, not {_shown(value)}"
            return


def _rules_through_exp(program: Program) -> set[int]:
    """Return the indices of the rules whose predictions pass through `exp`, and so may differ a little."""
    linked = [name for score in program.scores if score.link != "identity" for name in number_names(score)]
    if not linked:
        return set()
    inexact = queries.with_dependents(program.lets, linked)
    return {
        index
        for index, rule in enumerate(queries.rules(program))
        if not inexact.isdisjoint([rule.name] if isinstance(rule, ScoreLeaf) else names_read(*computed(rule)))
    }


def _own_probabilities(leaf: Leaf) -> dict[Value, float]:
    labels = tuple(dict.fromkeys([leaf.value, *dict(leaf.counts or ())]))
    return dict(zip(labels, leaf.probabilities(labels), strict=True))


def is_same(wanted: Value | None, got: Any) -> bool:
    """Whether a target gave the wanted value. An engine may give a boolean as 0 or 1, and a date as text."""
    if isinstance(wanted, datetime.date) and isinstance(got, str):
        return parse_date(got) == wanted
    return bool(wanted == (float(got) if isinstance(got, Decimal) else got))


def _is_close(wanted: Value | None, got: Any, **tolerance: float) -> bool:
    return (
        isinstance(wanted, float)
        and isinstance(got, float | int | Decimal)
        and math.isclose(wanted, got, **tolerance)
    )


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, float | str | bool | datetime.date):
        return format_value(value)
    return printable(str(value))
