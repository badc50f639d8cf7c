"""Proving that a single tree is monotone in a name, or finding two rows that show it is not."""

from collections.abc import Iterator

from treegen.analysis.solver.budget import OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.row_pairs import RowPairs, RulePair
from treegen.errors import TreegenError, nearest, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import ComputedLeaf, Kind, Leaf, Program, Span, Terminal, Value
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.monotone import SIGNS, Monotone, noted_constraints, read_directions
from treegen.rules.options import Pairs
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name, format_number, format_row, format_value


def constraints_for(program: Program, given: Pairs, positive: object) -> Monotone:
    """Read the user's constraints, and check them against a program with one output."""
    directions, output = read_directions(given, TreegenError), program.output
    # A learned file does not declare a constrained column that no rule tests.
    kinds: dict[str, Kind] = dict.fromkeys(noted_constraints(output)[0], "number")
    kinds |= program.kinds
    for name in directions:
        if name not in kinds:
            guess = nearest(name, kinds, cutoff=0.7)
            hint = f"did you mean {format_name(guess)}?" if guess else "no prediction depends on it"
            raise TreegenError(f"{option('monotone')}: the model has no input {format_name(name)}; {hint}")
    if scores := queries.used_scores(program):
        raise TreegenError(
            f"{option('monotone')} is proved of a single tree, and this model uses the ensemble score "
            f"{format_name(scores[0].name)}; `treegen distill` makes a tree of it"
        )
    queries.rules(program)  # Raises for a model with a hole.
    labels = (False, True) if output.kind == "boolean" else queries.labels(program)
    if not labels and not output.is_regression:
        raise TreegenError(
            f"{option('monotone')} needs two classes or a number, and the output lists no classes"
        )
    return Monotone.of(directions, kinds, positive, labels, TreegenError)


def violations(program: Program, monotone: Monotone, source: Source, work: Work) -> Iterator[Diagnostic]:
    """Report an error for each constraint that is not proved. A row without a prediction breaks none."""
    for name, direction in monotone.directions.items():
        if name in queries.used_names(program):
            pairs = RowPairs(program, name, work)
            if found := _Proof(pairs, name, direction, monotone.positive, source).failure(work):
                yield found


class _Proof:
    """The attempt to prove one constraint."""

    def __init__(
        self, pairs: RowPairs, name: str, direction: str, positive: Value | None, source: Source
    ) -> None:
        self._pairs, self._positive, self._source = pairs, positive, source
        self._name, self._direction, self._sign = format_name(name), direction, SIGNS[direction]
        self._evaluator = Evaluator(pairs.program)
        self._measures = [self._measure(end) if isinstance(end, Leaf) else None for end in pairs.ends]

    def _measure(self, leaf: Leaf) -> tuple[float, ...]:
        """Return all that must move one way: a leaf's number, or its answer and its probability."""
        if self._positive is None:
            assert isinstance(leaf.value, float)
            return (leaf.value,)
        return float(leaf.value == self._positive), *leaf.probabilities((self._positive,))

    def _is_against(self, low: float, high: float) -> bool:
        return high < low if self._sign > 0 else high > low

    def _may_break(self, pair: RulePair) -> bool:
        low, high = self._measures[pair.low], self._measures[pair.high]
        if low and high:
            return any(map(self._is_against, low, high))
        return _predicts(self._pairs.ends[pair.low]) and _predicts(self._pairs.ends[pair.high])

    def failure(self, work: Work) -> Diagnostic | None:
        """Return the error for a constraint that is broken or undecided, or None if it is proved."""
        undecided: tuple[Span, str] | None = None
        wrong_way = self._sign if self._positive is False else -self._sign
        try:
            for pair in filter(self._may_break, self._pairs.rule_pairs()):
                finding = self._pairs.find(pair, change=wrong_way)
                if finding.is_found and (broken := self._run(self._pairs.rows(finding))):
                    return broken
                if not finding.is_empty and undecided is None:
                    undecided = (
                        self._pairs.ends[pair.high].at,
                        "the search found no two rows that break it, and no proof",
                    )
        except OutOfWorkError:
            undecided = self._pairs.program.output.at, out_of_work(work.limit)
        if undecided is None:
            return None
        message = f"could not decide whether {self._name}={self._direction} holds: {undecided[1]}"
        fix = f"if a `let` divides or multiplies by {self._name}, `require` the signs of its operands"
        return self._source.report("error", "undecided", undecided[0], message, fix)

    def _run(self, rows: list[dict[str, Value | None]]) -> Diagnostic | None:
        """Run two rows, and return the error if they do break the constraint."""
        program = self._pairs.program
        outcome = self._evaluator.run(Table.from_rows(program.inputs, rows))
        values = [value for value in outcome.values() if value is not None]
        if len(values) < 2:
            return None
        shown = list(map(format_value, values))
        if self._positive is None:
            what, measures = format_name(program.output.name), [outcome.column.data.tolist()]
        else:
            label, labels = format_value(self._positive), queries.labels(program)
            shares = [0.0, 0.0]
            if self._positive in labels:
                shares = outcome.probabilities()[:, labels.index(self._positive)].tolist()
            measures = [shares, [float(value == self._positive) for value in values]]
            what = f"the probability of {label}" if self._is_against(*shares) else f"the answer {label}"
            is_close = f"{shares[0]:.3g}" == f"{shares[1]:.3g}" and shares[0] != shares[1]
            texts = (format_number(share) if is_close else f"{share:.3g}" for share in shares)
            shown = [f"{value} with P({label}) = {text}" for value, text in zip(shown, texts, strict=True)]
        if not any(self._is_against(*measure) for measure in measures):
            return None
        runs = (
            f"{format_row(row.items())} gives {result} (rule {number})"
            for row, result, number in zip(rows, shown, outcome.rule_numbers().tolist(), strict=True)
        )
        message = f"{what} should only go {self._direction} as {self._name} rises, but {', and '.join(runs)}"
        low, high = (self._pairs.ends[index].at for index in outcome.rule.tolist())
        fix = f"correct this rule or the one on line {low.line}" if low != high else "correct this rule"
        return self._source.report("error", "not-monotone", high, message, fix)


def _predicts(end: Terminal) -> bool:
    return isinstance(end, Leaf) or (isinstance(end, ComputedLeaf) and end.expression is not None)
