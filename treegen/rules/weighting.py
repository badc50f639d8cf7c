"""How the rows behind a model's counts were weighted, and the comments above the output that record it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from treegen.rules.ast.nodes import Leaf, Output, Value
from treegen.rules.syntax.literals import plain_value, printable

_BY_ROW = "# Weighted: counts and rows are sums of weights, and not numbers of rows."
_BY_PROBABILITY = "# Weighted by probability: each row is shared among the classes as another model did."
_BY_CLASS = "# Weighted by class: in the counts, a row weighs "
_DIGITS = 6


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
            lines.append(_BY_ROW)
        weights = {plain_value(label): float(f"{size:.{_DIGITS}g}") for label, size in self.by_class.items()}
        if any(weight != 1 for weight in weights.values()):
            lines.append(_BY_CLASS + printable(json.dumps(weights, ensure_ascii=False)))
        if self.by_probability:
            lines.append(_BY_PROBABILITY)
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
    return line in (_BY_ROW, _BY_PROBABILITY) or line.startswith(_BY_CLASS)


def noted_weighting(output: Output, labels: Sequence[Value]) -> Weighting:
    """Read the weighting from the comments. Class weights that cannot be read are unknown weights."""
    lines = output.comments.above
    by_row, by_class = _BY_ROW in lines, {}
    for line in lines:
        if line.startswith(_BY_CLASS):
            by_class = _class_weights(line.removeprefix(_BY_CLASS), labels)
            by_row = by_row or not by_class
    return Weighting(by_row, by_class, _BY_PROBABILITY in lines)


def _class_weights(text: str, labels: Sequence[Value]) -> dict[Value, float]:
    known = {plain_value(label): label for label in labels}
    try:
        weights = {known[name]: float(weight) for name, weight in json.loads(text).items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        return {}
    return weights if all(0 < weight < math.inf for weight in weights.values()) else {}
