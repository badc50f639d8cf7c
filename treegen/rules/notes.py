"""How a model was fitted, as its comments record it: the method, constraints, orders and weights."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from treegen.errors import TreegenError, option
from treegen.rules.ast.nodes import Input, Kind, Leaf, Output, Program, Value
from treegen.rules.options import Pairs, find_label, read_pairs
from treegen.rules.syntax.literals import format_name, format_value, plain_value, printable

FITTED_NOTE = "# Fitted: "
IMPORTED_NOTE = "# Imported from: "

SIGNS = {"up": 1, "down": -1}
_MONOTONE_NOTE = "# Monotone: {"
"""How the note starts. The brace opens a JSON object of the directions."""
_FOR = " for "

_ORDER_NOTE = "# Ordered: the values are listed from lowest to highest."

_BY_ROW_NOTE = "# Weighted: counts and rows are sums of weights, and not numbers of rows."
_BY_PROBABILITY_NOTE = "# Weighted by probability: each row is shared among the classes as another model did."
_BY_CLASS_NOTE = "# Weighted by class: in the counts, a row weighs "
_DIGITS = 6


def provenance(program: Program) -> list[str]:
    """Return the sentences at the head of the file that say how it was fitted or imported."""
    sentences = []
    for line in program.heading.above:
        if line.startswith(FITTED_NOTE):
            sentences.append(line.removeprefix(FITTED_NOTE))
        elif line.startswith(IMPORTED_NOTE):
            sentences.append(f"Imported from {line.removeprefix(IMPORTED_NOTE)}.")
    return sentences


class Monotone(NamedTuple):
    """Monotone constraints: as each name rises, the prediction may only go `up`, or only `down`.

    Of two classes, that is the probability of `positive`, and whether it is the answer.
    """

    directions: Mapping[str, str]
    positive: Value | None

    @classmethod
    def of(
        cls,
        directions: Mapping[str, str],
        kinds: Mapping[str, Kind],
        positive: object,
        labels: Sequence[Value],
        error: type[TreegenError],
    ) -> "Monotone":
        """Check constraints against a model, and refuse what has no order. Regression has no `labels`."""
        for name in directions:
            if kinds[name] == "text":
                raise error(
                    f"{option('monotone')} needs numbers, dates or booleans, "
                    f"and {format_name(name)} holds categories, which have no order; "
                    f"learning with {option('ordered', placeholder='COL=A,B,C')} gives them one"
                )
        if not labels:
            if positive is not None:
                raise error(f"{option('positive')} names a class, and this is regression; leave it out")
            return cls(directions, None)
        if len(labels) > 2:
            raise error(
                f"{option('monotone')} needs two classes or a number, and there are {len(labels)} classes"
            )
        if positive is None:
            raise error(
                f"{option('monotone')} needs {option('positive', placeholder='LABEL')}, to say whose "
                f"probability goes up or down: {' or '.join(map(format_value, labels))}"
            )
        return cls(directions, find_label("positive", positive, labels, error))

    @property
    def note(self) -> str:
        """The comment for the line above the output."""
        positive = "" if self.positive is None else _FOR + format_value(self.positive)
        return _MONOTONE_NOTE + printable(json.dumps(self.directions, ensure_ascii=False))[1:] + positive

    def __str__(self) -> str:
        return ", ".join(f"{format_name(name)}={direction}" for name, direction in self.directions.items())


def read_directions(given: Pairs, error: type[TreegenError]) -> dict[str, str]:
    directions = read_pairs("monotone", given, "COL=up or COL=down", error)
    for name, direction in directions.items():
        if not (isinstance(name, str) and isinstance(direction, str) and direction in SIGNS):
            raise error(f"{option('monotone')} takes a column's name with up or down, not {name}={direction}")
    return directions


def is_monotone_note(line: str) -> bool:
    return line.startswith(_MONOTONE_NOTE)


def noted_constraints(output: Output) -> tuple[dict[str, str], Any]:
    """Read the directions and the positive class that the output was last fitted with."""
    for line in output.comments.above:
        if is_monotone_note(line):
            with suppress(ValueError):
                directions, end = json.JSONDecoder().raw_decode(line, len(_MONOTONE_NOTE) - 1)
                positive = json.loads(line[end:].removeprefix(_FOR) or "null")
                return read_directions(directions, TreegenError), positive
            example = Monotone({"income": "down"}, "bad").note
            raise TreegenError(
                f"cannot read the comment `{printable(line)}`; remove it, or write it like `{example}`"
            )
    return {}, None


def noted_order(declared: Input) -> tuple[Value, ...] | None:
    """Return an input's values from lowest to highest, if it is noted that they have an order."""
    return declared.values if _ORDER_NOTE in declared.comments.above else None


def with_order(declared: Input, order: tuple[Value, ...]) -> Input:
    """List an input's values in this order, and note that. Any others that it lists stay, at the end."""
    above = tuple(dict.fromkeys((*declared.comments.above, _ORDER_NOTE)))
    values = tuple(dict.fromkeys((*order, *(declared.values or ()))))
    return replace(declared, values=values, comments=declared.comments._replace(above=above))


@dataclass(frozen=True)
class Weighting:
    """The weights behind a model's counts. The default is none."""

    by_row: bool = False
    """Whether each row had a weight of its own."""
    by_class: Mapping[Value, float] = field(default_factory=dict)
    """What the weight of a row was multiplied by, for each class."""
    by_probability: bool = False
    """Whether each row was shared among the classes, as in distilling."""

    def notes(self) -> list[str]:
        """Write the comments that record it."""
        lines = []
        if self.by_row:
            lines.append(_BY_ROW_NOTE)
        weights = {plain_value(label): float(f"{size:.{_DIGITS}g}") for label, size in self.by_class.items()}
        if any(weight != 1 for weight in weights.values()):
            lines.append(_BY_CLASS_NOTE + printable(json.dumps(weights, ensure_ascii=False)))
        if self.by_probability:
            lines.append(_BY_PROBABILITY_NOTE)
        return lines

    def without_class_weights(self, leaf: Leaf) -> Leaf:
        """Return the leaf with the counts that it would have if no class weighed more than another."""
        if not self.by_class or not leaf.counts:
            return leaf
        counts = [(label, count / self.by_class.get(label, 1.0)) for label, count in leaf.counts]
        if not self.by_row:
            counts = [(label, float(round(count))) for label, count in counts]
        return Leaf(leaf.value, tuple(counts))


def is_weighting_note(line: str) -> bool:
    return line in (_BY_ROW_NOTE, _BY_PROBABILITY_NOTE) or line.startswith(_BY_CLASS_NOTE)


def noted_weighting(output: Output, labels: Sequence[Value]) -> Weighting:
    """Read the weighting from the comments. Class weights that cannot be read are unknown weights."""
    lines = output.comments.above
    by_row, by_class = _BY_ROW_NOTE in lines, {}
    for line in lines:
        if line.startswith(_BY_CLASS_NOTE):
            by_class = _class_weights(line.removeprefix(_BY_CLASS_NOTE), labels)
            by_row = by_row or not by_class
    return Weighting(by_row, by_class, _BY_PROBABILITY_NOTE in lines)


def _class_weights(text: str, labels: Sequence[Value]) -> dict[Value, float]:
    known = {plain_value(label): label for label in labels}
    try:
        weights = {known[name]: float(weight) for name, weight in json.loads(text).items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        return {}
    return weights if all(0 < weight < math.inf for weight in weights.values()) else {}
