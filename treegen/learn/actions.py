"""A policy of actions over a model of an outcome: which action a probability gets, and the rules that say so.

    if chance_bad > 0.3:
        return "decline"
    elif chance_bad > 0.1:
        return "refer"
    else:
        return "approve"

A rule with counts gets the action of its own rate instead.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import LearnError, option, warn
from treegen.learn.cutoffs import MovedThreshold, cutoff_pair, follows_counts, probability_name
from treegen.learn.settings import Settings, check_cutoffs, read_cutoffs
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import comment_lines, decision, fold_tree, visit_branches, with_comments
from treegen.rules.options import find_label
from treegen.rules.recipe import settings_of, with_settings
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.table import to_number
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value, unused_name


class Policy(NamedTuple):
    """Each cut-off that the probability of `positive` is above moves a row on to the next action."""

    actions: tuple[Value, ...]
    cutoffs: tuple[float, ...]
    positive: Value

    @classmethod
    def given(cls, settings: Settings, outcomes: Sequence[Value], listed: tuple[Value, ...] = ()) -> "Policy":
        """Read the policy from the settings. Without actions there, it has the `listed` ones."""
        actions, cutoffs = settings.actions or listed, settings.cutoff or ()
        check_cutoffs(cutoffs, actions)
        if len(outcomes) > 2:
            raise LearnError(f"{option('cutoff')} needs two classes, and there are {len(outcomes)}")
        return cls(actions, cutoffs, find_label("positive", settings.positive, outcomes, LearnError))

    @classmethod
    def noted(cls, program: Program) -> "Policy | None":
        """Read the policy in the recipe, unless the actions no longer suit it."""
        for setting in settings_of(program, "cutoff"):
            with suppress(LearnError):
                positive = find_label("positive", setting.label, queries.outcomes(program), LearnError)
                policy = cls(queries.labels(program), read_cutoffs(setting.values), positive)
                check_cutoffs(policy.cutoffs, policy.actions)
                return policy
        return None

    def declared_in(self, program: Program) -> Program:
        """Return a program of one output with these actions, and the cut-offs in its recipe."""
        output = replace(program.output, kind=nodes.kind_of(self.actions[0]), values=self.actions)
        line = nodes.Setting("cutoff", (), self.cutoffs, self.positive)
        return with_settings(replace(program, outputs=(output,)), [line])

    def __str__(self) -> str:
        steps = (
            f"{format_value(action)} up to {format_value(cutoff)}"
            for action, cutoff in zip(self.actions, self.cutoffs, strict=False)
        )
        return (
            f"By the probability of {format_value(self.positive)}: {', '.join(steps)}, "
            f"and {format_value(self.actions[-1])} above that."
        )

    def action(self, leaf: nodes.Leaf) -> Value:
        """Return the action for the rate in a leaf's counts."""
        (rate,) = leaf.probabilities((self.positive,))
        return self.actions[bisect_left(self.cutoffs, rate)]

    def is_followed_by(self, leaf: nodes.Leaf) -> bool:
        return queries.has_counts(leaf) and leaf.value == self.action(leaf)

    def decided(self, end: nodes.Terminal) -> nodes.Terminal:
        """Give a rule the action of its counts, if it has any."""
        if isinstance(end, nodes.Leaf) and queries.has_counts(end):
            return replace(end, value=self.action(end))
        return end

    def branches(self, score: nodes.Score) -> list[nodes.Branch]:
        """Return the rules that pick the action by a score, the highest cut-off first."""
        name = probability_name(score, self.positive)
        tests = [None, *(nodes.Compare(name, ">", cutoff) for cutoff in self.cutoffs)]
        return [
            nodes.Branch(test, nodes.Leaf(action)) for test, action in zip(tests, self.actions, strict=True)
        ][::-1]


def with_actions(program: Program, policy: Policy) -> Program:
    """Turn a model of two classes into the policy, which keeps its probabilities.

    An answer that was set by hand becomes the last action if it is the positive class, and else the first.
    """
    given = program.output
    if given.kind == "date":
        raise LearnError(f"{option('actions')} needs classes that are text, numbers or booleans, not dates")
    outcome = nodes.Output(given.name, given.kind, queries.labels(program))
    name = unused_name("action", [given.name], [declared.name for declared in program.inputs])
    output = replace(given, name=name, costs=(), outcome=outcome)

    def renamed(value: Value | None) -> Value | None:
        return None if value is None else _sure_action(policy, value)

    expects = tuple(
        replace(expect, wanted=tuple((name, renamed(value)) for _, value in expect.wanted))
        for expect in program.expects
    )
    root = acting(program, policy)
    return policy.declared_in(replace(program, outputs=(output,), root=root, expects=expects))


def acting(program: Program, policy: Policy) -> nodes.Node:
    """Return the rules of a model of two classes, with the policy's actions for answers."""
    scores = {score.name: score for score in program.scores}

    def answer(end: nodes.Terminal) -> nodes.Node:
        if isinstance(end, nodes.ScoreLeaf):
            root = decision(_with_reason(policy.branches(scores[end.name]), end.reason))
            return with_comments(root, comment_lines(end.comments))
        if isinstance(end, nodes.ComputedLeaf) and end.expression is not None:
            place = f" on line {end.at.line}" if end.at.line else ""
            raise LearnError(
                f"the rule{place} computes its class, so {option('actions')} has no rate to go by"
            )
        if not isinstance(end, nodes.Leaf):
            return end
        if end.reason is None and follows_counts(end, program.output.costs):
            return policy.decided(end)
        return replace(end, value=_sure_action(policy, end.value))

    def rebuild(old: nodes.Decision, bodies: list[nodes.Node]) -> nodes.Node:
        branches = [replace(branch, body=body) for branch, body in zip(old.branches, bodies, strict=True)]
        if pair := cutoff_pair(old, program, 0):
            branches[-2:] = _in_place_of(branches[-2:], policy.branches(pair.score))
        return decision(branches)

    return fold_tree(program.root, answer, rebuild)


def _sure_action(policy: Policy, label: Value) -> Value:
    return policy.actions[-1 if label == policy.positive else 0]


def _with_reason(branches: list[nodes.Branch], reason: str | None) -> list[nodes.Branch]:
    return [
        replace(branch, body=replace(branch.body, reason=reason))
        for branch in branches
        if isinstance(branch.body, nodes.Leaf)
    ]


def _in_place_of(old: Sequence[nodes.Branch], new: Sequence[nodes.Branch]) -> list[nodes.Branch]:
    """Give new rules on a score the comments and reasons of the old ones that had the same action."""
    kept = {branch.body.value: branch for branch in old if isinstance(branch.body, nodes.Leaf)}
    branches = []
    for branch in new:
        assert isinstance(branch.body, nodes.Leaf)
        was = kept.get(branch.body.value, branch)
        assert isinstance(was.body, nodes.Leaf)
        branches.append(
            replace(was, condition=branch.condition, body=replace(was.body, counts=None, rows=None))
        )
    return branches


def with_new_cutoffs(program: Program, policy: Policy) -> tuple[Program, list[MovedThreshold], bool]:
    """Rewrite the rules that pick an action by a score. Also return what moved, and if there were any.

    A ladder that leaves out the first or the last action does so on purpose, and stays as it is.
    """
    ladders: list[MovedThreshold] = []
    listed, ends = set(queries.labels(program)), {policy.actions[0], policy.actions[-1]}
    needed = ends if ends <= listed else listed

    def rebuild(old: nodes.Decision, bodies: list[nodes.Node]) -> nodes.Node:
        branches = [replace(branch, body=body) for branch, body in zip(old.branches, bodies, strict=True)]
        if (ladder := _ladder(old, program, policy.positive)) is None:
            return decision(branches)
        was = old.branches[-len(ladder.actions) :]
        if not needed.issubset(ladder.actions):
            place = f" on line {was[0].at.line}" if was[0].at.line else ""
            lacking = format_value(min(needed.difference(ladder.actions)))
            warn(f"kept `{_tests(was)}`{place}, since it never gives {lacking}; change it by hand")
            return decision(branches)
        for branch in was:
            if isinstance(test := branch.condition, nodes.Compare) and test.alias is not None:
                raise LearnError(
                    f"the rules decide at `let {format_name(test.alias)}`, which {option('cutoff')} does not "
                    "rewrite; change that line, and leave the option out"
                )
        now = policy.branches(ladder.score)
        ladders.append(MovedThreshold(was[0].at.line, _tests(was), _tests(now)))
        return decision([*branches[: -len(was)], *_in_place_of(was, now)])

    root = fold_tree(program.root, lambda end: end, rebuild)
    moved = [ladder for ladder in ladders if ladder.old != ladder.new]
    return policy.declared_in(replace(program, root=root)), moved, bool(ladders)


def current_policy(program: Program) -> Policy | None:
    """Return the noted policy. If one ladder gives all its actions, that has the cut-offs, edited or not."""
    if (noted := Policy.noted(program)) is None:
        return None
    found = []
    for visit in visit_branches(program.root):
        if visit.place == 0 and (ladder := _ladder(visit.decision, program, noted.positive)):
            name = probability_name(ladder.score, noted.positive)
            tests = (branch.condition for branch in visit.decision.branches[-len(ladder.actions) :])
            found.append(
                [test.value for test in tests if isinstance(test, nodes.Compare) and test.name == name]
            )
    if len(found) == 1:
        with suppress(LearnError):
            check_cutoffs(cutoffs := tuple(sorted(map(to_number, found[0]))), noted.actions)
            return noted._replace(cutoffs=cutoffs)
    return noted


def evident_order(program: Program, positive: Value) -> tuple[Value, ...] | None:
    """Return the actions by a rising probability of `positive`, if the recipe or a ladder shows that."""
    if noted := Policy.noted(program):
        return noted.actions if noted.positive == positive else noted.actions[::-1]
    for visit in visit_branches(program.root):
        ladder = _ladder(visit.decision, program, positive) if visit.place == 0 else None
        if ladder and sorted(ladder.actions) == sorted(queries.labels(program)):
            return ladder.actions
    return None


class _Ladder(NamedTuple):
    """The last rules of a decision, where only thresholds on a score's probabilities pick between them."""

    score: nodes.Score
    actions: tuple[Value, ...]
    """One for each rule, by a rising probability of the positive class."""


def _ladder(node: nodes.Decision, program: Program, positive: Value) -> _Ladder | None:
    for score in program.scores:
        if len(score.labels) != 2 or positive not in score.labels:
            continue
        actions: list[Value] = []
        for branch in reversed(node.branches):
            match branch.condition, branch.body:
                case None, nodes.Leaf(action):
                    actions.append(action)
                case nodes.Compare(name, "<" | "<=" | ">" | ">=" as op), nodes.Leaf(action) if (
                    name in number_names(score)
                ):
                    takes_highest = (name == probability_name(score, positive)) == (op in (">", ">="))
                    actions.insert(len(actions) if takes_highest else 0, action)
                case _:
                    break
        if len(actions) > 1:
            return _Ladder(score, tuple(actions))
    return None


def _tests(branches: Sequence[nodes.Branch]) -> str:
    return ", ".join(format_expression(branch.condition, {}) for branch in branches if branch.condition)
