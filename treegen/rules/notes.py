"""How a model was fitted, as its comments record it: the method, and the weights behind its counts."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from treegen.rules.ast.nodes import Leaf, Output, Program, Value
from treegen.rules.syntax.literals import plain_value, printable

FITTED_NOTE = "# Fitted: "
IMPORTED_NOTE = "# Imported from: "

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
