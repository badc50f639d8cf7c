"""Proving that a model is monotone in a name, or finding two rows that show it is not."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from treegen.analysis.results import ResultNames, with_named_results
from treegen.analysis.row_pairs import RowPairs, with_input
from treegen.analysis.solver.budget import OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.formulas import Formula
from treegen.analysis.solver.regions import is_seen_into
from treegen.arguments import Pairs
from treegen.errors import TreegenError, nearest, option
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import hole_indices, terminals
from treegen.rules.constraints import SIGNS, Monotone, read_directions, recorded_constraints
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.recipe import order_of, settings_of
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table, to_number
from treegen.rules.syntax.literals import format_name, format_number, format_row, format_value

_Measures = list[nodes.Constant | nodes.Reference]
"""All that must move one way: a rule's number, or whether it answers the positive class and how likely."""


def constraints_for(program: Program, given: Pairs, positive: object) -> Monotone:
    """Read the user's constraints, and check them against a program with one output."""
    directions, output = read_directions(given, TreegenError), program.output
    # A learned file does not declare a constrained column that no rule tests.
    kinds: dict[str, Kind] = dict.fromkeys(recorded_constraints(program)[0], "number")
    kinds |= program.kinds
    kinds |= {declared.name: "number" for declared in program.inputs if order_of(program, declared.name)}
    for name in directions:
        if name not in kinds:
            guess = nearest(name, kinds, cutoff=0.7)
            hint = f"did you mean {format_name(guess)}?" if guess else "no prediction depends on it"
            raise TreegenError(f"{option('monotone')}: the model has no input {format_name(name)}; {hint}")
    if scores := [score for score in queries.used_scores(program) if not is_seen_into(score)]:
        raise TreegenError(
            f"{option('monotone')} is proved of a single tree or a scorecard, and this model uses the "
            f"ensemble score {format_name(scores[0].name)}; `treegen distill` makes a tree of it"
        )
    queries.rules(program)  # Raises for a model with a hole.
    is_boolean = output.kind == "boolean" and output.outcome is None
    labels = (False, True) if is_boolean else queries.outcomes(program)
    if not labels and not output.is_regression:
        raise TreegenError(
            f"{option('monotone')} needs two classes or a number, and the output lists no classes"
        )
    return Monotone.of(directions, kinds, positive, labels, TreegenError)


def violations(program: Program, monotone: Monotone, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Report an error for each constraint that is not proved. A row without a prediction breaks none."""
    for name, direction in monotone.directions.items():
        if name in queries.used_names(program):
            proof = _Proof(with_input(program, name), name, direction, monotone.positive, source)
            if found := proof.failure(work):
                yield found


def broken_recipe(program: Program, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Warn of each constraint in the recipe of a one-output program that two rows are found to break."""
    is_finished = not hole_indices(program.root)
    for line in settings_of(program, "monotone"):
        if not (is_finished and all(map(is_seen_into, queries.used_scores(program)))):
            return
        try:
            monotone = constraints_for(program, *recorded_constraints(program))
        except TreegenError as error:
            message = f"this constraint cannot hold: {error}"
            yield source.report("warning", "not-monotone", line.at, message, "correct it, or remove the line")
            return
        for found in violations(program, monotone, source, work):
            if found.code == "not-monotone":
                yield replace(found, severity="warning")


def _with_measures(program: Program, positive: Value | None) -> tuple[Program, list[_Measures]]:
    """Return the program with a name for each computed measure, and the measures of each rule."""
    named = with_named_results(program)
    names, measures = ResultNames(named), list[_Measures]()
    for end, score in zip(terminals(named.root), queries.probability_scores(program), strict=True):
        value = nodes.Constant(end.value) if isinstance(end, nodes.Leaf) else None
        result = end.expression if isinstance(end, nodes.ComputedLeaf) else value
        if not isinstance(result, nodes.Constant | nodes.Reference):
            measures.append([])
        elif positive is None:
            measures.append([result])
        else:
            answer: nodes.Constant | nodes.Reference
            if isinstance(result, nodes.Constant):
                answer = nodes.Constant(_rank(program, result.value, positive))
            elif program.output.outcome is None:
                answer = names.of(_is_positive(result, positive), "the answer")
            else:
                ranks = tuple(
                    (action, _rank(program, action, positive)) for action in queries.labels(program)
                )
                answer = names.of(nodes.Lookup(result.name, ranks), "the action")
            if score is not None and positive in score.labels:
                measures.append([answer, nodes.Reference(number_names(score)[score.labels.index(positive)])])
            elif shares := queries.own_probabilities(program.output, end, (positive,)):
                measures.append([answer, nodes.Constant(shares[0])])
            else:
                measures.append([answer] if program.output.outcome else [answer, answer])
    return replace(named, lets=tuple(names.lets)), measures


def _rank(program: Program, answer: Value, positive: Value) -> float:
    """Return how far an answer leans to the positive class. Actions are listed from least to most."""
    if program.output.outcome is None:
        return float(answer == positive)
    actions = queries.labels(program)
    return float(actions.index(answer)) if answer in actions else math.nan


def _is_positive(result: nodes.Expression, positive: Value) -> nodes.Expression:
    """Return the test that a result is the positive class, in a form that keeps the order of booleans."""
    if isinstance(positive, bool):
        return result if positive else nodes.Call("<", (result, nodes.Constant(True)), "boolean")
    return nodes.Call("==", (result, nodes.Constant(positive)), "boolean")


class _Proof:
    """The attempt to prove one constraint."""

    def __init__(
        self, program: Program, name: str, direction: str, positive: Value | None, source: Source
    ) -> None:
        self._program, self._positive, self._source = program, positive, source
        self._name, self._direction, self._sign = name, direction, SIGNS[direction]
        self._ends = list(terminals(program.root))

    def _is_against(self, low: float, high: float) -> bool:
        return high < low if self._sign > 0 else high > low

    def failure(self, work: Work) -> Diagnostic | None:
        """Return the error for a constraint that is broken or undecided, or None if it is proved."""
        program, measures = _with_measures(self._program, self._positive)
        pairs = RowPairs(program, self._name, work, names_read(*chain(*measures)))
        undecided: tuple[nodes.Span, str] | None = None
        try:
            for pair in pairs.rule_pairs():
                for low, high in dict.fromkeys(zip(measures[pair.low], measures[pair.high], strict=False)):
                    if (is_broken := self._breaking(pairs, low, high)) is False:
                        continue
                    finding = pairs.find(pair, is_broken)
                    if finding.is_found and (broken := self._run(pairs.rows(finding))):
                        return broken
                    if not finding.is_empty and undecided is None:
                        reason = "the search found no two rows that break it, and no proof"
                        undecided = self._ends[pair.high].at, reason
        except OutOfWorkError:
            undecided = program.output.at, out_of_work(work.limit)
        if undecided is None:
            return None
        name = format_name(self._name)
        message = f"could not decide whether {name}={self._direction} holds: {undecided[1]}"
        fix = f"if a formula divides or multiplies by {name}, `require` the signs of its operands"
        return self._source.report("error", "undecided", undecided[0], message, fix)

    def _breaking(self, pairs: RowPairs, low: nodes.Expression, high: nodes.Expression) -> Formula:
        """Return the formula that a measure moves the wrong way, from the first row's to the second's."""
        if isinstance(low, nodes.Constant) and isinstance(high, nodes.Constant):
            return self._is_against(to_number(low.value), to_number(high.value))
        high = pairs.in_second_row(high)
        return pairs.falls(low, high) if self._sign > 0 else pairs.falls(high, low)

    def _run(self, rows: list[dict[str, Value | None]]) -> Diagnostic | None:
        """Run two rows, and return the error if they do break the constraint."""
        program = self._program
        outcome = Evaluator(program).run(Table.from_rows(program.inputs, rows))
        values = [value for value in outcome.values() if value is not None]
        if len(values) < 2:
            return None
        shown = list(map(format_value, values))
        if self._positive is None:
            what, measures = format_name(program.output.name), [outcome.column.data.tolist()]
        else:
            label, labels = format_value(self._positive), queries.outcomes(program)
            shares = [0.0, 0.0]
            if self._positive in labels:
                shares = outcome.probabilities()[:, labels.index(self._positive)].tolist()
            measures = [shares, [_rank(program, value, self._positive) for value in values]]
            what = "the action, in its list," if program.output.outcome else f"the answer {label}"
            if self._is_against(*shares):
                what = f"the probability of {label}"
            is_close = f"{shares[0]:.3g}" == f"{shares[1]:.3g}" and shares[0] != shares[1]
            texts = (format_number(share) if is_close else f"{share:.3g}" for share in shares)
            if not any(map(math.isnan, shares)):
                shown = [
                    f"{value} with P({label}) = {text}" for value, text in zip(shown, texts, strict=True)
                ]
        if not any(self._is_against(*measure) for measure in measures):
            return None
        runs = (
            f"{format_row(row.items())} gives {result} (rule {number})"
            for row, result, number in zip(rows, shown, outcome.rule_numbers().tolist(), strict=True)
        )
        rule = f"{what} should only go {self._direction} as {format_name(self._name)} rises"
        message = f"{rule}, but {', and '.join(runs)}"
        low, high = (self._ends[index].at for index in outcome.rule.tolist())
        fix = f"correct this rule or the one on line {low.line}" if low != high else "correct this rule"
        return self._source.report("error", "not-monotone", high, message, fix)
