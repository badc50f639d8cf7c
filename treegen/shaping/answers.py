"""Setting what a rule answers and why, and the cut-offs by which the other rules answer."""

from dataclasses import dataclass, replace

from treegen.errors import TreegenError, plural
from treegen.learn.actions import current_policy
from treegen.learn.answers import no_cutoffs_error, scored_rules
from treegen.learn.cutoffs import cutoff_of
from treegen.learn.refit import recut
from treegen.learn.settings import Settings, read_cutoffs
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import MISSING, results
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import with_lines_above
from treegen.rules.options import find_label
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value
from treegen.shaping import merging
from treegen.shaping.following import following_rules, recounted
from treegen.shaping.places import Place, find_place, with_subtree
from treegen.shaping.sides import storable, typed_value
from treegen.shaping.workbench import Workbench


@dataclass(frozen=True)
class OutputAnswer:
    """What a rule gives one output."""

    output: str
    kind: Kind
    value: Value | None
    """None if it is missing or computed."""
    text: str
    """As it stands after `return`. For a hole that is "learn"."""
    is_computed: bool
    choices: tuple[Value, ...]
    """The classes or actions. Empty for a number."""


@dataclass(frozen=True)
class Answer:
    """What a rule says."""

    outputs: tuple[OutputAnswer, ...]
    reason: str | None
    follows_counts: bool
    """Whether the answer will change with the rule's rows."""
    can_follow_counts: bool


@dataclass(frozen=True)
class Cutoffs:
    """Above each of these probabilities of the class `positive`, a row gets the next of the `answers`."""

    values: tuple[float, ...]
    """Empty if the file does not say, or decides at more than one place in different ways."""
    positive: Value
    answers: tuple[Value, ...]
    """The two classes, or a policy's actions. There is one more than there are cut-offs to set."""


def answer_at(bench: Workbench, program: Program, node: str) -> Answer:
    """Read the rule at a node."""
    place, rule = _rule(program, node)
    outputs = []
    for single, result in zip(queries.each_output(program), _results(program, rule), strict=True):
        output = single.output
        choices = (
            (False, True) if output.kind == "boolean" and output.values is None else queries.labels(single)
        )
        value = result.value if isinstance(result, nodes.Leaf) else None
        text = "learn" if isinstance(rule, nodes.Hole) else _text(program, result)
        is_computed = value is None and text not in ("missing", "learn")
        outputs.append(OutputAnswer(output.name, output.kind, value, text, is_computed, choices))
    reason = None if isinstance(rule, nodes.Hole) else rule.reason
    follows = place.ends.start in following_rules(bench, program)
    return Answer(tuple(outputs), reason, follows, _obstacle(bench, program, place) is None)


def set_answer(
    bench: Workbench, program: Program, node: str, value: object, output: str | None = None
) -> Program:
    """Give a rule an answer: a value, a text that spells one, or None for missing.

    Of several outputs, `output` names one. By default it is the one that is shaped.
    """
    before, program = program, bench.declared(program)
    if output is None and len(program.outputs) > 1:
        output = bench.output(program)
    declared = queries.for_output(program, output).output
    result: nodes.Result = MISSING
    if value is not None and declared.values is not None:
        result = nodes.Leaf(find_label("the answer", value, declared.values, TreegenError))
    elif value is not None:
        result = nodes.Leaf(typed_value(value, declared.kind, declared.name))
    rule = _answering(program, _rule(program, node)[1], declared.name, result)
    return recounted(bench, before, with_subtree(program, node, rule), ())


def follow_counts(bench: Workbench, program: Program, node: str) -> Program:
    """Let a rule's counts decide its answer, now and as its rows change. A reason becomes a comment."""
    before, program = program, bench.declared(program)
    place, rule = _rule(program, node)
    if (obstacle := _obstacle(bench, before, place)) is not None:
        raise obstacle
    fresh = bench.rows_at(before, node).leaf()
    shaped = queries.for_output(program, bench.output(program))
    policy = current_policy(shaped) if shaped.output.outcome else None
    leaf = replace(fresh, value=policy.action(fresh)) if policy else fresh
    comments = with_lines_above(list(merging.reason_notes(program, rule)), rule.comments)
    # It is a new rule, and no longer the one that was written there.
    rule = replace(
        _answering(program, rule, shaped.output.name, leaf), reason=None, comments=comments, at=nodes.NOWHERE
    )
    return recounted(bench, before, with_subtree(program, node, rule), [place.ends.start])


def set_reason(bench: Workbench, program: Program, node: str, reason: str | None) -> Program:
    """Give a rule its `because`, which keeps its answer from following its counts. A blank removes it."""
    rule = _rule(program, node)[1]
    if isinstance(rule, nodes.Hole):
        raise TreegenError("a `learn` has no answer to give a reason for; set its answer first")
    return recounted(
        bench, program, with_subtree(program, node, replace(rule, reason=typed_reason(reason))), ()
    )


def typed_reason(reason: object) -> str | None:
    """Read the text of a `because`. A blank one is none."""
    if reason is not None and not isinstance(reason, str):
        raise TreegenError(f"a reason is text, not {type(reason).__name__}")
    return storable(reason) if reason and not reason.isspace() else None


def cutoffs_of(bench: Workbench, program: Program) -> Cutoffs | None:
    """Read the cut-offs. None unless there are true values of two classes, which a cut-off needs."""
    if not bench.has_truth(program) or len((sample := bench.sample(program)).labels) != 2:
        return None
    shaped = queries.for_output(bench.declared(program), bench.output(program))
    assert sample.positive is not None
    if shaped.output.outcome is None:
        (other,) = (label for label in sample.labels if label != sample.positive)
        cutoff = cutoff_of(shaped, sample.positive, other)
        return Cutoffs(() if cutoff is None else (cutoff,), sample.positive, (other, sample.positive))
    if (policy := current_policy(shaped)) is None:
        return Cutoffs((), sample.positive, queries.labels(shaped))
    return Cutoffs(policy.cutoffs, policy.positive, policy.actions)


def set_cutoffs(bench: Workbench, program: Program, cutoffs: object, positive: object = None) -> Program:
    """Decide at other cut-offs, given as numbers or as text such as "0.1, 0.3", as `refit` would.

    They are probabilities of `positive`, by default the class that `cutoffs_of` names.
    A scorecard keeps its points.
    """
    bench.prepared(program)
    if (current := cutoffs_of(bench, program)) is None:
        raise TreegenError("a cut-off needs true values of two classes")
    labels = bench.sample(program).labels
    label = current.positive if positive is None else find_label("positive", positive, labels, TreegenError)
    values = read_cutoffs(cutoffs)
    if len(values) != len(current.answers) - 1:
        listed = ", ".join(map(format_value, current.answers))
        raise TreegenError(
            f"give {plural(len(current.answers) - 1, 'cut-off')}, not {len(values)}: "
            f"one lies between each two of {listed}"
        )
    settings = Settings(cutoff=values, positive=label)
    return bench.finished(program, recut(bench.prepared(program, settings), settings))


def _rule(program: Program, node: str) -> tuple[Place, nodes.Terminal]:
    place = find_place(program, node)
    if isinstance(rule := place.subtree, nodes.Decision):
        raise TreegenError(
            "this node has branches, and only a rule has an answer; choose one, or prune the node"
        )
    return place, rule


def _results(program: Program, rule: nodes.Terminal) -> tuple[nodes.Result, ...]:
    return results(rule) or (MISSING,) * len(program.outputs)


def _text(program: Program, result: nodes.Result) -> str:
    if isinstance(result, nodes.Leaf):
        return format_value(result.value)
    if isinstance(result, nodes.ScoreLeaf):
        return format_name(result.name)
    return "missing" if result.expression is None else format_expression(result.expression, program.anonymous)


def _answering(program: Program, rule: nodes.Terminal, output: str, new: nodes.Result) -> nodes.Rule:
    """Return the rule with one output's result replaced. Its figures, reason and comments stay."""
    given, place = list(_results(program, rule)), [each.name for each in program.outputs].index(output)
    if isinstance(old := given[place], nodes.Leaf) and isinstance(new, nodes.Leaf) and new.support is None:
        new = replace(new, counts=old.counts, rows=old.rows, sd=old.sd)
    given[place] = new
    changed = nodes.MultiLeaf(tuple(given)) if len(given) > 1 else new
    reason = merging.reason_of(rule)
    return replace(changed, reason=reason, at=rule.at, comments=rule.comments)


def _obstacle(bench: Workbench, program: Program, place: Place) -> TreegenError | None:
    """Say why a rule's counts cannot decide its answer, if they cannot."""
    if not bench.has_truth(program):
        return TreegenError(f"{bench.frame.origin} has no true values, so there are no counts to follow")
    shaped = queries.for_output(bench.declared(program), bench.output(program))
    if shaped.output.outcome is not None and current_policy(shaped) is None:
        return no_cutoffs_error()
    if place.ends.start in scored_rules(shaped):
        return TreegenError("this rule goes by a score, and has no counts of its own; move the cut-off")
    if not (bench.reached(program) == place.ends.start).any():
        return TreegenError(
            f"no row of {bench.frame.origin} reaches this rule, so there are no counts to follow"
        )
    return None
