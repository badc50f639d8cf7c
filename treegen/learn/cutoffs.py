"""A cut-off on a score of two classes, written as a rule.

    if model_bad > 0.3:
        return "bad"
    else:
        return "good"

Such a pair ends its decision, so under an `else` it begins with `elif`.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from treegen.errors import LearnError, option
from treegen.learn.data.target import Costs, class_costs, cutoff_costs
from treegen.learn.settings import Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import (
    comment_lines,
    decision,
    fold_tree,
    terminals,
    visit_branches,
    with_comments,
)
from treegen.rules.options import find_label
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_number


class MovedThreshold(NamedTuple):
    """A test of a score that a cut-off has written or moved.

    Attributes:
        line: Where it stood in the file that was refitted, or 0 if there was no file.
        old: The former test, or the `return` of the score.
        new: The test that now decides.
    """

    line: int
    old: str
    new: str

    def __str__(self) -> str:
        place = f"line {self.line}: " if self.line else ""
        return f"{place}`{self.new}` decides, in place of `{self.old}`"


class CutoffPair(NamedTuple):
    """The two rules that a threshold on a score decides between."""

    score: nodes.Score
    test: nodes.Compare
    answer: Value
    """The class of the rows that pass the test."""


def with_cutoff(program: Program, output: str, settings: Settings) -> tuple[Program, list[MovedThreshold]]:
    """Make each score of the output decide at the cut-off or by the costs that the settings give."""
    place = [declared.name for declared in program.outputs].index(output)
    scores = {score.name: score for score in program.scores}
    labels = queries.labels(queries.for_output(program, output))
    moved: list[MovedThreshold] = []

    def split(end: nodes.Terminal) -> nodes.Node:
        result = _result(end, place)
        if not isinstance(result, nodes.ScoreLeaf):
            return end
        score = scores[result.name]
        if len(score.labels) != 2:
            raise LearnError(
                f"the rules return the score {format_name(score.name)}, which has {len(score.labels)} "
                f"classes, and {cutoff_option(settings)} can only move a threshold between two; test its "
                f"probabilities by hand, as in `if {format_name(number_names(score)[0])} > 0.2:`"
            )
        positive, threshold = _threshold(score, settings, labels)
        (other,) = set(score.labels) - {positive}
        test = nodes.Compare(probability_name(score, positive), ">", threshold)
        moved.append(MovedThreshold(end.at.line, f"return {format_name(score.name)}", _text(test)))
        passed, failed = (_answering(end, place, label) for label in (positive, other))
        return with_comments(
            decision([nodes.Branch(test, passed), nodes.Branch(None, failed)]), comment_lines(end.comments)
        )

    def rebuild(old: nodes.Decision, bodies: list[nodes.Node]) -> nodes.Node:
        branches = [replace(branch, body=body) for branch, body in zip(old.branches, bodies, strict=True)]
        if pair := cutoff_pair(old, program, place):
            if pair.test.alias is not None:
                raise LearnError(
                    f"the rules decide at `let {format_name(pair.test.alias)} = {_number(pair.test)}`, which "
                    f"{cutoff_option(settings)} does not rewrite; change that line, and leave the option out"
                )
            positive, threshold = _threshold(pair.score, settings, labels)
            test = nodes.Compare(
                probability_name(pair.score, positive), ">" if pair.answer == positive else "<=", threshold
            )
            if test != pair.test:
                moved.append(MovedThreshold(branches[-2].at.line, _text(pair.test), _text(test)))
            passed, failed = (replace(last, body=_uncounted(last.body, place)) for last in branches[-2:])
            branches[-2:] = replace(passed, condition=test), failed
        return decision(branches)

    return replace(program, root=fold_tree(program.root, split, rebuild)), sorted(moved)


def cutoff_rule(score: nodes.Score, costs: Costs) -> nodes.Node:
    """Return the decision between a score's two classes that costs least."""
    other, positive = score.labels
    test = nodes.Compare(probability_name(score, positive), ">", _break_even(costs, positive, other))
    return decision([nodes.Branch(test, nodes.Leaf(positive)), nodes.Branch(None, nodes.Leaf(other))])


def cutoff_rules(program: Program, output: str) -> set[int]:
    """Return the indices, among the terminals, of the rules that a cut-off decides between."""
    place = [declared.name for declared in program.outputs].index(output)
    ends = (
        visit for visit in visit_branches(program.root) if not isinstance(visit.branch.body, nodes.Decision)
    )
    return {
        index
        for index, visit in enumerate(ends)
        if visit.place >= len(visit.decision.branches) - 2 and cutoff_pair(visit.decision, program, place)
    }


def follows_counts(leaf: nodes.Leaf, costs: Costs) -> bool:
    """Tell whether the leaf has counts, and under these costs they favour no other answer."""
    if_wrong = {label: count * dict(costs).get(label, 1.0) for label, count in leaf.counts or ()}
    return bool(leaf.support) and leaf.value in if_wrong and if_wrong[leaf.value] == max(if_wrong.values())


def implied_costs(program: Program) -> Costs:
    """Return the costs that decide as the cut-off of a program with one output does, if it has just one."""
    found = set()
    for pair in _cutoff_pairs(program):
        tested = pair.score.labels[number_names(pair.score).index(pair.test.name)]
        if isinstance(pair.test.value, float) and 0 < pair.test.value < 1:
            found.add(cutoff_costs(pair.score.labels, tested, pair.test.value))
    if len(found) != 1 or any(isinstance(end, nodes.ScoreLeaf) for end in terminals(program.root)):
        return ()
    return found.pop()


def cutoff_of(program: Program, positive: Value, other: Value) -> float | None:
    """Return the probability of `positive` above which the rules give it, if they all decide at one."""
    found = set()
    for pair in _cutoff_pairs(program):
        assert isinstance(pair.test.value, float)
        is_of_positive = pair.test.name == probability_name(pair.score, positive)
        found.add(pair.test.value if is_of_positive else float(1 - Decimal(repr(pair.test.value))))
    if any(isinstance(end, nodes.ScoreLeaf) for end in terminals(program.root)):
        found.add(0.5)
    if not found and any(queries.probability_scores(program)):
        return None
    found = found or {_break_even(program.output.costs, positive, other)}
    return found.pop() if len(found) == 1 else None


def _cutoff_pairs(program: Program) -> Iterator[CutoffPair]:
    for visit in visit_branches(program.root):
        if visit.place == 0 and (pair := cutoff_pair(visit.decision, program, 0)):
            yield pair


def cutoff_pair(node: nodes.Decision, program: Program, place: int) -> CutoffPair | None:
    """Return the decision's last two rules, if a threshold on a score picks between its two classes there."""
    tested, otherwise = node.branches[-2:]
    test = tested.condition
    if not isinstance(test, nodes.Compare) or test.op in ("==", "!="):
        return None
    score = next((score for score in program.scores if test.name in number_names(score)), None)
    passed, failed = _result(tested.body, place), _result(otherwise.body, place)
    if (
        score is None
        or len(score.labels) != 2
        or not (isinstance(passed, nodes.Leaf) and isinstance(failed, nodes.Leaf))
    ):
        return None
    above = passed if test.op in (">", ">=") else failed
    if {passed.value, failed.value} != set(score.labels) or test.name != probability_name(score, above.value):
        return None
    # The threshold of a rule that also tells other outputs apart is not this output's to move.
    if _other_results(tested.body, place) != _other_results(otherwise.body, place):
        return None
    return CutoffPair(score, test, passed.value)


def _threshold(score: nodes.Score, settings: Settings, labels: tuple[Value, ...]) -> tuple[Value, float]:
    """Return a class, and the probability above which it is the answer."""
    if settings.cutoff is not None:
        return find_label("positive", settings.positive, score.labels, LearnError), settings.cutoff[0]
    costs = class_costs(settings, labels)
    other, positive = sorted(score.labels, key=lambda label: dict(costs).get(label, 1.0))
    return positive, _break_even(costs, positive, other)


def _break_even(costs: Costs, positive: Value, other: Value) -> float:
    """Return the probability of `positive` above which it is the cheaper answer."""
    if_positive, if_other = (dict(costs).get(label, 1.0) for label in (positive, other))
    return float(f"{if_other / (if_other + if_positive):.6g}")


def probability_name(score: nodes.Score, label: Value) -> str:
    return number_names(score)[score.labels.index(label)]


def _result(node: nodes.Node, place: int) -> nodes.Result | None:
    if isinstance(node, nodes.MultiLeaf):
        return node.results[place]
    return node if isinstance(node, nodes.Result) else None


def _other_results(node: nodes.Node, place: int) -> list[object]:
    """Return what the rule gives the other outputs, counts aside."""
    others = [] if isinstance(node, nodes.Decision) else list(results(node))
    del others[place]
    return [result.value if isinstance(result, nodes.Leaf) else result for result in others]


def _with_result(end: nodes.MultiLeaf, place: int, result: nodes.Result) -> nodes.MultiLeaf:
    return replace(end, results=(*end.results[:place], result, *end.results[place + 1 :]))


def _answering(end: nodes.Terminal, place: int, label: Value) -> nodes.Terminal:
    """Return a rule like `end`, without its comments, that gives the output this class."""
    if isinstance(end, nodes.MultiLeaf):
        return nodes.MultiLeaf(_with_result(end, place, nodes.Leaf(label)).results, end.reason, at=end.at)
    assert isinstance(end, nodes.ScoreLeaf)
    return nodes.Leaf(label, reason=end.reason, at=end.at)


def _uncounted(end: nodes.Node, place: int) -> nodes.Node:
    """Drop a rule's counts, which would stand in for the score's probabilities."""
    result = _result(end, place)
    assert isinstance(result, nodes.Leaf)
    result = replace(result, counts=None)
    return _with_result(end, place, result) if isinstance(end, nodes.MultiLeaf) else result


def cutoff_option(settings: Settings) -> str:
    """Spell the option by which the user set the cut-off: `cutoff` or `costs`."""
    return option("costs" if settings.cutoff is None else "cutoff")


def _text(test: nodes.Compare) -> str:
    return format_expression(test, {})


def _number(test: nodes.Compare) -> str:
    assert isinstance(test.value, float)
    return format_number(test.value)
