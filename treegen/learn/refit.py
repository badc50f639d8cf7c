"""Fitting hand-written rules to a table: fresh counts on each leaf, and a learned tree in each hole."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.cutoffs import MovedThreshold, cutoff_option, cutoff_rules, with_cutoff
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import Costs
from treegen.learn.data.value_lists import with_seen_values
from treegen.learn.fit import HoleRows, grow_holes
from treegen.learn.learner import Progress, TrainingRows, count_rules, training_rows
from treegen.learn.pooling import pool_violators, require_monotone, without_pooling_note
from treegen.learn.rare_classes import ChosenCosts
from treegen.learn.settings import Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import complement, fold_condition, without_not
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import (
    comment_lines,
    map_tree,
    terminal_numbers,
    terminals,
    visit_branches,
    with_comments,
)
from treegen.rules.notes import Monotone, noted_constraints
from treegen.rules.options import find_label
from treegen.rules.stamp import counted
from treegen.rules.syntax.literals import format_name, format_value
from treegen.tables.frame import Frame

_MAX_LINES_NAMED = 10
_MAX_VALUES_NAMED = 5
_UNREACHED_REASON = "No training row came here"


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
        unlisted: The text inputs that got no list, as their values hardly repeat.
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

    def __str__(self) -> str:
        done = [f"recounted {plural(self.recounted, 'rule')}"]
        if self._could_move:
            done.append(f"changed {plural(len(self.answers), 'prediction')}")
        if self.holes:
            done.append(f"grew {plural(self.grown, 'rule')} in {plural(self.holes, 'hole')}")
        if self._monotone:
            done.append(f"kept {self._monotone}")
        lines = [f"From {plural(self.rows, 'row')}: {', '.join(done)}."]
        lines += [f"  {moved}" for moved in (*self.answers, *self.thresholds)]
        if self._chosen_costs:
            lines.append(str(self._chosen_costs))
        for name, values in self.added_values.items():
            lines.append(f"The list of {format_name(name)} gains {_first_few_values(values)}.")
        for name in self.unlisted:
            lines.append(f"{format_name(name)} has too many values to list, so a new one will go unnoticed.")
        return "\n".join(lines)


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
    gives_costs = settings.cutoff is not None or bool(settings.costs)
    whole, thresholds = program, list[MovedThreshold]()
    if gives_costs and not queries.for_output(program, output).output.is_regression:
        whole, thresholds = with_cutoff(program, output, settings)
    numbers = _numbers_as_given(queries.for_output(program, output), whole is not program)
    program = queries.for_output(whole, output)
    all_rows = _training_rows(whole, program, frame, column, settings)
    old_terminals = list(terminals(program.root))
    cut = cutoff_rules(whole, output) if gives_costs else set()
    scored = {index for index, score in enumerate(queries.probability_scores(program)) if score}
    # The rules whose answer may change.
    free = set()
    for index, end in enumerate(old_terminals):
        if not isinstance(end, nodes.Leaf) or end.reason is not None or index in scored:
            continue
        if answers or (gives_costs and _follows_counts(end, program.output.costs)):
            free.add(index)
    holes = [index for index, end in enumerate(old_terminals) if isinstance(end, nodes.Hole)]
    if not (free or cut or holes) and _differ(all_rows.training.output.costs, program.output.costs):
        raise _no_rule_takes_costs(old_terminals, scored, settings)

    row_groups, present = all_rows.by_terminal(program), _known_present(program.root)
    _warn_of_unreached(
        [terminal for terminal, rows in zip(old_terminals, row_groups, strict=True) if not rows.size], frame
    )
    new_terminals = _recounted(old_terminals, row_groups, all_rows.training, free, scored)
    hole_rows = [HoleRows(row_groups[index], present[index]) for index in holes]
    trees, training, chosen_costs = grow_holes(
        hole_rows, all_rows.training, settings, progress, written=new_terminals
    )
    if chosen_costs:
        new_terminals = _recounted(old_terminals, row_groups, training, free, scored)
    for index, tree in zip(holes, trees, strict=True):
        root = tree.root if tree else nodes.Leaf(all_rows.leaf().value, rows=0.0, reason=_UNREACHED_REASON)
        new_terminals[index] = with_comments(root, comment_lines(old_terminals[index].comments))
    if training.monotone is not None:
        new_terminals = _kept_monotone(training, training.monotone, new_terminals, {*free, *holes})

    fitted = training.program(_with_terminals(program.root, new_terminals))
    if training.monotone is not None:
        require_monotone(fitted, training.monotone)
    if gives_costs:
        _warn_of_kept_answers(new_terminals, {*free, *cut, *holes}, scored, numbers, training.output.costs)
    if len(whole.outputs) > 1:
        fitted = _among_outputs(whole, fitted, new_terminals)
    inputs, unlisted = with_seen_values(fitted, whole, output, all_rows.value_counts)
    fitted = replace(fitted, inputs=inputs)
    frame.warn_of_spellings(fitted)
    leaves = [
        (number, old, new)
        for number, old, new in zip(numbers, old_terminals, new_terminals, strict=True)
        if isinstance(old, nodes.Leaf) and isinstance(new, nodes.Leaf)
    ]
    moved = [
        MovedAnswer(number, old.at.line, old.value, new.value)
        for number, old, new in leaves
        if old.value != new.value
    ]
    return counted(fitted), RefitSummary(
        rows=all_rows.size,
        recounted=len(leaves),
        grown=sum(count_rules(new_terminals[index]) for index in holes),
        holes=len(holes),
        answers=tuple(moved),
        thresholds=tuple(thresholds),
        added_values=_added_values(whole, fitted),
        unlisted=tuple(unlisted),
        _could_move=bool(free),
        _chosen_costs=chosen_costs,
        _monotone=training.monotone,
    )


def _training_rows(
    whole: Program, program: Program, frame: Frame, column: str, settings: Settings
) -> TrainingRows:
    """Prepare the table for fitting one output. `program` is `whole` with just the output to fit."""
    # The other outputs are not known when the rules run.
    others = [other.name for other in whole.outputs if other != program.output and frame.has(other.name)]
    if settings.monotone is None:
        settings = _with_noted_constraints(settings, program, frame)
    rows = training_rows(frame, column, replace(settings, ignore=(*settings.ignore, *others)), program)
    params = rows.training.params
    if params.prune == "size" and params.max_leaves:
        # The folds would choose nothing, and no score is reported.
        return rows.with_training(replace(rows.training, params=replace(params, folds=0)))
    return rows


def _numbers_as_given(given: Program, is_cut: bool) -> list[int]:
    """Return the number that each terminal had in the given rules.

    A cut-off makes two of a score's `return`.
    """
    ends, numbers = list(terminals(given.root)), []
    for number, end in zip(terminal_numbers(ends), ends, strict=True):
        numbers += [number, number] if is_cut and isinstance(end, nodes.ScoreLeaf) else [number]
    return numbers


def _follows_counts(leaf: nodes.Leaf, costs: Costs) -> bool:
    """Tell whether the leaf has counts, and under these costs they favour no other answer."""
    if_wrong = {label: count * dict(costs).get(label, 1.0) for label, count in leaf.counts or ()}
    return bool(leaf.support) and leaf.value in if_wrong and if_wrong[leaf.value] == max(if_wrong.values())


def _differ(first: Costs, second: Costs) -> bool:
    """Tell whether two sets of costs differ. A cost of 1 is the same as none."""
    return {pair for pair in first if pair[1] != 1} != {pair for pair in second if pair[1] != 1}


def _no_rule_takes_costs(
    ends: Sequence[nodes.Terminal], scored: Collection[int], settings: Settings
) -> LearnError:
    """Return the error for costs that can change no rule, with its cause."""
    if any(
        isinstance(end, nodes.Leaf) and end.reason is None
        for index, end in enumerate(ends)
        if index not in scored
    ):
        cause = f"each answer was set by hand; add {option('answers', True)} to let the counts decide"
    elif scored:
        cause = "the rules test a score with more than one last threshold; change those tests by hand"
    else:
        cause = "each answer is computed or has a `because`; remove that where the counts should decide"
    return LearnError(f"{cutoff_option(settings)} can change no rule, since {cause}")


def _warn_of_kept_answers(
    ends: Sequence[nodes.Node],
    settled: Collection[int],
    scored: Collection[int],
    numbers: list[int],
    costs: Costs,
) -> None:
    """Name the rules that do not decide by the costs, unless they say why."""
    by_hand, by_score = [], []
    for index, end in enumerate(ends):
        if not isinstance(end, nodes.Leaf) or end.reason is not None or index in settled:
            continue
        name = f"rule {numbers[index]}" + (f" (line {end.at.line})" if end.at.line else "")
        if index in scored:
            by_score.append(name)
        elif end.support and not _follows_counts(end, costs):
            by_hand.append(name)
    if by_hand:
        warn(
            f"kept the hand-set answer of {_first_few(by_hand, _MAX_LINES_NAMED)}, "
            "though the counts and costs favour another; "
            f"{option('answers', True)} changes it, and a `because` says why not"
        )
    if by_score:
        warn(
            f"kept the hand-written test of a score above {_first_few(by_score, _MAX_LINES_NAMED)}; "
            "change it by hand, or say with `because` why it stays"
        )


def _added_values(old: Program, new: Program) -> dict[str, tuple[Value, ...]]:
    """Return, by input or output, the values that its list has gained."""
    before: list[nodes.Input | nodes.Output] = [*old.inputs, *old.outputs]
    after: list[nodes.Input | nodes.Output] = [*new.inputs, *new.outputs]
    listed = {declared.name: set(declared.values or ()) for declared in before}
    added = {
        declared.name: tuple(value for value in declared.values or () if value not in listed[declared.name])
        for declared in after
        if declared.name in listed
    }
    return {name: values for name, values in added.items() if values}


def _first_few_values(values: Sequence[Value]) -> str:
    return _first_few([format_value(value) for value in values], _MAX_VALUES_NAMED)


def _first_few(items: Sequence[str], most: int) -> str:
    named = ", ".join(items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most:,} more"


def _with_terminals(root: nodes.Node, new_terminals: Iterable[nodes.Node]) -> nodes.Node:
    """Return the tree with its terminals replaced, in order."""
    replacements = iter(new_terminals)
    return map_tree(root, lambda _: next(replacements))


def _with_noted_constraints(settings: Settings, program: Program, frame: Frame) -> Settings:
    """Add to the settings the monotone constraints that the file's comment records."""
    directions, positive = noted_constraints(program.output)
    directions = {name: way for name, way in directions.items() if name in program.kinds or frame.has(name)}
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
    training: TrainingSet, monotone: Monotone, new_terminals: list[nodes.Node], free: Collection[int]
) -> list[nodes.Node]:
    """Pool the rules that are out of order. Only those in the `free` terminals may change their answer."""
    assert training.declared is not None
    ends = [(place, end) for place, new in enumerate(new_terminals) for end in terminals(new)]
    free = {index for index, (place, _) in enumerate(ends) if place in free}
    pooled = pool_violators(
        training.program(_with_terminals(training.declared.root, new_terminals)), monotone, free
    )
    replacements = (pooled.get(index, end) for index, (_, end) in enumerate(ends))
    return [_with_terminals(new, replacements) for new in new_terminals]


def _choose_output(program: Program, frame: Frame, target: str | None) -> tuple[str, str]:
    """Return the output to fit, and the column of its true values."""
    names = [output.name for output in program.outputs]
    if len(names) == 1:
        return names[0], names[0] if target is None else target
    if target is None:
        choices = [(name, name) for name in names if frame.has(name)]
    else:
        choices = [
            (name, target.removeprefix(f"{name}=")) for name in names if f"{target}=".startswith(f"{name}=")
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
        return replace(leaf, counts=None, rows=0.0)
    fresh = rows.leaf()
    if is_scored:
        # Counts would take the place of the score's probabilities.
        return replace(leaf, counts=None, rows=fresh.support)
    leaf = replace(leaf, counts=fresh.counts, rows=fresh.rows)
    if is_free and not _follows_counts(leaf, rows.training.output.costs):
        return replace(leaf, value=fresh.value)
    return leaf


def _warn_of_unreached(old_terminals: list[nodes.Terminal], frame: Frame) -> None:
    """Warn of these terminals, which no row reaches."""
    for kind, what, outcome in (
        (nodes.Leaf, "`return`", "keeps its prediction, with `rows 0` and no counts"),
        (nodes.Hole, "`learn`", "gets the prediction for the whole table"),
    ):
        if lines := [str(terminal.at.line) for terminal in old_terminals if isinstance(terminal, kind)]:
            named = _first_few(lines, _MAX_LINES_NAMED)
            place = "" if lines[0] == "0" else f" ({'lines' if len(lines) > 1 else 'line'} {named})"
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
