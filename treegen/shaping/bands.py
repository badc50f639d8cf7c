"""A scorecard's bands: their points and figures, and moving them by the same `Cut` as a node's.

The points of a learned card are fitted again whenever its bands move, as `refit` fits them. Those of any
other card, and of one in which a person has set some, change only on request.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from treegen.errors import TreegenError
from treegen.learn.provenance import has_learned_points, with_points_noted
from treegen.learn.scorecard.refit import banded_scores, can_fit_points, with_new_points
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.nodes import Branch, Condition, Program
from treegen.rules.ast.walk import (
    comment_lines,
    leaves_of,
    visit_branches,
    with_lines_above,
    with_terminals,
)
from treegen.rules.runtime.ensembles import MARGIN_LIMIT, largest_margin
from treegen.rules.runtime.one_column import route_column
from treegen.rules.runtime.table import to_number
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name
from treegen.shaping.answers import typed_reason
from treegen.shaping.chains import Chain, written
from treegen.shaping.columns import ColumnRows, rows_along
from treegen.shaping.cut_conditions import NoCutError
from treegen.shaping.cuts import Preview, preview_on
from treegen.shaping.following import following_rules, recounted
from treegen.shaping.samples import Figures
from treegen.shaping.sides import Cut, checked_index, typed_value
from treegen.shaping.workbench import Workbench


@dataclass(frozen=True)
class Band:
    """Some values of a characteristic, with their points."""

    condition: str
    """It holds for the band's rows among those that no earlier band takes. The last is "else"."""
    points: float
    reason: str | None
    training: Figures
    holdout: Figures | None


@dataclass(frozen=True)
class Characteristic:
    """One tree of a scorecard, which tests one column."""

    number: int
    """Its place among those of all the scorecards, from 0. The functions here take that."""
    score: str
    column: str
    line: int
    bands: tuple[Band, ...]
    cut: Cut | None
    no_cut: str | None
    """Why there is no cut."""
    can_fit_points: bool
    points_follow: bool
    """Whether its card's points are fitted again when a band moves."""


@dataclass(frozen=True)
class _Tree:
    score: nodes.Score
    tree: nodes.Tree
    column: str


def characteristics(bench: Workbench, program: Program) -> list[Characteristic]:
    """List the characteristics of the scorecards in use. The figures count every row, as `rows` does."""
    found = []
    for number, each in enumerate(_trees(program)):
        branches = _flat(each.tree.root)
        training, holdout = rows_along(bench, program, None, each.column)
        own = _figures(training, each, None)
        held = None if holdout is None else _figures(holdout, each, own[-1].label)
        bands = tuple(
            Band(
                "else"
                if branch.condition is None
                else format_expression(branch.condition, program.anonymous),
                to_number(leaf.value),
                leaf.reason,
                own[band],
                None if held is None else held[band],
            )
            for band, (branch, leaf) in enumerate(zip(branches, leaves_of(each.tree.root), strict=True))
        )
        try:
            cut, cause = Chain.of(program, branches).cut, None
        except NoCutError as error:
            cut, cause = None, str(error)
        can_fit = _can_fit(bench, program, each.score)
        follows = can_fit and has_learned_points(program)
        line = each.tree.at.line
        found.append(
            Characteristic(number, each.score.name, each.column, line, bands, cut, cause, can_fit, follows)
        )
    return found


def band_cut(program: Program, characteristic: int) -> Cut:
    """Read a characteristic's bands as a cut, whose sides they are."""
    return Chain.of(program, _flat(_tree(program, characteristic).tree.root)).cut


def preview_bands(bench: Workbench, program: Program, characteristic: int, cut: Cut) -> Preview:
    """Count the rows that a cut would put in each band."""
    *_, conditions = _written(bench, program, _tree(program, characteristic), cut)
    rows = rows_along(bench, program, None, cut.column)
    return preview_on(bench, program, cut, conditions, [None] * len(cut.sides), rows)


def apply_bands(bench: Workbench, program: Program, characteristic: int, cut: Cut) -> Program:
    """Give a characteristic these bands. A new one starts with the points of the band that it is cut from."""
    each = _tree(program, characteristic)
    chain, extended, conditions = _written(bench, program, each, cut)
    if cut == chain.cut:
        return program

    def new_band(source: int) -> nodes.Leaf:
        old = leaves_of(chain.part(source)[0].body)[0]
        return nodes.Leaf(old.value, reason=old.reason)

    edited = _with_tree(extended, each, chain.rebuilt(program, cut, conditions, new_band))
    if has_learned_points(program) and _can_fit(bench, program, each.score):
        edited = _with_fitted_points(bench, edited)
    return _recounted(bench, program, edited)


def set_points(bench: Workbench, program: Program, characteristic: int, band: int, points: object) -> Program:
    """Give a band its points. From then on the card's points stay as they are, until `refit_points`."""
    each, value = _tree(program, characteristic), typed_value(points, "number", "a band")
    leaves = leaves_of(each.tree.root)
    old = leaves[checked_index(band, len(leaves), "band")]
    leaves[band] = replace(old, value=value)
    edited = _with_tree(program, each, with_terminals(each.tree.root, leaves))
    score = edited.scores[program.scores.index(each.score)]
    if largest_margin(score.start, (tree.root for tree in score.trees)) >= MARGIN_LIMIT:
        raise TreegenError(f"these points are too large: a score must add up to less than {MARGIN_LIMIT}")
    # A band with a reason keeps its points anyway, and the others may go on following.
    if has_learned_points(program) and old.reason is None:
        edited = with_points_noted(edited, is_by_hand=True)
    return _recounted(bench, program, edited)


def set_band_reason(
    bench: Workbench, program: Program, characteristic: int, band: int, reason: str | None
) -> Program:
    """Give a band its `because`, with which it keeps its points in any fit. A blank removes it."""
    each = _tree(program, characteristic)
    leaves = leaves_of(each.tree.root)
    leaves[band] = replace(leaves[checked_index(band, len(leaves), "band")], reason=typed_reason(reason))
    return _recounted(bench, program, _with_tree(program, each, with_terminals(each.tree.root, leaves)))


def refit_points(bench: Workbench, program: Program) -> Program:
    """Fit all the points to the present bands, but for those of a band with a reason or with no rows."""
    bench.prepared(program)
    if not any(_can_fit(bench, program, score) for score in banded_scores(program)):
        raise TreegenError(
            "no scorecard here estimates the true values, so points have no scale to be fitted on; "
            "that takes a score which the rules return, or whose probability they test"
        )
    edited = with_points_noted(_with_fitted_points(bench, program), is_by_hand=False)
    return _recounted(bench, program, edited)


def _trees(program: Program) -> Iterator[_Tree]:
    for score in banded_scores(program):
        for tree in score.trees:
            if len(names := {test.name for test in queries.tests_in(tree.root)}) == 1:
                yield _Tree(score, tree, names.pop())


def _tree(program: Program, characteristic: int) -> _Tree:
    trees = list(_trees(program))
    return trees[checked_index(characteristic, len(trees), "characteristic")]


def _flat(root: nodes.Node) -> list[Branch]:
    """Return a chain with a branch for each band. That of a nested one has the conditions above it too."""
    above: list[Condition | None] = []
    lines: list[str] = []
    branches = []
    for branch, _, _, depth in visit_branches(root):
        above[depth:] = [branch.condition]
        if isinstance(branch.body, nodes.Decision):
            lines += comment_lines(branch.comments)
            continue
        tests = [test for test in above if test is not None]
        comments = with_lines_above(lines, branch.comments)
        branches.append(replace(branch, condition=all_of(tests) if tests else None, comments=comments))
        lines = []
    return branches


def _figures(rows: ColumnRows, each: _Tree, label: nodes.Value | None) -> list[Figures]:
    bands = route_column(each.tree.root, each.column, rows.column)
    return rows.figures(rows.tally(bands, len(leaves_of(each.tree.root))), label)


def _written(
    bench: Workbench, program: Program, each: _Tree, cut: Cut
) -> tuple[Chain, Program, list[Condition]]:
    chain = Chain.of(program, _flat(each.tree.root))
    if len(cut.sides) == 1:
        raise TreegenError(
            f"{format_name(each.column)} needs two bands; "
            "to take it out of the card, delete its `tree:` in the text"
        )
    flat = _with_tree(program, each, nodes.Decision(tuple(chain.branches)))
    extended, conditions = written(
        flat, cut, chain, lambda: rows_along(bench, program, None, cut.column)[0].column
    )
    return chain, replace(extended, scores=program.scores), conditions


def _with_tree(program: Program, each: _Tree, root: nodes.Node) -> Program:
    trees = tuple(replace(tree, root=root) if tree is each.tree else tree for tree in each.score.trees)
    scores = (replace(score, trees=trees) if score is each.score else score for score in program.scores)
    return replace(program, scores=tuple(scores))


def _can_fit(bench: Workbench, program: Program, score: nodes.Score) -> bool:
    if not bench.has_truth(program):
        return False
    return can_fit_points(queries.for_output(bench.declared(program), bench.output(program)), score)


def _with_fitted_points(bench: Workbench, program: Program) -> Program:
    prepared = bench.prepared(program)
    fitted, _ = with_new_points(queries.for_output(prepared.whole, prepared.output), prepared.training)
    return fitted if len(program.outputs) == 1 else replace(prepared.whole, scores=fitted.scores)


def _recounted(bench: Workbench, before: Program, edited: Program) -> Program:
    """Count the bands and rules again. The points may have sent rows to other rules."""
    return recounted(bench, before, edited, following_rules(bench, before))
