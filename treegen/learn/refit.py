"""Fitting hand-written rules to a table: fresh counts on each leaf, and a learned tree in each hole."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import plural, warn
from treegen.learn.actions import Policy, acting, current_policy
from treegen.learn.answers import (
    Deciding,
    by_costs,
    by_policy,
    no_cutoffs_error,
    require_listed_actions,
    scored_rules,
    warn_of_kept_answers,
    warn_of_outdated_answers,
)
from treegen.learn.cutoffs import follows_counts
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.value_lists import with_seen_values, without_unused
from treegen.learn.fit import grow_holes
from treegen.learn.holes import HolePlan, marks_to_regrow, reopened, with_fit_marked
from treegen.learn.learner import Progress, TrainingRows, count_rules
from treegen.learn.pooling import pool_violators, require_monotone, without_pooling_note
from treegen.learn.provenance import with_refit_noted, with_shaping_noted
from treegen.learn.rare_classes import ChosenCosts
from treegen.learn.recipe import warn_of_tested_bans, with_columns_recorded
from treegen.learn.refit_rows import RefitRows, choose_output, prepare_rows
from treegen.learn.refit_summary import MovedAnswer, RefitSummary, added_values, lines_of
from treegen.learn.scorecard.learner import with_rule_rows
from treegen.learn.scorecard.refit import with_band_rows, with_new_points
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.learn.to_rules import UNREACHED_REASON
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import (
    hole_indices,
    map_tree,
    terminal_numbers,
    terminals,
    with_terminals,
)
from treegen.rules.constraints import Monotone
from treegen.rules.marks import intact_marks, with_checksums, with_marks
from treegen.rules.stamp import counted
from treegen.rules.syntax.literals import format_name
from treegen.tables.frame import Frame


def refit(
    program: Program,
    frame: Frame,
    settings: Settings,
    *,
    target: str | None = None,
    answers: bool = False,
    regrow: bool = False,
    progress: Progress | None = None,
) -> tuple[Program, RefitSummary]:
    """Count the rules again on a table, and grow a tree in each hole.

    Under a cut-off or costs, each answer that followed its counts follows them again. With `answers`, so does
    each that has no `because`. Of several outputs, `target` picks one by its name, or as `OUTPUT=COLUMN`.
    With `regrow`, each grown subtree is a hole again.
    """
    like: Mapping[int, nodes.MultiLeaf] = {}
    if regrow:
        prepared, like = _for_regrowing(program, frame, settings, target, answers)
    else:
        prepared = prepare_rows(program, frame, settings, target, learns_answers=answers)
    deciding = _deciding(prepared, settings, answers)
    with_points, points = with_new_points(deciding.program, prepared.training)
    deciding = deciding._replace(program=with_points)
    old_terminals, size = list(terminals(with_points.root)), prepared.rows.size
    holes = hole_indices(with_points.root)
    others = {now: like[was] for was, now in _moved_holes(prepared, deciding).items() if was in like}
    plan = HolePlan(prepared, with_points, settings, holes, is_local=False)
    fitted = _fitted(prepared, deciding, settings, plan, progress, warns_of_unreached=True, like=others)
    warn_of_tested_bans(program, fitted.program, frame)
    if regrow:
        warn_of_outdated_answers(fitted.ends, deciding, fitted.training.output.costs)
    training = fitted.training
    leaves = [
        (number, old, new)
        for number, old, new in zip(deciding.numbers, old_terminals, fitted.ends, strict=True)
        if isinstance(old, nodes.Leaf) and isinstance(new, nodes.Leaf)
    ]
    moved = [
        MovedAnswer(number, old.at.line, old.value, new.value)
        for number, old, new in leaves
        if old.value != new.value
    ]
    grown = sum(count_rules(fitted.ends[index]) for index in holes)
    if len(holes) > len(others) and len(deciding.whole.outputs) > 1:
        warn(f"learned rules set only {format_name(prepared.output)}, and leave the other outputs missing")
    noted = with_refit_noted(fitted.program, fitted.methods, size, grown, plan.is_whole_tree)
    return counted(noted), RefitSummary(
        rows=size,
        recounted=len(leaves),
        grown=grown,
        holes=len(holes),
        answers=tuple(moved),
        thresholds=tuple(deciding.thresholds),
        added_values=added_values(program if regrow else deciding.whole, fitted.program),
        unlisted=tuple(fitted.unlisted),
        _could_move=bool(deciding.free),
        _chosen_costs=fitted.chosen_costs,
        _monotone=training.monotone,
        points=tuple(points),
        _policy=deciding.policy if settings.cutoff else None,
    )


def recount(prepared: RefitRows, row_groups: Sequence[TrainingRows], free: Collection[int] = ()) -> Program:
    """Count the rules again after a change by hand. Holes stay open, and a scorecard keeps its points.

    `row_groups` has the rows of each terminal. Only the terminals in `free` take the answer of their counts.
    """
    deciding = _as_written(prepared, free)
    plan = HolePlan(prepared, deciding.program, Settings(), [], is_local=True)
    return _shaped(prepared, _fitted(prepared, deciding, Settings(), plan, None, row_groups=row_groups))


def recut(prepared: RefitRows, settings: Settings) -> Program:
    """Move the answers to the cut-offs or costs in the `settings` as `refit` does, and `recount`."""
    deciding = _deciding(prepared, settings, False)
    plan = HolePlan(prepared, deciding.program, settings, [], is_local=True)
    return _shaped(prepared, _fitted(prepared, deciding, settings, plan, None))


def fill_hole(
    prepared: RefitRows,
    hole: int,
    settings: Settings,
    progress: Progress | None = None,
    like: nodes.MultiLeaf | None = None,
) -> Program:
    """Grow a tree in the hole that is this terminal, and count the other rules as `recount` does.

    Costs or cut-offs in the `settings` move answers as in `refit`. The grown rules give any other outputs
    what the rule `like` does.
    """
    gives_costs = settings.cutoff or settings.costs
    deciding = _deciding(prepared, settings, False) if gives_costs else _as_written(prepared, ())
    if deciding.program.output.outcome is not None and deciding.policy is None:
        raise no_cutoffs_error()
    hole = _moved_holes(prepared, deciding)[hole]
    plan = HolePlan(prepared, deciding.program, settings, [hole], is_local=True)
    others = {hole: like} if like else {}
    return _shaped(prepared, _fitted(prepared, deciding, settings, plan, progress, like=others))


def _for_regrowing(
    program: Program, frame: Frame, settings: Settings, target: str | None, answers: bool
) -> tuple[RefitRows, Mapping[int, nodes.MultiLeaf]]:
    """Prepare the table for the program with its grown subtrees open, and return `Reopened.like` too.

    A subtree that no row reaches stays, since nothing could be learned in its place.
    """
    program = with_fit_marked(program)
    marks = marks_to_regrow(program, choose_output(program, frame, target)[0])
    while True:
        opened = reopened(program, marks)
        draft = without_unused(program, opened.program, frame)
        prepared = prepare_rows(draft, frame, settings, target, learns_answers=answers)
        groups = prepared.rows.by_terminal(queries.for_output(prepared.whole, prepared.output))
        reached = [
            block.growth for hole, block in opened.blocks.items() if block.growth and groups[hole].size
        ]
        if len(reached) == len(opened.blocks):
            return prepared, opened.like
        marks = reached


def _moved_holes(prepared: RefitRows, deciding: Deciding) -> dict[int, int]:
    """Return each hole's index by its former one. A cut-off may have added rules above it."""
    return dict(zip(hole_indices(prepared.whole.root), hole_indices(deciding.program.root), strict=True))


class _Fitted(NamedTuple):
    program: Program
    ends: list[nodes.Node]
    """What has become of each terminal."""
    training: TrainingSet
    chosen_costs: ChosenCosts | None
    unlisted: list[str]
    methods: list[ResolvedParameters]
    """How each hole was grown."""


def _deciding(prepared: RefitRows, settings: Settings, answers: bool) -> Deciding:
    """Settle which answers the settings move."""
    program = queries.for_output(prepared.whole, prepared.output)
    if program.output.outcome is None and settings.actions is None:
        return by_costs(prepared.whole, prepared.output, prepared.training, settings, answers)
    return by_policy(prepared.whole, program, prepared.rows, settings, answers)


def _as_written(prepared: RefitRows, free: Collection[int]) -> Deciding:
    """Let just these answers move, by the file's own costs or cut-offs."""
    program = queries.for_output(prepared.whole, prepared.output)
    policy = current_policy(program) if program.output.outcome else None
    return Deciding(prepared.whole, program, set(free), terminal_numbers(terminals(program.root)), [], policy)


def _shaped(prepared: RefitRows, fitted: _Fitted) -> Program:
    return counted(with_shaping_noted(fitted.program, prepared.rows.size))


def _fitted(
    prepared: RefitRows,
    deciding: Deciding,
    settings: Settings,
    plan: HolePlan,
    progress: Progress | None,
    *,
    row_groups: Sequence[TrainingRows] = (),
    warns_of_unreached: bool = False,
    like: Mapping[int, nodes.MultiLeaf] | None = None,
) -> _Fitted:
    """Count each rule, grow a tree in the plan's holes, and record the settings."""
    holes = plan.holes
    whole, program, free, policy = deciding.whole, deciding.program, deciding.free, deciding.policy
    all_rows = prepared.rows.with_training(replace(prepared.training, declared=program))
    old_terminals = list(terminals(program.root))
    scored = scored_rules(program)

    row_groups = row_groups or all_rows.by_terminal(program)
    if warns_of_unreached:
        unreached = [end for end, rows in zip(old_terminals, row_groups, strict=True) if not rows.size]
        _warn_of_unreached(unreached, prepared.frame)
    # A policy decides last, on the final counts.
    recosted = set() if program.output.outcome else free
    new_terminals = _recounted(old_terminals, row_groups, all_rows.training, recosted, scored)
    hole_rows = plan.rows(row_groups)
    trees, training, chosen_costs = grow_holes(
        hole_rows,
        replace(all_rows.training, params=replace(all_rows.training.params, max_leaves=plan.shared_limit)),
        _following(settings, policy),
        progress,
        written=new_terminals,
        chooses_costs=plan.may_choose_costs,
    )
    training = _declaring_all(training, [hole.rows.training for hole in hole_rows])
    if chosen_costs:
        new_terminals = _recounted(old_terminals, row_groups, training, recosted, scored)
    scores = tuple(score for tree in trees if tree for score in tree.scores)
    for index, tree in zip(holes, trees, strict=True):
        root = tree.root if tree else nodes.Leaf(all_rows.leaf().value, rows=0.0, reason=UNREACHED_REASON)
        if policy is not None:
            root = acting(training.program(root, scores), policy)
            if tree and tree.scores:
                root = with_rule_rows(training.program(root, scores), row_groups[index]).root
        new_terminals[index] = root
    marks = plan.marks({index: new_terminals[index] for index in holes})
    fitted, new_terminals = _assembled(
        with_marks(program, marks), new_terminals, scores, training, policy, {*free, *holes}
    )
    fitted = with_band_rows(fitted, all_rows)
    if training.monotone is not None:
        require_monotone(fitted, training.monotone)
    if settings.cutoff or settings.costs:
        warn_of_kept_answers(new_terminals, deciding, training.output.costs)
    if policy is not None:
        require_listed_actions(fitted)
    if len(whole.outputs) > 1:
        fitted = _among_outputs(with_marks(whole, marks), fitted, new_terminals, like or {})
    fitted = _recorded(fitted, program.output.name, prepared, settings, plan, training, marks.values())
    inputs, unlisted = with_seen_values(fitted, whole, program.output.name, all_rows.value_counts)
    fitted = replace(fitted, inputs=inputs)
    prepared.frame.warn_of_spellings(fitted)
    methods = [hole.rows.training.params for hole in hole_rows]
    return _Fitted(fitted, new_terminals, training, chosen_costs, unlisted, methods)


def _assembled(
    program: Program,
    ends: list[nodes.Node],
    scores: tuple[nodes.Score, ...],
    training: TrainingSet,
    policy: Policy | None,
    free: Collection[int],
) -> tuple[Program, list[nodes.Node]]:
    """Put `ends` in place of the terminals, after the constraints and the policy have moved the `free` ones.

    Return the program, and the ends as they stand in it.
    """

    def program_of(ends: list[nodes.Node]) -> Program:
        fitted = training.program(with_terminals(program.root, ends), scores)
        fitted = replace(fitted, outputs=(_fitted_output(program.output, training),), growth=program.growth)
        return fitted if policy is None else policy.declared_in(fitted)

    if training.monotone is not None:
        may_move = set() if program.output.outcome else set(free)
        ends = _kept_monotone(program_of(ends), training.monotone, ends, may_move)
    if policy is not None:
        ends = [map_tree(end, policy.decided) if index in free else end for index, end in enumerate(ends)]
    return program_of(ends), ends


def _recorded(
    fitted: Program,
    output: str,
    prepared: RefitRows,
    settings: Settings,
    plan: HolePlan,
    training: TrainingSet,
    marks: Iterable[nodes.Growth],
) -> Program:
    """Write the settings into the recipe, and give checksums to the new `marks` and the intact ones."""
    fitted = with_columns_recorded(fitted, output, settings, training, prepared.frame)
    # What has just been changed here is no edit by a person.
    return with_checksums(plan.recorded_in(fitted), [*intact_marks(prepared.whole), *marks])


def _following(settings: Settings, policy: Policy | None) -> Settings:
    """Add the policy's cut-offs to the settings, so that no other is chosen for what is grown."""
    return settings if policy is None else replace(settings, cutoff=policy.cutoffs, positive=policy.positive)


def _fitted_output(written: nodes.Output, training: TrainingSet) -> nodes.Output:
    """Return the output with the table's classes and the notes on this fit."""
    if written.outcome is None:
        return training.output
    outcome = replace(written.outcome, values=training.data.labels)
    return replace(written, outcome=outcome, comments=training.output.comments)


def _declaring_all(training: TrainingSet, others: Sequence[TrainingSet]) -> TrainingSet:
    """Add the inputs that only the settings of some hole's mark allow."""
    inputs = {known.name: known for each in (training, *others) for known in each.inputs}
    return replace(training, inputs=tuple(inputs.values()))


def _kept_monotone(
    program: Program, monotone: Monotone, new_terminals: list[nodes.Node], free: Collection[int]
) -> list[nodes.Node]:
    """Pool the rules that are out of order. Only those in the `free` terminals may change their answer."""
    ends = [(place, end) for place, new in enumerate(new_terminals) for end in terminals(new)]
    free = {index for index, (place, _) in enumerate(ends) if place in free}
    pooled = pool_violators(program, monotone, free)
    replacements = (pooled.get(index, end) for index, (_, end) in enumerate(ends))
    return [with_terminals(new, replacements) for new in new_terminals]


def _among_outputs(
    whole: Program, fitted: Program, new_terminals: list[nodes.Node], like: Mapping[int, nodes.MultiLeaf]
) -> Program:
    """Return the whole program, with one output as `fitted` has it.

    A grown rule gives the rest what the rule in `like` for its hole does, or else leaves them missing.
    """
    place = [output.name for output in whole.outputs].index(fitted.output.name)
    replacements = enumerate(new_terminals)

    def rebuilt(old: nodes.Terminal) -> nodes.Node:
        index, replacement = next(replacements)
        others = like[index].results if index in like else (MISSING,) * len(whole.outputs)

        def joined(new: nodes.Terminal) -> nodes.Terminal:
            if isinstance(new, nodes.Guard | nodes.Hole | nodes.MultiLeaf):
                return new
            results = list(old.results if isinstance(old, nodes.MultiLeaf) else others)
            results[place] = replace(new, reason=None, comments=nodes.NO_COMMENTS)
            return nodes.MultiLeaf(tuple(results), new.reason, at=new.at, comments=new.comments)

        return map_tree(replacement, joined)

    outputs = (*whole.outputs[:place], fitted.output, *whole.outputs[place + 1 :])
    root = map_tree(whole.root, rebuilt)
    return replace(fitted, outputs=outputs, root=root, expects=whole.expects, recipe=whole.recipe)


def _recounted(
    ends: Sequence[nodes.Terminal],
    row_groups: Sequence[TrainingRows],
    training: TrainingSet,
    free: Collection[int],
    scored: Collection[int],
) -> list[nodes.Node]:
    """Return the terminals, with each leaf counted again on its group of rows."""
    return [
        _recount(end, rows.with_training(training), index in free, index in scored)
        if isinstance(end, nodes.Leaf)
        else end
        for index, (end, rows) in enumerate(zip(ends, row_groups, strict=True))
    ]


def _recount(leaf: nodes.Leaf, rows: TrainingRows, is_free: bool, is_scored: bool) -> nodes.Leaf:
    """Give the leaf its rows' figures and, if it `is_free`, their answer."""
    leaf = without_pooling_note(leaf)
    if not rows.size:
        return replace(leaf, counts=None, rows=0.0, sd=None)
    fresh = rows.leaf()
    if is_scored:
        # Counts would take the place of the score's probabilities.
        return replace(leaf, counts=None, rows=fresh.support, sd=fresh.sd)
    leaf = replace(leaf, counts=fresh.counts, rows=fresh.rows, sd=fresh.sd)
    if is_free and not follows_counts(leaf, rows.training.output.costs):
        return replace(leaf, value=fresh.value)
    return leaf


def _warn_of_unreached(old_terminals: list[nodes.Terminal], frame: Frame) -> None:
    """Warn of these terminals, which no row reaches."""
    for kind, what, outcome in (
        (nodes.Leaf, "`return`", "keeps its prediction, with `rows 0` and no counts"),
        (nodes.Hole, "`learn`", "gets the prediction for the whole table"),
    ):
        if ends := [end for end in old_terminals if isinstance(end, kind)]:
            subject = "each" if len(ends) > 1 else "it"
            warn(
                f"no row of {frame.origin} reaches {plural(len(ends), what)}{lines_of(ends)}: "
                f"{subject} {outcome}"
            )
