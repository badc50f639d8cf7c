"""Which answers of written rules `refit` may change, and by what: costs, or a policy of actions."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import LearnError, first_few, option, warn
from treegen.learn.actions import Policy, current_policy, evident_order, with_actions, with_new_cutoffs
from treegen.learn.cutoffs import MovedThreshold, cutoff_option, cutoff_rules, follows_counts, with_cutoff
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import Costs
from treegen.learn.learner import TrainingRows
from treegen.learn.refit_summary import MAX_LINES_NAMED
from treegen.learn.settings import Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import hole_indices, terminal_numbers, terminals
from treegen.rules.marks import learned_terminals
from treegen.rules.options import default_positive, find_label
from treegen.rules.syntax.literals import format_value


class Deciding(NamedTuple):
    """The rules with their tests of scores brought in line with the settings, and what may still move."""

    whole: Program
    program: Program
    """`whole` with just the output to fit."""
    free: set[int]
    """The terminals whose answer is to follow their new counts."""
    numbers: list[int]
    """The number of each terminal, for messages."""
    thresholds: list[MovedThreshold]
    policy: Policy | None = None


def by_costs(
    given: Program, output: str, training: TrainingSet, settings: Settings, answers: bool
) -> Deciding:
    """Let new costs move the answers that followed their counts. With `answers`, any may move."""
    gives_costs = settings.cutoff is not None or bool(settings.costs)
    whole, thresholds = given, list[MovedThreshold]()
    if gives_costs and not training.data.is_regression:
        whole, thresholds = with_cutoff(given, output, settings)
    program = queries.for_output(whole, output)
    learned = learned_terminals(whole) if gives_costs else ()
    free = {
        index
        for index, leaf in _open_rules(program).items()
        if answers or index in learned or (gives_costs and follows_counts(leaf, program.output.costs))
    }
    is_moved = free or hole_indices(program.root) or (gives_costs and cutoff_rules(whole, output))
    if not is_moved and _differ(training.output.costs, program.output.costs):
        raise _no_rule_moves(program, settings)
    numbers = _numbers_as_given(queries.for_output(given, output), whole is not given)
    return Deciding(whole, program, free, numbers, thresholds)


def by_policy(
    whole: Program, program: Program, rows: TrainingRows, settings: Settings, answers: bool
) -> Deciding:
    """Let new cut-offs move the actions that followed the old ones. With `answers`, any may move.

    `program` is `whole` with just the output to fit. If that has classes, they become the outcome.
    """
    outcomes, thresholds, has_ladder = rows.training.data.labels, list[MovedThreshold](), False
    if settings.costs:
        raise LearnError(
            f"an action is not right or wrong; use {option('cutoff')} in place of {option('costs')}"
        )
    if settings.cutoff and len(whole.outputs) > 1:
        raise LearnError(
            f"{option('cutoff')} picks the actions of a model with one output; edit these by hand"
        )
    former = policy = current_policy(program)
    if program.output.outcome is None:
        former = policy = Policy.given(settings, outcomes)
        listed = replace(program, outputs=(replace(program.output, values=outcomes),))
        whole = program = with_actions(listed, policy)
    elif settings.cutoff:
        policy = Policy.given(settings, outcomes, queries.labels(program))
        if settings.actions is None:
            order = evident_order(program, policy.positive) or _listed_order(program, rows, policy.positive)
            policy = policy._replace(actions=order)
        program, thresholds, has_ladder = with_new_cutoffs(program, policy)
        whole = program
    if policy is None and (answers or hole_indices(program.root)):
        raise no_cutoffs_error()
    learned = learned_terminals(whole) if settings.cutoff else ()
    free = {
        index
        for index, leaf in _open_rules(program).items()
        if answers or index in learned or (settings.cutoff and former and former.is_followed_by(leaf))
    }
    if settings.cutoff and policy != former and not (free or has_ladder or hole_indices(program.root)):
        raise _no_rule_moves(program, settings)
    return Deciding(whole, program, free, terminal_numbers(terminals(program.root)), thresholds, policy)


def no_cutoffs_error() -> LearnError:
    cutoff = option("cutoff", placeholder="X,...")
    return LearnError(f"picking actions needs {cutoff} and {option('positive', placeholder='LABEL')}")


def in_order_of_risk(policy: Program, rows: TrainingRows, settings: Settings) -> nodes.Output:
    """Return the output with its actions by their rate of the positive class. Those with none come last."""
    outcomes, totals = rows.training.data.labels, dict(rows.leaf().counts or ())
    positive = default_positive(outcomes, {}, totals)
    if settings.positive is not None:
        positive = find_label("positive", settings.positive, outcomes, LearnError)
    rates = _action_rates(policy, rows, positive) if len(outcomes) == 2 else {}
    actions = sorted(queries.labels(policy), key=lambda action: rates.get(action, math.inf))
    return replace(policy.output, values=tuple(actions))


def _action_rates(program: Program, rows: TrainingRows, positive: Value) -> dict[Value, float]:
    """Return the rate of a class among the rows of each action that has any, in the order of their list.

    A rule with a `because` is left out, since it need not follow the risk.
    """
    totals: dict[Value, Counter[Value]] = {action: Counter() for action in queries.labels(program)}
    for end, group in zip(terminals(program.root), rows.by_terminal(program), strict=True):
        if isinstance(end, nodes.Leaf) and end.reason is None and group.size:
            totals[end.value].update(dict(group.leaf().counts or ()))
    return {action: counts[positive] / counts.total() for action, counts in totals.items() if counts.total()}


def _listed_order(program: Program, rows: TrainingRows, positive: Value) -> tuple[Value, ...]:
    """Return the output's list of actions. Raises unless their rates in the table rise in that order."""
    rates = list(_action_rates(program, rows, positive).values())
    if rates != sorted(rates):
        raise LearnError(
            f"the rate of {format_value(positive)} does not rise along the output's list of actions; give "
            f"them from its lowest rate to its highest, with {option('actions', placeholder='A,B,...')}"
        )
    return queries.labels(program)


def scored_rules(program: Program) -> set[int]:
    """Return the indices of the terminals that take their probabilities from a score."""
    return {index for index, score in enumerate(queries.probability_scores(program)) if score}


def _open_rules(program: Program) -> dict[int, nodes.Leaf]:
    """Return, by index, the constant rules that neither give a reason nor stand on a score."""
    scored = scored_rules(program)
    return {
        index: end
        for index, end in enumerate(terminals(program.root))
        if isinstance(end, nodes.Leaf) and end.reason is None and index not in scored
    }


def require_listed_actions(program: Program) -> None:
    """Raise if a rule that was left as written, or an example, has an action that the new list lacks."""
    kept = [(end.at, end.value) for end in terminals(program.root) if isinstance(end, nodes.Leaf)]
    kept += [
        (expect.at, value) for expect in program.expects for _, value in expect.wanted if value is not None
    ]
    for at, action in kept:
        if action not in queries.labels(program):
            raise LearnError(
                f"{f'line {at.line}' if at.line else 'a rule'} keeps {format_value(action)}, which "
                f"{option('actions')} leaves out; change it by hand"
            )


def _numbers_as_given(given: Program, is_cut: bool) -> list[int]:
    """Return the number that each terminal had in the given rules.

    A cut-off makes two of a score's `return`.
    """
    ends, numbers = list(terminals(given.root)), []
    for number, end in zip(terminal_numbers(ends), ends, strict=True):
        numbers += [number, number] if is_cut and isinstance(end, nodes.ScoreLeaf) else [number]
    return numbers


def _differ(first: Costs, second: Costs) -> bool:
    """Tell whether two sets of costs differ. A cost of 1 is the same as none."""
    return {pair for pair in first if pair[1] != 1} != {pair for pair in second if pair[1] != 1}


def _no_rule_moves(program: Program, settings: Settings) -> LearnError:
    """Return the error for costs or cut-offs that can change no rule, with its cause."""
    if _open_rules(program):
        cause = f"each answer was set by hand; add {option('answers', True)} to let the counts decide"
    elif scored_rules(program):
        cause = "the rules test a score with more than one last threshold; change those tests by hand"
    else:
        cause = "each answer is computed or has a `because`; remove that where the counts should decide"
    return LearnError(f"{cutoff_option(settings)} can change no rule, since {cause}")


def _follows(leaf: nodes.Leaf, policy: Policy | None, costs: Costs) -> bool:
    return policy.is_followed_by(leaf) if policy else follows_counts(leaf, costs)


def _rule_name(deciding: Deciding, index: int, end: nodes.Leaf) -> str:
    return f"rule {deciding.numbers[index]}" + (f" (line {end.at.line})" if end.at.line else "")


def warn_of_outdated_answers(ends: Sequence[nodes.Node], deciding: Deciding, costs: Costs) -> None:
    """Name the kept answers that followed their former counts, and go against their new ones."""
    program, policy = deciding.program, deciding.policy
    if program.output.outcome and policy is None:
        return
    outdated = [
        _rule_name(deciding, index, new)
        for index, old in _open_rules(program).items()
        if index not in deciding.free
        and isinstance(new := ends[index], nodes.Leaf)
        and queries.has_counts(new)
        and _follows(old, policy, program.output.costs)
        and not _follows(new, policy, costs)
    ]
    if outdated:
        warn(
            f"kept the answer of {first_few(outdated, MAX_LINES_NAMED)}, which the new counts no longer "
            f"favour; {option('answers', True)} changes it, and a `because` says why not"
        )


def warn_of_kept_answers(ends: Sequence[nodes.Node], deciding: Deciding, costs: Costs) -> None:
    """Name the rules that do not decide by the costs or the policy, unless they say why."""
    program, policy, scored = deciding.program, deciding.policy, scored_rules(deciding.program)
    # Of a policy, any rule with no counts takes a score's probabilities, whether it tests them or not.
    on_cutoffs = scored if policy else cutoff_rules(deciding.whole, program.output.name)
    by_hand, by_score = [], []
    for index, (old, end) in enumerate(zip(terminals(program.root), ends, strict=True)):
        is_settled = index in deciding.free or index in on_cutoffs or isinstance(old, nodes.Hole)
        if not isinstance(end, nodes.Leaf) or end.reason is not None or is_settled:
            continue
        name = _rule_name(deciding, index, end)
        if index in scored:
            by_score.append(name)
        elif end.support and not _follows(end, policy, costs):
            by_hand.append(name)
    if by_hand:
        warn(
            f"kept the hand-set answer of {first_few(by_hand, MAX_LINES_NAMED)}, "
            f"though the counts and {'cut-offs' if policy else 'costs'} favour another; "
            f"{option('answers', True)} changes it, and a `because` says why not"
        )
    if by_score:
        warn(
            f"kept the hand-written test of a score above {first_few(by_score, MAX_LINES_NAMED)}; "
            "change it by hand, or say with `because` why it stays"
        )
