"""The rows of the page's tree: each node with its figures and its lines of the rule text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, negate, without_not
from treegen.rules.ast.nodes import Condition, Program
from treegen.rules.ast.walk import leaves_of, terminal_numbers, terminals
from treegen.rules.marks import unedited_marks
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_number, plain_value
from treegen.rules.syntax.printer import format_rule
from treegen.shaping.bands import characteristics
from treegen.shaping.places import Place
from treegen.shaping.workbench import NodeFigures, Workbench
from treegen.web.labels import condition_label, points_label, shortened
from treegen.web.measures import Json, Measure

_MOST_GROUPS = 24
"""A chain that would need more stays flat: a long list is clearer than a staircase."""
_LONGEST_TYPED = 6
"""A longer number in a counted rule is taken for a learned mean, and is shown rounded."""


class Outline:
    """A program's nodes, with a group such as "2+" wherever a chain moves on to another column."""

    def __init__(self, bench: Workbench, program: Program, text: str, measure: Measure) -> None:
        self._program, self._measure, self._lines = program, measure, text.split("\n")
        self._bench = bench
        self._ends = list(terminals(program.root))
        self._missing: dict[str, list[int]] = {}
        self._unedited = set(map(id, unedited_marks(program)))
        self._numbers = terminal_numbers(self._ends)
        self._shaped_ends = list(terminals(measure.shaped.root))
        self._nodes = {found.place.name: found for found in bench.nodes(program, with_rests=True)}
        self._branches: dict[str | None, list[Place]] = {}
        for found in self._nodes.values():
            if not found.place.is_rest:
                self._branches.setdefault(found.place.parent, []).append(found.place)

    def rows(self) -> list[Json]:
        """List the rows in file order, each with the key of the row above it."""
        parents: dict[str, str | None] = {"": None}
        labels = {"": "All rows that pass" if self._nodes[""].place.ends.start else "All rows"}
        for parent, branches in self._branches.items():
            if parent is not None:
                for name, above, label in self._regrouped(parent, branches):
                    parents[name], labels[name] = above, label
        return [
            self._row(node, parents[name], labels[name])
            for name, node in self._nodes.items()
            if name in parents
        ]

    def _regrouped(self, parent: str, branches: Sequence[Place]) -> Iterator[tuple[str, str, str]]:
        """Yield the name, the parent and the label of each branch and group of a chain."""
        columns = [_only_column(place.condition) for place in branches if place.condition]
        starts = {index for index, (before, own) in enumerate(pairwise(columns), 1) if before != own}
        if len(starts) > _MOST_GROUPS:
            starts.clear()
        run: list[Condition] = []
        for index, place in enumerate(branches):
            if index in starts:
                yield f"{place.name}+", parent, self._otherwise(run, self._nodes[f"{place.name}+"].place)
                parent, run = f"{place.name}+", []
            if place.condition is None:
                yield place.name, parent, self._otherwise(run, place)
            else:
                yield place.name, parent, place.condition_text(self._program)
                run.append(place.condition)

    def _otherwise(self, run: Sequence[Condition], place: Place) -> str:
        """Word an `else`, with the opposite of a single test before it and any missing values."""
        column = _only_column(run[0])
        if len(run) > 1 or column is None or self._program.kinds.get(column) == "boolean":
            return "else"
        test = run[0]
        # The `else` of `x > 3 or x is missing` reads best as `x <= 3`.
        if (
            isinstance(test, nodes.Or)
            and len(test.operands) == 2
            and isinstance(test.operands[1], nodes.IsMissing)
        ):
            test = test.operands[0]
        label = f"else {format_expression(without_not(negate(test)), self._program.anonymous)}"
        asks = any(isinstance(each, nodes.IsMissing) for each in atoms(test))
        gets_missing = not asks and any(self._missing_by_rule(column)[place.ends.start : place.ends.stop])
        return f"{label} or missing" if gets_missing else label

    def _missing_by_rule(self, column: str) -> list[int]:
        """Count the training rows of each terminal that lack a value in this column."""
        if column not in self._missing:
            values = self._bench.sample(self._program).table.columns.get(column)
            reached = self._bench.reached(self._program)
            lacking = reached[:0] if values is None else reached.compress(np.isnan(values.data))
            self._missing[column] = np.bincount(lacking, minlength=len(self._ends)).tolist()
        return self._missing[column]

    def _row(self, node: NodeFigures, parent: str | None, label: str) -> Json:
        place = node.place
        end = self._ends[place.ends.start]
        row = {
            "key": place.name,
            "parent": parent,
            "kind": "group" if place.is_rest else "rule" if place.is_leaf else "node",
            "name": place.name,
            "condition": condition_label(label),
            "answer": None,
            "badge": self._badge(place),
            "rules": len(place.ends),
            "number": self._numbers[place.ends.start] if place.is_leaf else 0,
            "lines": [self._first_line(place), self._ends[place.ends[-1]].at.end_line],
            "training": self._measure.of(node.training),
            "holdout": self._measure.of(node.holdout),
        }
        if isinstance(end, nodes.Hole):
            return row | ({"badge": "learn"} if place.is_leaf else {})
        return row | (self._answer(end, self._shaped_ends[place.ends.start]) if place.is_leaf else {})

    def _badge(self, place: Place) -> str | None:
        if place.growth is None:
            return None
        return "grown" if id(place.growth) in self._unedited else "grown, then edited"

    def _answer(self, rule: nodes.Rule, shaped: nodes.Terminal) -> Json:
        answer = format_rule(self._program, rule)
        if isinstance(rule, nodes.Leaf):
            answer, decimals = plain_value(rule.value), self._measure.decimals
            if decimals is not None and rule.rows is not None and len(answer) > _LONGEST_TYPED:
                answer = f"{rule.value:,.{decimals}f}"
            elif decimals is not None and answer.removeprefix("-").isdecimal():
                answer = f"{int(answer):,}"
        colour = self._measure.colour(shaped.value) if isinstance(shaped, nodes.Leaf) else None
        return {"answer": shortened(answer), "colour": colour, "reason": rule.reason}

    def _first_line(self, place: Place) -> int:
        """Return a node's first line. That of a block under an `else` is known only from the text."""
        if place.name and place.condition is None and not place.is_leaf and not place.is_rest:
            for number in range(place.line - 1, 0, -1):
                line = self._lines[number - 1].strip()
                if line.startswith("else"):
                    return number
                if line and not line.startswith(("#", "grown")):
                    break
        return place.line


def guard_rows(bench: Workbench, program: Program, measure: Measure) -> Iterator[Json]:
    """Yield a row for each `require` line, with the rows that it turns away."""
    guards = queries.split_guards(program)[0]
    if not guards:
        return
    sample, holdout = bench.sample(program), bench.holdout_sample(program)
    count = sum(1 for _ in terminals(program.root))
    tally = sample.tally(bench.reached(program), count)
    held_out = None if holdout is None else holdout.tally(terminals_reached(program, holdout.table), count)
    for number, guard in enumerate(guards):
        own = sample.figures(tally, range(number, number + 1))
        held = None
        if holdout is not None and held_out is not None:
            held = holdout.figures(held_out, range(number, number + 1), own.label)
        yield {
            "key": f"g{number}",
            "parent": None,
            "kind": "guard",
            "name": "fails",
            "condition": shortened(format_expression(guard.condition, program.anonymous)),
            "answer": None,
            "badge": "require",
            "reason": guard.reason,
            "lines": [guard.at.line, guard.at.end_line],
            "training": measure.of(own),
            "holdout": measure.of(held),
        }


def scorecard_rows(bench: Workbench, program: Program, measure: Measure) -> Iterator[Json]:
    """Yield a row for each characteristic of a scorecard, and below it one for each band."""
    trees = {tree.at.line: tree for score in program.scores for tree in score.trees}
    for found in characteristics(bench, program):
        key = f"c{found.number}"
        ends = [found.line, *(leaf.at.end_line for leaf in leaves_of(trees[found.line].root))]
        points = [band.points for band in found.bands]
        shared = {"name": "", "characteristic": found.number, "column": found.column}
        yield shared | {
            "key": key,
            "parent": None,
            "kind": "characteristic",
            "condition": shortened(found.column),
            "answer": None,
            "badge": f"{points_label(min(points))} to {points_label(max(points))}",
            "lines": [found.line, ends[-1]],
            "no_cut": found.no_cut,
            "can_fit_points": found.can_fit_points,
            "points_follow": found.points_follow,
        }
        for number, band in enumerate(found.bands):
            yield shared | {
                "key": f"{key}.{number}",
                "parent": key,
                "kind": "band",
                "band": number,
                "condition": condition_label(band.condition),
                "answer": points_label(band.points),
                "points": format_number(band.points),
                "reason": band.reason,
                "lines": [ends[number] + 1, ends[number + 1]],
                "training": measure.of(band.training),
                "holdout": measure.of(band.holdout),
            }


def _only_column(condition: Condition) -> str | None:
    names = {test.name for test in atoms(condition)}
    return names.pop() if len(names) == 1 else None
