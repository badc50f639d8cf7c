"""Changing how a node divides its rows: read its `Cut`, edit that, preview the figures, and apply it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treegen.errors import TreegenError
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.segments import Array
from treegen.learn.splitters.criteria import x_log_x
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Condition, Program
from treegen.rules.ast.walk import decision, terminals, written_branches
from treegen.rules.syntax.expression_printer import format_expression
from treegen.shaping import merging
from treegen.shaping.chains import Chain, written
from treegen.shaping.columns import ColumnRows, declaring, rows_along
from treegen.shaping.cut_conditions import NoCutError, read_cut
from treegen.shaping.following import following_rules, recounted
from treegen.shaping.places import Place, children_of, find_place, with_subtree
from treegen.shaping.samples import Figures, Tally
from treegen.shaping.sides import Cut
from treegen.shaping.workbench import Workbench


@dataclass(frozen=True)
class SideFigures:
    """What one side of a cut would get."""

    condition: str
    """As the file would have it, or "else"."""
    node: str | None
    """The node whose rules it keeps, by its present name. None for a new side."""
    training: Figures
    holdout: Figures | None


@dataclass(frozen=True)
class Preview:
    """The figures of a cut that is not applied yet. The rates are all of one class."""

    sides: tuple[SideFigures, ...]
    gain: float | None
    """By the learner's criterion, for each row. None without rows or true values."""
    criterion: str | None


def cut_at(program: Program, node: str) -> Cut:
    """Read how a node divides its rows. Raises `NoCutError`, with the cause, unless that is along one column.

    If only the first branches of its chain test that column, the rest of the chain is the last side.
    """
    return _chain(program, find_place(program, node)).cut


def cut_of_test(bench: Workbench, program: Program, test: str) -> Cut:
    """Read a test as `Workbench.split` takes it. Applying the cut replaces all that is below the node."""
    extended, conditions = bench.read_test(program, test)
    cut = read_cut(extended, conditions)
    if (
        len(cut.sides) <= len(conditions)
        or cut.column in extended.anonymous.keys() - program.anonymous.keys()
    ):
        raise NoCutError(f"`{test}` does not divide the values of one column")
    return _anew(cut)


def preview(bench: Workbench, program: Program, node: str, cut: Cut) -> Preview:
    """Count the rows that a cut would send to each side. It raises wherever the cut cannot be written."""
    place = find_place(program, node)
    chain = None if _is_anew(cut) else _chain(program, place)
    _, conditions = _written(bench, program, cut, chain)
    names = [] if chain is None else [child.name for child in children_of(place)]
    if chain is not None and len(names) > len(chain.cut.sides):
        names[len(chain.cut.sides) - 1] += "+"
    kept = [None if side.is_new or side.branch is None else names[side.branch] for side in cut.sides]
    return preview_on(bench, program, cut, conditions, kept, rows_along(bench, program, node, cut.column))


def preview_on(
    bench: Workbench,
    program: Program,
    cut: Cut,
    conditions: Sequence[Condition],
    names: Sequence[str | None],
    rows: tuple[ColumnRows, ColumnRows | None],
) -> Preview:
    """Count these training and holdout rows by their side of a cut."""
    (training, holdout), count = rows, len(cut.sides)
    sides = cut.route(training.column)
    tally = training.tally(sides, count)
    *own, whole = training.figures(tally)
    held = (
        None
        if holdout is None
        else holdout.figures(holdout.tally(cut.route(holdout.column), count), whole.label)
    )
    texts = [*(format_expression(condition, program.anonymous) for condition in conditions), "else"]
    figures = tuple(
        SideFigures(texts[side], names[side], own[side], None if held is None else held[side])
        for side in range(count)
    )
    if not whole.rows or not bench.has_truth(program):
        return Preview(figures, None, None)
    prepared = bench.prepared(program)
    if prepared.settings.class_weight is not None:
        tally = replace(training.sample, weights=_learning_weights(prepared.training, training)).tally(
            sides, count
        )
    criterion = prepared.training.params.criterion
    return Preview(figures, _gain(tally, criterion), criterion)


def apply_cut(bench: Workbench, program: Program, node: str, cut: Cut) -> Program:
    """Give a node this cut, and count the rules again.

    Each side keeps its subtree. A new one starts as one rule, like those of the side that it was cut from.
    """
    place, before = find_place(program, node), program
    chain = None if _is_anew(cut) else _chain(program, place)
    if chain is not None and cut == chain.cut:
        return program
    program = bench.declared(program)
    if chain is None:
        if len(cut.sides) == 1:
            return bench.prune(program, node)
        return bench.split_by(program, node, *_written(bench, program, cut, None))
    place = find_place(program, node)
    chain = _chain(program, place)
    extended, conditions = _written(bench, program, cut, chain)
    following, spans = following_rules(bench, before), _spans(place, chain)

    def new_rule(source: int) -> nodes.Terminal:
        ends = [end for branch in chain.part(source) for end in terminals(branch.body)]
        if len(alike := set(map(merging.bare, ends))) == 1:
            return alike.pop()
        sizes = np.bincount(bench.reached(before), minlength=place.ends.stop)
        return merging.commonest_rule(ends, sizes[spans[source]].tolist())

    is_free: list[bool] = []
    for side, source in zip(cut.sides, chain.sources(cut), strict=True):
        follows = [index in following for index in spans[source]]
        is_free += [any(follows)] if side.is_new else follows
    free = {place.ends.start + offset for offset, follows in enumerate(is_free) if follows}
    subtree = chain.rebuilt(program, cut, conditions, new_rule)
    return recounted(bench, before, with_subtree(extended, node, subtree), free)


def retype_condition(bench: Workbench, program: Program, node: str, text: str) -> Program:
    """Give one branch another condition. All the subtrees stay, and the rules are counted again."""
    before, program = program, bench.declared(program)
    place = find_place(program, node)
    if place.condition is None or place.parent is None:
        what = "the root" if not node else "the rest of a chain" if place.is_rest else "an `else`"
        raise TreegenError(f"{what} has no condition of its own; choose an `if` or an `elif`")
    extended, conditions = bench.read_test(program, text)
    if len(conditions) > 1:
        raise TreegenError("a branch takes one condition, and this has several sides")
    parent = find_place(program, place.parent)
    assert isinstance(parent.subtree, nodes.Decision)
    branches = [
        replace(branch, condition=conditions[0]) if child.name == place.name else branch
        for branch, child in zip(written_branches(parent.subtree), children_of(parent), strict=True)
    ]
    free = following_rules(bench, before).intersection(range(place.ends.start, parent.ends.stop))
    return recounted(bench, before, with_subtree(extended, parent.name, decision(branches)), free)


def _chain(program: Program, place: Place) -> Chain:
    if not isinstance(subtree := place.subtree, nodes.Decision):
        raise NoCutError("this node is one rule, and divides nothing")
    return Chain.of(program, written_branches(subtree))


def _spans(place: Place, chain: Chain) -> list[range]:
    """Return the terminals of each side."""
    *own, last = children_of(place)[: len(chain.cut.sides)]
    return [*(child.ends for child in own), range(last.ends.start, place.ends.stop)]


def _anew(cut: Cut) -> Cut:
    return replace(cut, sides=tuple(side._replace(branch=None, is_new=True) for side in cut.sides))


def _is_anew(cut: Cut) -> bool:
    return all(side.branch is None for side in cut.sides)


def _written(
    bench: Workbench, program: Program, cut: Cut, chain: Chain | None
) -> tuple[Program, list[Condition]]:
    extended = declaring(bench, program, cut.column)
    return written(extended, cut, chain, lambda: rows_along(bench, program, None, cut.column)[0].column)


def _learning_weights(training: TrainingSet, rows: ColumnRows) -> Array | None:
    """Return the weights by which the learner judges these rows, which include those of their classes."""
    weights = training.data.weights
    return None if weights is None else weights.take(training.positions.searchsorted(rows.sample.positions))


def _gain(tally: Tally, criterion: str) -> float:
    """Return the impurity for each row that these sides remove, with entropy in bits."""
    weights = tally.weights.sum(axis=1)
    total = float(weights.sum())
    if tally.means is not None:
        return float(weights @ (tally.means - weights @ tally.means / total) ** 2 / total)

    def impurity(counts: Array) -> float:
        sizes = counts.sum(axis=1)
        if criterion == "gini":
            return float((sizes - (counts**2).sum(axis=1) / np.where(sizes, sizes, 1)).sum()) / total
        return float(x_log_x(sizes).sum() - x_log_x(counts).sum()) / total

    counts = tally.weights.astype(np.float64)
    gain = max(impurity(counts.sum(axis=0, keepdims=True)) - impurity(counts), 0.0)
    if criterion != "gain-ratio":
        return gain
    information = impurity(weights[None].astype(np.float64))
    return gain / information if information > 0 else 0.0
