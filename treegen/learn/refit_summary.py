"""What `refit` tells of its work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treegen.errors import first_few, plural
from treegen.learn.actions import Policy
from treegen.learn.cutoffs import MovedThreshold
from treegen.learn.rare_classes import ChosenCosts
from treegen.learn.scorecard.refit import MovedPoints
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.constraints import Monotone
from treegen.rules.syntax.literals import format_name, format_value

MAX_LINES_NAMED = 10
_MAX_VALUES_NAMED = 5


class MovedAnswer(NamedTuple):
    """A rule whose prediction `refit` changed.

    Attributes:
        rule: Its number in the rules that were refitted.
        line: Its line there, or 0 if they came from no file.
        old: The former prediction.
        new: The prediction now.
    """

    rule: int
    line: int
    old: Value
    new: Value

    def __str__(self) -> str:
        place = f"rule {self.rule}, line {self.line}" if self.line else f"rule {self.rule}"
        return f"{place}: {format_value(self.old)} -> {format_value(self.new)}"


@dataclass(frozen=True)
class RefitSummary:
    """What `refit` did. Print it for the command's report.

    Attributes:
        rows: The training rows.
        recounted: The number of written rules that were counted again.
        grown: The number of rules that were learned.
        holes: The number of `learn` holes that they fill.
        answers: Each changed prediction, with its `rule`, `line`, `old` and `new`.
        thresholds: Each test of a score that a cut-off wrote or moved, with its `line`, `old` and `new`.
        added_values: By input or output, the values that joined its list.
        unlisted: The text inputs that got no list, because their values rarely repeat.
        points: Each band of a scorecard whose points changed, with its `name`, `line`, `old` and `new`.
    """

    rows: int
    recounted: int
    grown: int
    holes: int
    answers: tuple[MovedAnswer, ...]
    thresholds: tuple[MovedThreshold, ...]
    added_values: dict[str, tuple[Value, ...]]
    unlisted: tuple[str, ...]
    _could_move: bool
    _chosen_costs: ChosenCosts | None
    _monotone: Monotone | None
    points: tuple[MovedPoints, ...] = ()
    _policy: Policy | None = None

    def __str__(self) -> str:
        done = [f"recounted {plural(self.recounted, 'rule')}"]
        if self._could_move:
            done.append(f"changed {plural(len(self.answers), 'prediction')}")
        if self.points:
            done.append(f"changed {plural(len(self.points), 'number')} of the scorecard")
        if self.holes:
            done.append(f"grew {plural(self.grown, 'rule')} in {plural(self.holes, 'hole')}")
        if self._monotone:
            done.append(f"kept {self._monotone}")
        lines = [f"From {plural(self.rows, 'row')}: {', '.join(done)}."]
        lines += [f"  {moved}" for moved in (*self.points, *self.answers, *self.thresholds)]
        if self._policy:
            lines.append(str(self._policy))
        if self._chosen_costs:
            lines.append(str(self._chosen_costs))
        for name, values in self.added_values.items():
            lines.append(f"The list of {format_name(name)} gains {_first_few_values(values)}.")
        for name in self.unlisted:
            lines.append(f"{format_name(name)} has too many values to list, so a new one will go unnoticed.")
        return "\n".join(lines)


def lines_of(statements: Sequence[nodes.Statement]) -> str:
    """Write where these stand, as in " (lines 3, 7)". That is empty if one of them comes from no file."""
    lines = sorted(statement.at.line for statement in statements)
    named = first_few(list(map(str, lines)), MAX_LINES_NAMED)
    return f" ({'lines' if len(lines) > 1 else 'line'} {named})" if all(lines) else ""


def added_values(old: Program, new: Program) -> dict[str, tuple[Value, ...]]:
    """Return, by input or output, the values that its list has gained."""
    before: list[nodes.Input | nodes.Output] = [*old.inputs, *map(_listing, old.outputs)]
    after: list[nodes.Input | nodes.Output] = [*new.inputs, *map(_listing, new.outputs)]
    listed = {declared.name: set(declared.values or ()) for declared in before}
    added = {
        declared.name: tuple(value for value in declared.values or () if value not in listed[declared.name])
        for declared in after
        if declared.name in listed
    }
    return {name: values for name, values in added.items() if values}


def _listing(output: nodes.Output) -> nodes.Output:
    """Return the declaration that a table's true values are listed in."""
    return output.outcome or output


def _first_few_values(values: Sequence[Value]) -> str:
    return first_few([format_value(value) for value in values], _MAX_VALUES_NAMED)
