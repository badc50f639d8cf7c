"""Whether each rule or band held up, by the tests of `error_drift`, and which rules are the riskiest."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from treegen.errors import first_few, plural
from treegen.scoring.error_drift import Comparison, Measured, Sample, compare_samples
from treegen.scoring.report.words import Point
from treegen.scoring.stability import LEVEL

FAILED, DOUBTFUL, BETTER, HELD, UNTESTED = (
    "Did not hold up",
    "In doubt",
    "Did better",
    "Held up",
    "Too few rows",
)
_ORDER = (FAILED, DOUBTFUL, BETTER, HELD, UNTESTED)
_FEWEST_ROWS = 10
"""With fewer rows on either side a test can hardly fail, so passing it says nothing."""
_MAX_RISKIEST = 3
_MAX_NAMED = 8


class Verdict(NamedTuple):
    kind: str
    cause: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause}" if self.cause else self.kind


class Verdicts:
    """The verdict on each rule or band that has an earlier figure, by its index."""

    def __init__(
        self, measures: Sequence[Measured], are_means: bool, is_welcome: Callable[[Comparison], bool]
    ) -> None:
        """`is_welcome` tells whether a change is for the better."""
        has_rows = any(measured.now for measured in measures)
        self.by_index = {index: Verdict(UNTESTED) for each in measures for index in each.before if has_rows}
        for test in compare_samples(measures, are_means):
            both = self.by_index[test.place], _verdict(test, is_welcome(test))
            self.by_index[test.place] = min(both, key=lambda verdict: _ORDER.index(verdict.kind))

    def those(self, kind: str) -> list[int]:
        return sorted(index for index, verdict in self.by_index.items() if verdict.kind == kind)

    def summary(self, noun: str, names: Sequence[object]) -> Iterator[Point]:
        """Sum up the verdicts. `names` has what to call each rule or band."""
        if not self.by_index:
            return
        counts = Counter(verdict.kind for verdict in self.by_index.values())

        def listed(kind: str) -> str:
            named = first_few([str(names[index]) for index in self.those(kind)], _MAX_NAMED)
            return f" ({noun}{'s' * (counts[kind] > 1)} {named})" if noun == "rule" else f" ({named})"

        parts = [
            (counts[FAILED], f"did not hold up{listed(FAILED)}"),
            (counts[DOUBTFUL], f"{'is' if counts[DOUBTFUL] == 1 else 'are'} in doubt{listed(DOUBTFUL)}"),
            (counts[HELD] + counts[BETTER], "held up"),
            (counts[UNTESTED], "had too few rows to tell"),
        ]
        found = ", ".join(f"{count:,} {text}" for count, text in parts if count)
        is_unproven = counts[UNTESTED] > len(self.by_index) / 2
        yield Point(f"Of {plural(len(self.by_index), noun)}, {found}.", bool(counts[FAILED]) or is_unproven)

    def key(self, noun: str) -> list[str]:
        """Explain the verdicts, if there are any."""
        if not self.by_index:
            return []
        return [
            f"“{FAILED}” means a change beyond chance, at the 5% level over all the {noun}s together. "
            f"“{DOUBTFUL}” would be one if that {noun} were tested alone. “{HELD}” means that no such change "
            "shows; a wide interval leaves room for one."
        ]


def _verdict(test: Comparison, is_welcome: bool) -> Verdict:
    cause = f"{'higher' if test.now.mean > test.before.mean else 'lower'} {test.measure}"
    if test.is_changed:
        return Verdict(BETTER if is_welcome else FAILED, cause)
    if test.p_value <= LEVEL and not is_welcome:
        return Verdict(DOUBTFUL, cause)
    return Verdict(HELD if min(test.before.rows, test.now.rows) >= _FEWEST_ROWS else UNTESTED)


def riskiest(risks: Mapping[int, Sample]) -> list[int]:
    """Pick the few rules with the highest risk, among those with rows enough and more than the average."""
    rows = sum(sample.rows for sample in risks.values())
    average = sum(sample.rows / rows * sample.mean for sample in risks.values())
    above = [
        index
        for index, sample in risks.items()
        if sample.rows >= _FEWEST_ROWS and sample.mean > average * (1 + 1e-9)
    ]
    return sorted(above, key=lambda index: -risks[index].mean)[:_MAX_RISKIEST]
