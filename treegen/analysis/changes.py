"""The result of `diff`, and its report in words and in JSON."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treegen.analysis.edits import ARROW, Edit, indented
from treegen.analysis.solver.describe import EVERYWHERE
from treegen.display import Block, Displayed, as_json, json_text
from treegen.errors import plural
from treegen.rules.ast.nodes import Condition, Prediction, Program
from treegen.rules.runtime.table import Indices, Row
from treegen.rules.syntax.literals import format_name, format_prediction, format_row, format_value

_MAX_LISTED = 5
_LONGEST_CONDITION = 2_000
FIGURES = {
    "accuracy": ("Accuracy", ".2%"),
    "expected_cost": ("Expected cost", ".4g"),
    "auc": ("AUC", ".4f"),
    "rmse": ("RMSE", ".6g"),
    "mae": ("MAE", ".6g"),
    "r2": ("R²", ".4f"),
}


@dataclass(frozen=True)
class Change:
    """A region of the inputs in which two models predict differently.

    `when` is its condition, and `old` and `new` are the predictions for the `example`.
    `exact` may be false if a formula or an ensemble predicts there. `when` then covers all the rows that
    differ, but also some that do not.
    """

    when: str
    old: Prediction
    new: Prediction
    example: Row
    """A value for every input of either model, None for missing. Both models were run on it."""
    rows: int | None
    """How many rows of the data flip here; None without data."""
    old_rules: tuple[int, ...]
    new_rules: tuple[int, ...]
    exact: bool = True
    example_row: int | None = None
    """The example's number in the data, from 1, if it is a real row."""
    deciding: tuple[str, ...] = ()
    """The inputs of the example that matter."""
    when_known: str | None = None
    """`when` for rows with no missing value, without the conditions in `Difference.shared`."""
    also_missing: tuple[str, ...] = ()
    """Inputs that may be missing in the region's other rows."""
    only_missing: bool = False
    """Whether every row in the region has a missing value."""
    formulas: tuple[str | None, str | None] = (None, None)
    """The formulas of the old and the new rule, or None for a rule that has none."""
    condition: Condition | None = field(default=None, compare=False, repr=False)
    """The condition that the change's complete `rows` meet. `Difference.names` declares its names."""


class ReasonChange(NamedTuple):
    """A change of reason, on rows that keep their prediction."""

    old: str | None
    new: str | None
    old_rules: tuple[int, ...]
    new_rules: tuple[int, ...]


class Undecided(NamedTuple):
    """A region in which the models may or may not differ."""

    when: str
    reason: str


class Figure(NamedTuple):
    """One measure of quality on the data, before and after. Of several outputs, its name is `OUTPUT.NAME`."""

    name: str
    old: float
    new: float


class Flips(NamedTuple):
    """The positions of the rows, out of `total`, whose prediction changes, and their two predictions."""

    total: int
    rows: Indices
    old: list[Prediction]
    new: list[Prediction]
    sizes: Indices | None = None
    """If a database did the counting, each of the `rows` is an example that stands for this many."""

    @property
    def flipped(self) -> int:
        return len(self.rows) if self.sizes is None else int(self.sizes.sum())


@dataclass(frozen=True, eq=False)
class Difference(Displayed):
    """Where two models differ. Print it for the report of `treegen diff`."""

    changes: list[Change]
    undecided: list[Undecided]
    flips: Flips | None = None
    figures: tuple[Figure, ...] = ()
    within: str | None = None
    """A short condition that holds in every change, on the names whose tests were edited."""
    shared: str | None = None
    """Further conditions that all changes share, for rows with no missing value."""
    reasons: tuple[ReasonChange, ...] = ()
    """Changes that affect only a reason. They do not affect `equal`."""
    edits: tuple[Edit, ...] = ()
    """What was edited in the text of the rules, in file order, whether or not a prediction changes."""
    names: Program | None = field(default=None, repr=False)
    """With a table, a program that declares the names in each change's `condition`."""

    @property
    def equal(self) -> bool | None:
        """True if the models are proved equivalent, False if they differ, and None if undecided."""
        if self.changes:
            return False
        return None if self.undecided else True

    def to_json(self) -> str:
        return json_text(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            "equal": self.equal,
            "edits": [edit._asdict() for edit in self.edits],
            "changes": list(map(_change_as_json, self.changes)),
            "undecided": [region._asdict() for region in self.undecided],
        }
        if self.within is not None:
            document["within"] = self.within
        if self.reasons:
            document["reasons"] = [change._asdict() for change in self.reasons]
        if self.flips is not None:
            document |= {"rows": self.flips.total, "flipped": self.flips.flipped}
        if self.figures:
            document["scores"] = {
                name: {"old": as_json(old), "new": as_json(new)} for name, old, new in self.figures
            }
        return document

    def describe(self, arrow: str = ARROW) -> str:
        """Return the report, with this arrow between the two texts of an edit."""
        return "\n\n".join(map(str, self.blocks(arrow)))

    def blocks(self, arrow: str = ARROW) -> list[Block]:
        known = [change for change in self.changes if not change.only_missing]
        only_missing = [change for change in self.changes if change.only_missing]
        blocks: list[Block] = []
        if self.edits:
            blocks.append("\n".join(["Edited:", *indented([edit.describe(arrow) for edit in self.edits])]))
        if self.within and len(self.changes) > 1:
            blocks.append(f"Every change is where {self.within}.")
        if self.shared:
            blocks.append(f"These regions also have in common:\n    {self.shared}")
        blocks += map(_change_in_words, known)
        if known and only_missing:
            blocks.append("Only in rows with missing values:")
        blocks += map(_change_in_words, only_missing)
        blocks += map(_reason_in_words, self.reasons)
        blocks += self._undecided_in_words()
        blocks.append("\n".join(self.summary()))
        return blocks

    def _undecided_in_words(self) -> Iterator[str]:
        places: dict[str, list[str]] = defaultdict(list)
        for when, reason in self.undecided:
            places[reason].append(when)
        for reason, whens in places.items():
            lines = [f"could not decide: {reason}"]
            lines += [f"    {_when(when)}" for when in whens[:_MAX_LISTED] if when != EVERYWHERE]
            if len(whens) > _MAX_LISTED:
                lines.append(f"    and in {plural(len(whens) - _MAX_LISTED, 'more region')}")
            yield "\n".join(lines)

    def summary(self) -> Iterator[str]:
        """Yield the closing lines of the report."""
        if self.changes:
            more = ", and may differ in more" if self.undecided else ""
            yield f"The models differ in {plural(len(self.changes), 'region')}{more}."
        elif self.undecided:
            yield "Could not decide whether the models differ."
        else:
            yield "The models are equivalent: they give the same prediction for every possible input."
            if self.reasons:
                yield "Only reasons changed."
        if self.flips is not None:
            flipped, total = self.flips.flipped, self.flips.total
            share = f" ({flipped / total:.1%})" if flipped else ""
            yield f"{flipped:,} of {plural(total, 'row')} {'flips' if flipped == 1 else 'flip'}{share}."
        for name, old, new in self.figures:
            output, _, measure = name.rpartition(".")
            title, style = FIGURES[measure]
            title += f" of {format_name(output)}" if output else ""
            yield f"{title}: {old:{style}} before, {new:{style}} after."


def _when(condition: str) -> str:
    if len(condition) > _LONGEST_CONDITION:
        return f"when {condition[:_LONGEST_CONDITION]} ... (--json has all of it)"
    return "for any input" if condition == EVERYWHERE else f"when {condition}"


def _on_some_rows(condition: str) -> str:
    return "on some rows" if condition == EVERYWHERE else f"on some rows, {_when(condition)}"


def _change_in_words(change: Change) -> str:
    example = format_row((name, change.example[name]) for name in change.deciding)
    source = "example" if change.example_row is None else f"example (row {change.example_row})"
    when = change.when_known or change.when
    lines = [_when(when) if change.exact else _on_some_rows(when)]
    if change.also_missing:
        lines.append(f"    also with a missing {' or '.join(map(format_name, change.also_missing))}")
    sides = zip(
        ("old", "new"),
        (change.old, change.new),
        change.formulas,
        (change.old_rules, change.new_rules),
        strict=True,
    )
    lines += [
        f"    {side}: {formula or format_prediction(value)} ({_rules(rules)})"
        for side, value, formula, rules in sides
    ]
    lines.append(f"    {source}: {example or 'any row'}")
    if any(change.formulas):
        lines.append(f"    there: {format_prediction(change.old)} becomes {format_prediction(change.new)}")
    if change.rows is not None:
        lines.append(f"    rows that flip: {change.rows:,}")
    return "\n".join(lines)


def _reason_in_words(change: ReasonChange) -> str:
    old, new = ("no reason" if text is None else format_value(text) for text in (change.old, change.new))
    return (
        f"only the reason changes\n    old: {old} ({_rules(change.old_rules)})\n"
        f"    new: {new} ({_rules(change.new_rules)})"
    )


def _rules(numbers: tuple[int, ...]) -> str:
    if numbers == (0,):
        return "a `require`"
    listed = ", ".join(map(str, numbers[:_MAX_LISTED]))
    if len(numbers) > _MAX_LISTED:
        listed += ", ..."
    return f"rules {listed}" if len(numbers) > 1 else f"rule {listed}"


def _change_as_json(change: Change) -> dict[str, Any]:
    return {
        "when": change.when,
        "old": as_json(change.old),
        "new": as_json(change.new),
        "example": as_json(change.example),
        "rows": change.rows,
        "old_rules": change.old_rules,
        "new_rules": change.new_rules,
        "exact": change.exact,
    }
