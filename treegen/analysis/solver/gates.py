"""The nodes of a circuit, and the values that each can have when its operands have given ones."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, TypeAlias

from treegen.analysis.solver.formulas import Formula
from treegen.analysis.solver.texts import Texts
from treegen.rules.ast.bounds import ONLY_MISSING, Bounds, Monotone, Range, Ranges, point
from treegen.rules.ast.functions import FUNCTIONS, Function
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.evaluator import called_on_numbers
from treegen.rules.runtime.table import Floats

Domain: TypeAlias = Any
"""The values that a node can have: `Texts` for text, and a `Range` for every other type."""
_MAX_TEXTS_TRIED = 2_000
_LINKS = {
    str(name): Function([], link, lambda np, margins, link=link: np.vectorize(link)(margins), Monotone(1))
    for name, link in ensembles.MONOTONE_LINKS.items()
}


def is_empty(domain: Domain) -> bool:
    return not (domain.missing or domain.has_values)


@dataclass(frozen=True, eq=False)
class Operation:
    """A function of the table, or the link of a score, for arguments of one type."""

    name: str
    function: Function
    bounds: Bounds
    apply: Callable[..., Any]
    """The function on texts and on stored numbers."""
    takes: Kind
    gives: Kind

    @property
    def is_lenient(self) -> bool:
        return self.function.missing == "lenient"

    def enclose(self, arguments: Sequence[Domain]) -> Domain:
        """Return the values that the result can have. For single values of the arguments, it is exact."""
        if self.is_lenient:
            first, second = arguments
            return first.with_missing(False) | second if first.missing else first
        needed = arguments[: self.bounds.needed]
        if not all(argument.has_values for argument in needed):
            return Texts.of([None]) if self.gives == "text" else ONLY_MISSING
        result = self._of_texts(arguments) if self.takes == "text" else self.of_numbers(arguments)
        if not result.missing and any(argument.missing for argument in needed):
            return result.with_missing(True)
        return result

    def of_numbers(self, arguments: Ranges) -> Range:
        """Enclose the results of the arguments' numbers, leaving their missing values aside."""
        for argument in arguments:
            if argument.low != argument.high or argument.missing:
                return self.bounds.enclose(self.apply, arguments)
        return point(float(self.apply(*[argument.low for argument in arguments])))

    def of_columns(self, arguments: Sequence[Floats]) -> Floats:
        return called_on_numbers(self.function, arguments)

    def _of_texts(self, arguments: Sequence[Texts]) -> Domain:
        if not self.can_try(arguments):
            return Texts(missing=False) if self.gives == "text" else self.bounds.extent
        results = [self.apply(*texts) for texts in product(*(argument.listed for argument in arguments))]
        return Texts.of(results) if self.gives == "text" else Range(float(min(results)), float(max(results)))

    @staticmethod
    def can_try(arguments: Sequence[Texts]) -> bool:
        """Whether the texts are few enough to run the function on them all."""
        if any(argument.is_open for argument in arguments):
            return False
        return math.prod(len(argument.listed) for argument in arguments) <= _MAX_TEXTS_TRIED


@cache
def operation(name: str, takes: Kind, gives: Kind) -> Operation:
    function = FUNCTIONS.get(name) or _LINKS[name]

    def on_ordinals(*ordinals: float) -> Any:
        return function.scalar(*(datetime.date.fromordinal(int(day)).isoformat() for day in ordinals))

    apply = on_ordinals if (takes, gives) == ("date", "number") else function.scalar
    return Operation(name, function, function.bounds, apply, takes, gives)


@dataclass(frozen=True, slots=True)
class Given:
    """An input, or the number of a score that the circuit does not see into."""

    name: str
    is_score: bool = False
    operands = ()


@dataclass(frozen=True, slots=True)
class Known:
    """A constant, or the missing value."""

    kind: Kind
    value: Value | None
    operands = ()


@dataclass(frozen=True, slots=True)
class Call:
    """An operation on earlier nodes. `min`, `max` and `coalesce` have two arguments here."""

    operation: Operation
    arguments: tuple[int, ...]
    test: int | None = None
    """For `min` and `max`: the node that tells whether the first argument is at most the second."""

    @property
    def operands(self) -> tuple[int, ...]:
        return self.arguments if self.test is None else (*self.arguments, self.test)


@dataclass(frozen=True, slots=True)
class Choice:
    """The result of the first test that holds, or else the last result."""

    tests: tuple[Formula, ...]
    results: tuple[int, ...]
    tested: tuple[int, ...]

    @property
    def operands(self) -> tuple[int, ...]:
        return self.tested + self.results


@dataclass(frozen=True, slots=True)
class Sum:
    """A weighted sum of discrete nodes. It is added up in whole *units*, of which `scale` make 1."""

    operands: tuple[int, ...]
    factors: tuple[float, ...]
    """The units that each term gives, for each 1 of its value."""
    start: float
    scale: float

    def units(self, terms: Ranges) -> list[tuple[float, float]]:
        """Return the least and the most units of each term."""
        ends = (
            (term.low * factor, term.high * factor) for term, factor in zip(terms, self.factors, strict=True)
        )
        return [(float(round(min(pair))), float(round(max(pair)))) for pair in ends]

    def enclose(self, terms: Ranges) -> Range:
        if not all(term.has_values for term in terms):
            return ONLY_MISSING
        least, most = (
            (self.start + sum(units)) / self.scale for units in zip(*self.units(terms), strict=True)
        )
        return Range(least, most, any(term.missing for term in terms))


@dataclass(frozen=True, slots=True)
class Margin:
    """A total as floats add it up (`exact`), which is within `slack` of a `Sum` (`rounded`)."""

    exact: int
    rounded: int
    slack: float

    @property
    def operands(self) -> tuple[int, ...]:
        return self.exact, self.rounded


Node: TypeAlias = Given | Known | Call | Choice | Sum | Margin
