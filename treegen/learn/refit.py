"""Fitting hand-written rules to a table: fresh counts on each leaf, and a learned tree in each hole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.fit import Progress
from treegen.learn.pooling import pool_violators, require_monotone, without_pooling_note
from treegen.learn.rows import TrainingRows, training_rows
from treegen.learn.settings import Settings
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import complement, fold_condition, without_not
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import (
    NO_COMMENTS,
    And,
    Atom,
    Condition,
    Decision,
    Guard,
    Hole,
    IsMissing,
    Leaf,
    MultiLeaf,
    Node,
    Program,
    Result,
    Terminal,
)
from treegen.rules.ast.walk import comment_lines, map_tree, terminals, visit_branches, with_comments
from treegen.rules.monotone import Monotone, noted_constraints
from treegen.rules.options import find_label
from treegen.rules.stamp import counted
from treegen.rules.syntax.literals import format_name
from treegen.tables.frame import Frame

_MAX_LINES_NAMED = 10


@dataclass(frozen=True)
class Refit:
    program: Program
    rows: int
    recounted: int
    changed_predictions: int
    holes: int
    grown_rules: int
    monotone: Monotone | None


def refit(
    program: Program,
    frame: Frame,
    settings: Settings,
    *,
    target: str | None = None,
    answers: bool = False,
    progress: Progress | None = None,
) -> Refit:
    """With `answers`, each leaf that has no `because` also takes the prediction of its rows.

    Of several outputs, `target` picks one by its name, or as `OUTPUT=COLUMN`.
    """
    whole, (output, column) = program, _choose_output(program, frame, target)
    program = queries.for_output(whole, output)
    # The other outputs are not known when the rules run.
    others = [each.name for each in whole.outputs if each.name != output and frame.has(each.name)]
    if settings.monotone is None:
        settings = _with_noted_constraints(settings, program, frame)
    everything = training_rows(frame, column, replace(settings, ignore=(*settings.ignore, *others)), program)
    training = everything.training
    old_terminals = list(terminals(program.root))
    has_answers = any(isinstance(end, Leaf) and end.reason is None for end in old_terminals)
    if training.output.costs != program.output.costs and has_answers and not answers:
        warn(f"the rules keep their predictions under the new costs; {option('answers', True)} changes them")
    row_groups = everything.by_terminal(program)
    _warn_of_unreached(
        [terminal for terminal, rows in zip(old_terminals, row_groups, strict=True) if not rows.size], frame
    )

    new_terminals: list[Node] = []
    for terminal, rows, present in zip(old_terminals, row_groups, _known_present(program.root), strict=True):
        if isinstance(terminal, Hole):
            new_terminals.append(
                with_comments(_grow(everything, rows, present, progress), comment_lines(terminal.comments))
            )
        else:
            new_terminals.append(
                _recount(terminal, training, rows, answers) if isinstance(terminal, Leaf) else terminal
            )
    if training.monotone is not None:
        new_terminals = _kept_monotone(training, training.monotone, old_terminals, new_terminals, answers)
    pairs = list(zip(old_terminals, new_terminals, strict=True))
    leaves = [(old, new) for old, new in pairs if isinstance(old, Leaf) and isinstance(new, Leaf)]
    grown = [new for old, new in pairs if isinstance(old, Hole)]
    fitted = training.program(_replaced(program.root, new_terminals))
    if training.monotone is not None:
        require_monotone(fitted, training.monotone)
    return Refit(
        counted(_among_outputs(whole, fitted, new_terminals) if whole.outputs[1:] else fitted),
        rows=everything.size,
        recounted=len(leaves),
        changed_predictions=sum(old.value != new.value for old, new in leaves),
        holes=len(grown),
        grown_rules=sum(1 for root in grown for _ in terminals(root)),
        monotone=training.monotone,
    )


def _replaced(root: Node, new_terminals: Iterable[Node]) -> Node:
    replacements = iter(new_terminals)
    return map_tree(root, lambda _: next(replacements))


def _with_noted_constraints(settings: Settings, program: Program, frame: Frame) -> Settings:
    directions, positive = noted_constraints(program.output)
    directions = {name: way for name, way in directions.items() if name in program.kinds or frame.has(name)}
    if not directions:
        return settings
    if settings.positive is None or positive is None:
        return replace(settings, monotone=directions, positive=positive)
    # The other class may be given, for a cutoff. Its probability goes the other way.
    labels = queries.labels(program) or (False, True)
    if len({find_label("positive", each, labels, LearnError) for each in (settings.positive, positive)}) > 1:
        directions = {name: "up" if direction == "down" else "down" for name, direction in directions.items()}
    return replace(settings, monotone=directions)


def _kept_monotone(
    training: TrainingSet,
    monotone: Monotone,
    old_terminals: list[Terminal],
    new_terminals: list[Node],
    answers: bool,
) -> list[Node]:
    assert training.declared is not None
    ends = [
        (old, end) for old, new in zip(old_terminals, new_terminals, strict=True) for end in terminals(new)
    ]
    free = {
        index
        for index, (old, _) in enumerate(ends)
        if isinstance(old, Hole) or (answers and old.reason is None)
    }
    pooled = pool_violators(
        training.program(_replaced(training.declared.root, new_terminals)), monotone, free
    )
    replacements = (pooled.get(index, end) for index, (_, end) in enumerate(ends))
    return [_replaced(new, replacements) for new in new_terminals]


def _choose_output(program: Program, frame: Frame, target: str | None) -> tuple[str, str]:
    """The output to fit, and the column of its true values."""
    names = [each.name for each in program.outputs]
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


def _among_outputs(whole: Program, fitted: Program, new_terminals: list[Node]) -> Program:
    """The whole program, with one output as `fitted` has it. A grown rule leaves the others missing."""
    place = [each.name for each in whole.outputs].index(fitted.output.name)
    replacements = iter(new_terminals)
    if any(isinstance(end, Hole) for end in terminals(whole.root)):
        warn(f"learned rules set only {format_name(fitted.output.name)}, and leave the other outputs missing")

    def rebuilt(old: Terminal) -> Node:
        def joined(new: Terminal) -> Terminal:
            if isinstance(new, Guard | Hole | MultiLeaf):
                return new
            results: list[Result] = (
                [*old.results] if isinstance(old, MultiLeaf) else [MISSING] * len(whole.outputs)
            )
            results[place] = replace(new, reason=None, comments=NO_COMMENTS)
            return MultiLeaf(tuple(results), new.reason, at=new.at, comments=new.comments)

        return map_tree(next(replacements), joined)

    outputs = (*whole.outputs[:place], fitted.output, *whole.outputs[place + 1 :])
    return replace(fitted, outputs=outputs, root=map_tree(whole.root, rebuilt), expects=whole.expects)


def _recount(leaf: Leaf, training: TrainingSet, rows: TrainingRows, answers: bool) -> Leaf:
    leaf = without_pooling_note(leaf)
    if not rows.size:
        return replace(leaf, counts=None, rows=0.0)
    fresh = rows.leaf()
    costs = dict(training.output.costs)
    stakes = {label: count * costs.get(label, 1.0) for label, count in fresh.counts or ()}
    is_tied = bool(stakes) and stakes.get(leaf.value) == stakes[fresh.value]
    value = fresh.value if answers and leaf.reason is None and not is_tied else leaf.value
    return replace(leaf, value=value, counts=fresh.counts, rows=fresh.rows)


def _grow(
    everything: TrainingRows, rows: TrainingRows, present: frozenset[str], progress: Progress | None
) -> Node:
    if rows.size:
        return rows.learn(progress, present).root
    return Leaf(everything.leaf().value, rows=0.0, reason="No training row came here")


def _warn_of_unreached(old_terminals: list[Terminal], frame: Frame) -> None:
    for kind, what, outcome in (
        (Leaf, "`return`", "keeps its prediction, with `rows 0`"),
        (Hole, "`learn`", "gets the prediction for the whole table"),
    ):
        if lines := [str(terminal.at.line) for terminal in old_terminals if isinstance(terminal, kind)]:
            named = ", ".join(lines[:_MAX_LINES_NAMED]) + ", …" * (len(lines) > _MAX_LINES_NAMED)
            place = "" if lines[0] == "0" else f" ({'lines' if lines[1:] else 'line'} {named})"
            subject = "each" if lines[1:] else "it"
            warn(f"no row of {frame.origin} reaches {plural(len(lines), what)}{place}: {subject} {outcome}")


def _known_present(root: Node) -> list[frozenset[str]]:
    """For each terminal, the names that the conditions above it prove to be present."""
    found: list[frozenset[str]] = [] if isinstance(root, Decision) else [frozenset()]
    # By depth: what is known on arriving at the next branch of the open decision.
    known: list[frozenset[str]] = [frozenset()]
    for branch, _, _, depth in visit_branches(root):
        inside = known[depth]
        if branch.condition is not None:
            known[depth] |= _needs_present(complement(branch.condition))
            inside |= _needs_present(without_not(branch.condition))
        known[depth + 1 :] = [inside]
        if not isinstance(branch.body, Decision):
            found.append(inside)
    return found


def _needs_present(condition: Condition) -> frozenset[str]:
    def combine(part: Condition, inner: list[frozenset[str]]) -> frozenset[str]:
        if isinstance(part, Atom):
            return frozenset(() if isinstance(part, IsMissing) and not part.negated else (part.name,))
        return inner[0].union(*inner) if isinstance(part, And) else inner[0].intersection(*inner)

    return fold_condition(condition, combine)
