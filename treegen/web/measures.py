"""What the page measures of some rows, and in which colours."""

import math
from typing import Any, TypeAlias

import numpy as np

from treegen.emit.colours import BLUE, GREY, action_colours, class_colours
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output, Program, Value, kind_of
from treegen.rules.syntax.literals import format_percent, plain_value
from treegen.shaping.samples import Figures
from treegen.shaping.workbench import Workbench

Json: TypeAlias = dict[str, Any]

_FULL_BARS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def finite(number: float) -> float | None:
    """Return the number, or None for one that JSON cannot hold."""
    return float(number) if math.isfinite(number) else None


class Measure:
    """The rate of one class, the share of the commonest of many, a mean, or without true values just rows."""

    def __init__(self, bench: Workbench, program: Program) -> None:
        self.shaped = queries.for_output(program, bench.output(program))
        self._sample = sample = bench.sample(program)
        self._whole = sample.figures(sample.tally(np.zeros(sample.size, np.intp), 1), range(1))
        self._range = (0.0, 1.0)
        self._classes = _colours(self._whole.counts, sample.positive)
        self.kind: str | None = None
        self.decimals: int | None = None
        """Of every mean, so that a column of them lines up. None if they are too large or small for that."""
        if sample.labels:
            self.kind = "share" if sample.positive is None else "rate"
            if self.kind == "rate":
                # A rate of a few percent would leave every bar all but empty.
                self._range = 0.0, next((full for full in _FULL_BARS if full >= 3 * self._whole.rate), 1.0)
        elif sample.truth is not None:
            self.kind = "mean"
            self._range = min(0.0, float(sample.truth.min())), max(0.0, float(sample.truth.max()))
            if 1e-4 < (size := max(-self._range[0], self._range[1])) < 1e7:
                typical = max(abs(self._whole.rate), size / 100)
                self.decimals = max(0, 3 - math.floor(math.log10(typical)))
        self._answers = self._classes
        if self.shaped.output.outcome is not None:
            self._answers = action_colours(self.shaped, self._classes.values())
        elif not sample.labels:
            self._answers = _colours(dict.fromkeys(queries.labels(self.shaped), 1.0), None)

    def colour(self, answer: Value) -> str | None:
        return self._answers.get(answer)

    def as_json(self) -> Json:
        target, positive = queries.target(self.shaped).name, self._sample.positive
        rated = "" if positive is None else plain_value(positive)
        name, legend = {
            "rate": (f"Rate of {rated}", f"Rate of {target} = {rated}"),
            "share": ("Share", f"Share of the commonest {target}"),
            "mean": ("Mean", f"Mean of {target}"),
            None: ("", "The table has no true values"),
        }[self.kind]
        return {
            "kind": self.kind,
            "name": name,
            "legend": legend,
            "colour": BLUE if positive is None else self._classes.get(positive, BLUE),
            "full_bar": format_percent(self._range[1]) if self.kind == "rate" else None,
            "decimals": self.decimals,
        }

    def of(self, figures: Figures | None) -> Json | None:
        """Give some rows' number, their level, the class that it is of, and the parts of their bar."""
        if figures is None:
            return None
        return {
            "rows": figures.rows,
            "level": finite(figures.rate),
            "label": plain_value(figures.label) if figures.label is not None and figures.rows else None,
            "commonest": self._commonest(figures),
            "bar": [[colour, round(share, 4)] for colour, share in self._bar(figures) if share > 0],
        }

    def _commonest(self, figures: Figures) -> str | None:
        """Word the commonest of many classes, which need not be the one that the level is of."""
        if self.kind != "share" or not figures.rows or not figures.counts:
            return None
        label = max(figures.counts, key=figures.counts.__getitem__)
        return f"{format_percent(figures.counts[label] / figures.weight)} {plain_value(label)}"

    def _bar(self, figures: Figures) -> list[tuple[str, float]]:
        if not figures.rows:
            return []
        if self.kind is None:
            return [(GREY, figures.rows / self._whole.rows)]
        if self.kind == "mean":
            low, high = self._range
            zero, mean = ((value - low) / (high - low or 1) for value in (0.0, figures.rate))
            return [("transparent", min(zero, mean)), (BLUE, abs(mean - zero))]
        if self._sample.positive is not None:
            return [(self._classes.get(self._sample.positive, BLUE), min(1.0, figures.rate / self._range[1]))]
        shares = [
            (colour, figures.counts.get(label, 0) / figures.weight) for label, colour in self._classes.items()
        ]
        return [*shares, (GREY, 1 - sum(share for _, share in shares))]


def _colours(counts: dict[Value, float], positive: Value | None) -> dict[Value, str]:
    """Colour some classes as the picture would. A model of one rule stands in for one that may have holes."""
    if not counts:
        return {}
    labels = tuple(counts)
    output = Output("", kind_of(labels[0]), labels)
    return class_colours(Program((), (output,), Leaf(labels[0], tuple(counts.items()))), positive)
