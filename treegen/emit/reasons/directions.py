"""Which way a score is adverse, from its labels or from what the rules do with it.

A name's *slopes* are the ways in which it can move as the score rises: 1 for up and -1 for down. It has
none if it does not depend on the score, and both if that is all that can be said.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from treegen.analysis.solver.formulas import Within
from treegen.emit.reasons.adverse import Adverse, has_end
from treegen.errors import TreegenError, option
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, without_not
from treegen.rules.ast.expressions import computed, fold_expression, names_read
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name

Slopes: TypeAlias = frozenset[int]

_FLAT, _UP, _EITHER = Slopes(), Slopes({1}), Slopes({1, -1})
_RISING = {"+", "round", "floor", "ceil", "sqrt", "min", "max", "coalesce"}
"""The functions that never fall as an argument rises."""
_SIGNS = {"negate": [-1], "-": [1, -1], ">": [1, -1], ">=": [1, -1], "<": [-1, 1], "<=": [-1, 1]}


class Direction:
    """How a score with trees bears on a row."""

    def __init__(self, adverse: Adverse, score: nodes.Score, adverse_tests: Sequence[Within]) -> None:
        """`adverse_tests` are those of the main decision that lead to a worse answer."""
        self._adverse, self.score = adverse, score
        self._slopes = _slopes(adverse.program, score)
        self.weights = [int(label in adverse.classes) for label in score.labels]
        """For each of the score's numbers, 1 if its rise is adverse, -1 if its fall is, or else 0."""
        if len(score.labels) <= 2:
            self.weights = [*[0] * len(score.labels[1:]), self._sign(adverse_tests)]
        elif not any(self.weights):
            raise TreegenError(
                f"the score {format_name(score.name)} has several classes and none is the adverse one, "
                "so it gives no reasons"
            )

    def is_failed(self, test: Within) -> bool:
        """Whether this is a test of the score that the best score would not pass."""
        ends = _times(self._slopes.get(test.axis.name, _FLAT), -self.weights[-1] or 1)
        return any(not has_end(test, end) for end in ends)

    def _sign(self, adverse_tests: Sequence[Within]) -> int:
        adverse, name = self._adverse, format_name(self.score.name)
        is_regression = adverse.program.output.is_regression
        if adverse.end and not is_regression:
            return adverse.end
        signs = set(self._signs_by_labels())
        if len(signs) != 1:
            signs = {*self._signs_by_results(), *self._signs_by_tests(adverse_tests)}
        if len(signs) == 1:
            return signs.pop()
        doubt = f"the rules do not show whether a high or a low {name} is adverse"
        if is_regression:
            raise TreegenError(f"{doubt}, so it gives no reasons")
        raise TreegenError(f"{doubt}; pass {option('positive', 'high')} or {option('positive', 'low')}")

    def _signs_by_labels(self) -> Iterator[int]:
        """Yield the slopes of each adverse class's probability, in this score or in one computed from it."""
        for score in queries.used_scores(self._adverse.program):
            for label, name in zip(score.labels, number_names(score), strict=False):
                if label in self._adverse.classes:
                    yield from self._slopes.get(name, _FLAT)

    def _signs_by_results(self) -> Iterator[int]:
        adverse, program = self._adverse, self._adverse.program
        if program.output.kind == "boolean":
            end = 1 if True in adverse.grades else -1
        elif program.output.is_regression:
            end = adverse.end
        else:
            return
        returned = [
            nodes.Reference(rule.name) for rule in queries.rules(program) if isinstance(rule, nodes.ScoreLeaf)
        ]
        for result in [*returned, *computed(program.root)]:
            yield from _times(_of_expression(result, self._slopes), end)

    def _signs_by_tests(self, adverse_tests: Sequence[Within]) -> Iterator[int]:
        for test in adverse_tests:
            if (slopes := self._slopes.get(test.axis.name)) and (end := has_end(test, 1) - has_end(test, -1)):
                yield from _times(slopes, end)


def _slopes(program: nodes.Program, score: nodes.Score) -> dict[str, Slopes]:
    """Follow the score's last number through the `let`s and formulas."""
    names = number_names(score)
    slopes = _of_numbers(names, [_UP] if len(names) <= 2 else [_EITHER] * len(names))
    for step in queries.in_computing_order(program):
        if isinstance(step, nodes.Let):
            slopes[step.name] = _of_expression(step.expression, slopes)
        elif step.formulas:
            slopes |= _of_numbers(
                number_names(step), [_of_expression(each, slopes) for each in step.formulas]
            )
    return slopes


def _of_numbers(names: Sequence[str], margins: list[Slopes]) -> dict[str, Slopes]:
    if len(margins) < len(names):
        margins = [_times(margins[0], -1), margins[0]]
    return dict(zip(names, margins, strict=True))


def _of_expression(expression: nodes.Expression, known: Mapping[str, Slopes]) -> Slopes:
    def of_part(part: nodes.Expression, inner: list[Slopes]) -> Slopes:
        if isinstance(part, nodes.Reference):
            return known.get(part.name, _FLAT)
        if isinstance(part, nodes.Call):
            return _joined(map(_times, inner, _argument_signs(part)))
        if isinstance(part, nodes.Condition):
            tests = atoms(without_not(part))
            return _joined(_times(known.get(test.name, _FLAT), _test_sign(test)) for test in tests)
        return _EITHER if any(map(known.get, names_read(part))) else _FLAT

    return fold_expression(expression, of_part)


def _argument_signs(call: nodes.Call) -> list[int]:
    """Return how the result moves with each argument: 1, -1, or 0 for either way."""
    if call.function in _RISING:
        return [1] * len(call.arguments)
    if call.function in ("*", "/"):
        left, right = map(_constant_sign, call.arguments)
        return [right, left if call.function == "*" else 0]
    return _SIGNS.get(call.function, [0] * len(call.arguments))


def _constant_sign(expression: nodes.Expression) -> int:
    if isinstance(expression, nodes.Constant) and isinstance(expression.value, float):
        return -1 if expression.value < 0 else 1
    return 0


def _test_sign(test: nodes.Atom) -> int:
    if not isinstance(test, nodes.Compare):
        return 0
    if isinstance(test.value, bool):
        return 1 if test.value == (test.op == "==") else -1
    return _SIGNS.get(test.op, [0])[0]


def _times(slopes: Slopes, sign: int) -> Slopes:
    return _EITHER if slopes and not sign else Slopes(slope * sign for slope in slopes)


def _joined(slopes: Iterable[Slopes]) -> Slopes:
    return _FLAT.union(*slopes)
