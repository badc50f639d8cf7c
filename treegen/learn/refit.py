"""Fitting hand-written rules to a table: fresh counts on each leaf, and a learned tree in each hole."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from treegen.errors import LearnError, first_few, option, plural, warn
from treegen.learn.actions import Policy, acting
from treegen.learn.answers import (
    by_costs,
    by_policy,
    in_order_of_risk,
    require_listed_actions,
    scored_rules,
    warn_of_kept_answers,
)
from treegen.learn.cutoffs import follows_counts
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.value_lists import with_seen_values
from treegen.learn.fit import HoleRows, grow_holes, with_one_size_scored
from treegen.learn.learner import Progress, TrainingRows, count_rules, training_rows
from treegen.learn.pooling import pool_violators, require_monotone, without_pooling_note
from treegen.learn.provenance import with_refit_noted
from treegen.learn.refit_summary import MAX_LINES_NAMED, MovedAnswer, RefitSummary, added_values
from treegen.learn.scorecard.learner import with_rule_rows
from treegen.learn.scorecard.refit import with_band_rows, with_new_points
from treegen.learn.settings import Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import complement, fold_condition, without_not
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import (
    comment_lines,
    map_tree,
    terminals,
    visit_branches,
    with_comments,
    with_terminals,
)
from treegen.rules.notes import Monotone, noted_constraints
from treegen.rules.options import find_label
from treegen.rules.stamp import counted
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.tables.frame import Frame
from treegen.tables.outcomes import may_act, require_outcome, with_likely_outcome

_UNREACHED_REASON = "No training row came here"


def refit(
    program: Program,
    frame: Frame,
    settings: Settings,
    *,
    target: str | None = None,
    answers: bool = False,
    progress: Progress | None = None,
) -> tuple[Program, RefitSummary]:
    """Count the rules again on a table, and grow a tree in each hole.

    Under a cut-off or costs, each answer that followed its counts follows them again. With `answers`, so does
    each that has no `because`. Of several outputs, `target` picks one by its name, or as `OUTPUT=COLUMN`.
    """
    output, column = _choose_output(program, frame, target)
    program, all_rows = _with_outcome_found(program, output, frame, column, settings, answers)
    given = queries.for_output(program, output)
    if given.output.outcome is None and settings.actions is None:
        deciding = by_costs(program, output, all_rows.training, settings, answers)
    else:
        deciding = by_policy(program, given, all_rows, settings, answers)
    whole, program, free, policy = deciding.whole, deciding.program, deciding.free, deciding.policy
    program, points = with_new_points(program, all_rows.training)
    all_rows = all_rows.with_training(replace(all_rows.training, declared=program))
    old_terminals = list(terminals(program.root))
    scored = scored_rules(program)
    holes = [index for index, end in enumerate(old_terminals) if isinstance(end, nodes.Hole)]

    row_groups, present = all_rows.by_terminal(program), _known_present(program.root)
    _warn_of_unreached(
        [terminal for terminal, rows in zip(old_terminals, row_groups, strict=True) if not rows.size], frame
    )
    # A policy decides last, on the final counts.
    recosted = set() if program.output.outcome else free
    new_terminals = _recounted(old_terminals, row_groups, all_rows.training, recosted, scored)
    hole_rows = [HoleRows(row_groups[index], present[index]) for index in holes]
    trees, training, chosen_costs = grow_holes(
        hole_rows,
        with_one_size_scored(all_rows.training),
        _following(settings, policy),
        progress,
        written=new_terminals,
    )
    if chosen_costs:
        new_terminals = _recounted(old_terminals, row_groups, training, recosted, scored)
    scores = tuple(score for tree in trees if tree for score in tree.scores)
    for index, tree in zip(holes, trees, strict=True):
        root = tree.root if tree else nodes.Leaf(all_rows.leaf().value, rows=0.0, reason=_UNREACHED_REASON)
        if policy is not None:
            root = acting(training.program(root, scores), policy)
            if scores:
                root = with_rule_rows(training.program(root, scores), row_groups[index]).root
        new_terminals[index] = with_comments(root, comment_lines(old_terminals[index].comments))

    def program_of(ends: list[nodes.Node]) -> Program:
        fitted = training.program(with_terminals(program.root, ends), scores)
        return replace(fitted, outputs=(_fitted_output(program.output, training, policy),))

    if training.monotone is not None:
        may_move = set() if program.output.outcome else {*free, *holes}
        new_terminals = _kept_monotone(program_of(new_terminals), training.monotone, new_terminals, may_move)
    if policy is not None:
        for index in (*free, *holes):
            new_terminals[index] = map_tree(new_terminals[index], policy.decided)
    fitted = with_band_rows(program_of(new_terminals), all_rows)
    if training.monotone is not None:
        require_monotone(fitted, training.monotone)
    if settings.cutoff or settings.costs:
        warn_of_kept_answers(new_terminals, deciding, training.output.costs)
    if policy is not None:
        require_listed_actions(fitted)
    if len(whole.outputs) > 1:
        fitted = _among_outputs(whole, fitted, new_terminals)
    inputs, unlisted = with_seen_values(fitted, whole, program.output.name, all_rows.value_counts)
    fitted = replace(fitted, inputs=inputs)
    frame.warn_of_spellings(fitted)
    leaves = [
        (number, old, new)
        for number, old, new in zip(deciding.numbers, old_terminals, new_terminals, strict=True)
        if isinstance(old, nodes.Leaf) and isinstance(new, nodes.Leaf)
    ]
    moved = [
        MovedAnswer(number, old.at.line, old.value, new.value)
        for number, old, new in leaves
        if old.value != new.value
    ]
    grown = sum(count_rules(new_terminals[index]) for index in holes)
    return counted(with_refit_noted(fitted, training.params, all_rows.size, grown)), RefitSummary(
        rows=all_rows.size,
        recounted=len(leaves),
        grown=grown,
        holes=len(holes),
        answers=tuple(moved),
        thresholds=tuple(deciding.thresholds),
        added_values=added_values(whole, fitted),
        unlisted=tuple(unlisted),
        _could_move=bool(free),
        _chosen_costs=chosen_costs,
        _monotone=training.monotone,
        points=tuple(points),
        _policy=policy if settings.cutoff else None,
    )


def _with_outcome_found(
    whole: Program, output: str, frame: Frame, column: str, settings: Settings, answers: bool
) -> tuple[Program, TrainingRows]:
    """Prepare the table, and declare its column as the outcome if the rules' answers prove to be actions."""
    program = queries.for_output(whole, output)
    learns_answers = answers or any(isinstance(end, nodes.Hole) for end in terminals(program.root))
    # A draft's few answers say nothing of the classes that it is yet to learn.
    is_draft = learns_answers and len(program.output.values or ()) < 2 and settings.actions is None
    if may_act(program) and not is_draft:
        policy = with_likely_outcome(program, frame, frame.find(column))
        if (outcome := policy.output.outcome) is not None:
            rows = _training_rows(_declaring(whole, policy), output, frame, column, settings)
            # Of a table in a database, only the first rows were seen so far.
            if set(labels := rows.training.data.labels).isdisjoint(policy.output.values or ()):
                require_outcome(program, replace(outcome, values=labels), labels, frame.origin)
                if program.output.values is None:
                    policy = replace(policy, outputs=(in_order_of_risk(policy, rows, settings),))
                return _declaring(whole, policy), rows
    return whole, _training_rows(whole, output, frame, column, settings)


def _declaring(whole: Program, policy: Program) -> Program:
    """Return the whole program, with one output as `policy` declares it."""
    outputs = tuple(policy.output if each.name == policy.output.name else each for each in whole.outputs)
    return policy if len(outputs) == 1 else replace(whole, outputs=outputs)


def _training_rows(
    whole: Program, output: str, frame: Frame, column: str, settings: Settings
) -> TrainingRows:
    """Prepare the table for fitting one output."""
    program = queries.for_output(whole, output)
    # The other outputs are not known when the rules run.
    others = [other.name for other in whole.outputs if other != program.output and frame.has(other.name)]
    if (outcome := program.output.outcome) is not None:
        if settings.cutoff and settings.actions is None:
            settings = replace(settings, actions=tuple(map(plain_value, queries.labels(program))))
        program = replace(program, outputs=(replace(outcome, comments=program.output.comments),))
    if settings.monotone is None:
        settings = _with_noted_constraints(settings, program, frame)
    rows = training_rows(frame, column, replace(settings, ignore=(*settings.ignore, *others)), program)
    params = rows.training.params
    if params.prune == "size" and params.max_leaves:
        # The folds would choose nothing, and no score is reported.
        return rows.with_training(replace(rows.training, params=replace(params, folds=0)))
    return rows


def _following(settings: Settings, policy: Policy | None) -> Settings:
    """Add the policy's cut-offs to the settings, so that no other is chosen for what is grown."""
    return settings if policy is None else replace(settings, cutoff=policy.cutoffs, positive=policy.positive)


def _fitted_output(written: nodes.Output, training: TrainingSet, policy: Policy | None) -> nodes.Output:
    """Return the output with the table's classes and the notes on this fit."""
    if written.outcome is None:
        return training.output
    outcome = replace(written.outcome, values=training.data.labels)
    output = replace(written, outcome=outcome, comments=training.output.comments)
    return output if policy is None else policy.output(output)


def _with_noted_constraints(settings: Settings, program: Program, frame: Frame) -> Settings:
    """Add to the settings the monotone constraints that the file's comment records."""

    def is_usable(name: str) -> bool:
        if name in program.kinds or not frame.has(name):
            return name in program.kinds
        # The order of categories is noted at their input, which a column that no rule tests has not.
        return name in (settings.ordered or ()) or frame.column(name).kind != "text"

    directions, positive = noted_constraints(program.output)
    directions = {name: way for name, way in directions.items() if is_usable(name)}
    if not directions:
        return settings
    if settings.positive is None or positive is None:
        return replace(settings, monotone=directions, positive=positive)
    # The other class may be given, for a cutoff. Its probability goes the other way.
    labels = queries.labels(program) or (False, True)
    given_label = find_label("positive", settings.positive, labels, LearnError)
    if given_label != find_label("positive", positive, labels, LearnError):
        directions = {name: "up" if direction == "down" else "down" for name, direction in directions.items()}
    return replace(settings, monotone=directions)


def _kept_monotone(
    program: Program, monotone: Monotone, new_terminals: list[nodes.Node], free: Collection[int]
) -> list[nodes.Node]:
    """Pool the rules that are out of order. Only those in the `free` terminals may change their answer."""
    ends = [(place, end) for place, new in enumerate(new_terminals) for end in terminals(new)]
    free = {index for index, (place, _) in enumerate(ends) if place in free}
    pooled = pool_violators(program, monotone, free)
    replacements = (pooled.get(index, end) for index, (_, end) in enumerate(ends))
    return [with_terminals(new, replacements) for new in new_terminals]


def _choose_output(program: Program, frame: Frame, target: str | None) -> tuple[str, str]:
    """Return the output to fit, and the column of its true values."""
    names = [output.name for output in program.outputs]
    if len(names) == 1:
        return names[0], queries.target(program).name if target is None else target
    columns = {output.name: (output.outcome or output).name for output in program.outputs}
    if target is None:
        choices = [(name, column) for name, column in columns.items() if frame.has(column)]
    else:
        choices = [(name, columns[name]) for name in names if target == name]
        choices += [
            (name, target.removeprefix(f"{name}=")) for name in names if target.startswith(f"{name}=")
        ]
    if len(choices) != 1:
        raise LearnError(
            f"the model has several outputs ({', '.join(map(format_name, names))}); choose one with "
            f"{option('target', names[0])}, or {option('target', f'{names[0]}=COLUMN')} "
            "if its column has another name"
        )
    return choices[0]


def _among_outputs(whole: Program, fitted: Program, new_terminals: list[nodes.Node]) -> Program:
    """Return the whole program, with one output as `fitted` has it. A grown rule leaves the rest missing."""
    place = [output.name for output in whole.outputs].index(fitted.output.name)
    replacements = iter(new_terminals)
    if any(isinstance(end, nodes.Hole) for end in terminals(whole.root)):
        warn(f"learned rules set only {format_name(fitted.output.name)}, and leave the other outputs missing")

    def rebuilt(old: nodes.Terminal) -> nodes.Node:
        def joined(new: nodes.Terminal) -> nodes.Terminal:
            if isinstance(new, nodes.Guard | nodes.Hole | nodes.MultiLeaf):
                return new
            results: list[nodes.Result] = (
                [*old.results] if isinstance(old, nodes.MultiLeaf) else [MISSING] * len(whole.outputs)
            )
            results[place] = replace(new, reason=None, comments=nodes.NO_COMMENTS)
            return nodes.MultiLeaf(tuple(results), new.reason, at=new.at, comments=new.comments)

        return map_tree(next(replacements), joined)

    outputs = (*whole.outputs[:place], fitted.output, *whole.outputs[place + 1 :])
    return replace(fitted, outputs=outputs, root=map_tree(whole.root, rebuilt), expects=whole.expects)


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
        if lines := sorted(end.at.line for end in old_terminals if isinstance(end, kind)):
            named = first_few(list(map(str, lines)), MAX_LINES_NAMED)
            # A rule that a cut-off has just written has no line.
            place = f" ({'lines' if len(lines) > 1 else 'line'} {named})" if all(lines) else ""
            subject = "each" if len(lines) > 1 else "it"
            warn(f"no row of {frame.origin} reaches {plural(len(lines), what)}{place}: {subject} {outcome}")


def _known_present(root: nodes.Node) -> list[frozenset[str]]:
    """Return, for each terminal, the names that the conditions above it prove to be present."""
    found: list[frozenset[str]] = [] if isinstance(root, nodes.Decision) else [frozenset()]
    # By depth: what is known on arriving at the next branch of the open decision.
    known: list[frozenset[str]] = [frozenset()]
    for branch, _, _, depth in visit_branches(root):
        inside = known[depth]
        if branch.condition is not None:
            known[depth] |= _needs_present(complement(branch.condition))
            inside |= _needs_present(without_not(branch.condition))
        known[depth + 1 :] = [inside]
        if not isinstance(branch.body, nodes.Decision):
            found.append(inside)
    return found


def _needs_present(condition: nodes.Condition) -> frozenset[str]:
    """Return the names that cannot be missing where the condition is true."""

    def combine(part: nodes.Condition, inner: list[frozenset[str]]) -> frozenset[str]:
        if isinstance(part, nodes.Atom):
            return frozenset(() if isinstance(part, nodes.IsMissing) and not part.negated else (part.name,))
        return inner[0].union(*inner) if isinstance(part, nodes.And) else inner[0].intersection(*inner)

    return fold_condition(condition, combine)
