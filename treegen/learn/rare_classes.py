"""Choosing costs where one class is so common that nearly every rule would answer with it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import option
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import Costs
from treegen.learn.learner import LearnedRules
from treegen.learn.settings import Settings
from treegen.learn.to_rules import cheapest_answer
from treegen.rules.ast.nodes import Leaf, Node, Terminal, Value
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.syntax.literals import format_number, format_value

LEAST_FOUND = 0.1
"""Rules are one-sided if they find less than this share of the rows outside their usual answer."""
_LEAST_PRICED_SHARE = 0.1
"""A class rarer than this share of the second commonest costs no more, so stray rows decide no rule."""
_DIGITS_TRIED = (2, 3, 4)


class ChosenCosts(NamedTuple):
    """Costs that treegen chose, with what the rules then do on the training rows."""

    costs: Costs
    commonest: Value
    share: float
    """Of the commonest class among the rows."""
    flagged: float
    """The share of the rows that get another answer."""
    found: float
    """The share of the other classes' rows that get their own class."""

    @classmethod
    def of(cls, costs: Costs, trees: Sequence[LearnedRules]) -> "ChosenCosts":
        """Describe the chosen costs, with what the trees do under them."""
        roots = [tree.root for tree in trees]
        totals = class_totals(roots)
        commonest, total = max(totals, key=totals.__getitem__), math.fsum(totals.values())
        flagged = [leaf for leaf in _counted_leaves(roots) if leaf.value != commonest]
        found = math.fsum(dict(leaf.weights).get(leaf.value, 0) for leaf in flagged)
        others = math.fsum(count for label, count in totals.items() if label != commonest)
        rows = math.fsum(leaf.support or 0 for leaf in flagged)
        return cls(costs, commonest, totals[commonest] / total, rows / total, found / others)

    def __str__(self) -> str:
        commonest = format_value(self.commonest)
        costs = ", ".join(f"{format_value(label)}: {format_number(cost)}" for label, cost in self.costs)
        if len(self.costs) == 1:
            rare = format_value(self.costs[0][0])
            cut = f"{rare} where its rate is above its share of {_percent(1 - self.share)}"
            effect = f"flag {_percent(self.flagged)} of the rows and find {_percent(self.found)} of {rare}"
        else:
            cut = "the class whose rate is furthest above its share"
            effect = f"flag {_percent(self.flagged)} of the rows and find {_percent(self.found)} of the rest"
        return (
            f"Nearly every row would get {commonest}, so the rules answer {cut}: costs {{{costs}}}.\n"
            f"In training they {effect}. {option('costs')} or {option('cutoff')} sets another cut-off."
        )


def may_choose_costs(settings: Settings, training: TrainingSet) -> bool:
    """Tell whether nobody has said how to weigh the classes. Asking for J48's or rpart's tree does."""
    params = training.params
    is_given = any(value is not None for value in (settings.costs, settings.cutoff, settings.class_weight))
    matches_program = params.prune in ("error", "complexity") or params.collapse_by == "errors"
    return not (training.data.is_regression or training.output.costs or is_given or matches_program)


def cut_at_shares(
    trees: list[LearnedRules],
    rows: int,
    training: TrainingSet,
    learn_again: Callable[[Costs], list[LearnedRules]],
) -> tuple[list[LearnedRules], ChosenCosts | None]:
    """Give one-sided trees the costs under which every class weighs the same, if they then find more."""
    roots = [tree.root for tree in trees]
    if not is_one_sided(roots):
        return trees, None
    found, totals = _share_found(roots), class_totals(roots)
    costs = share_costs(totals, training.data.labels)
    if costs and training.params.prune in ("cv", "cv-1se"):
        # This pruning counts errors, so it has removed the splits that only costs make worthwhile.
        again = learn_again(costs)
        if _beats_chance(again, costs, rows) and _share_found([tree.root for tree in again]) > found:
            return again, ChosenCosts.of(costs, again)
    for digits in _DIGITS_TRIED:
        costs = share_costs(totals, training.data.labels, digits)
        answered = [tree._replace(root=_with_cheapest_answers(tree.root, costs)) for tree in trees]
        if _share_found([tree.root for tree in answered]) > found:
            return [without_old_scores(tree) for tree in answered], ChosenCosts.of(costs, answered)
    return trees, None


def is_one_sided(roots: Sequence[Node]) -> bool:
    """Tell whether the rules hold rows of several classes, yet next to never answer with more than one."""
    return len(class_totals(roots)) > 1 and _share_found(roots) < LEAST_FOUND


def class_totals(roots: Iterable[Node]) -> dict[Value, float]:
    """Add up the counts of the rules."""
    totals: dict[Value, float] = defaultdict(float)
    for leaf in _counted_leaves(roots):
        for label, count in leaf.counts or ():
            totals[label] += count
    return totals


def share_costs(totals: dict[Value, float], labels: Sequence[Value], digits: int = 2) -> Costs:
    """Price each class by how many times rarer than the commonest it is."""
    most, second, *_ = sorted(totals.values(), reverse=True)
    priced = {label: max(total, second * _LEAST_PRICED_SHARE) for label, total in totals.items()}
    costs = {label: float(f"{most / total:.{digits}g}") for label, total in priced.items()}
    return tuple((label, costs[label]) for label in labels if costs.get(label, 1) != 1)


def _counted_leaves(roots: Iterable[Node]) -> Iterator[Leaf]:
    return (end for root in roots for end in terminals(root) if isinstance(end, Leaf) and end.counts)


def _rows_by_answer(roots: Sequence[Node]) -> dict[Value, float]:
    rows: dict[Value, float] = defaultdict(float)
    for leaf in _counted_leaves(roots):
        rows[leaf.value] += leaf.support or 0
    return rows


def _share_found(roots: Sequence[Node]) -> float:
    """Return the recall outside the rules' usual answer: the share of those rows that get their own class."""
    answered = _rows_by_answer(roots)
    usual = max(answered, key=answered.__getitem__)
    unusual = (leaf for leaf in _counted_leaves(roots) if leaf.value != usual)
    found = math.fsum(dict(leaf.weights).get(leaf.value, 0) for leaf in unusual)
    return found / math.fsum(total for label, total in class_totals(roots).items() if label != usual)


def _with_cheapest_answers(root: Node, costs: Costs) -> Node:
    def answer(end: Terminal) -> Terminal:
        if isinstance(end, Leaf) and end.counts:
            return replace(end, value=cheapest_answer(end.counts, dict(costs)))
        return end

    return map_tree(root, answer)


def without_old_scores(tree: LearnedRules) -> LearnedRules:
    """Drop the accuracy of the former answers. The scores of the probabilities still hold."""
    validation = tree.validation
    if validation is None or not validation.sizes:
        return tree._replace(validation=None)
    sizes = tuple(replace(size, accuracy=None) for size in validation.sizes)
    return tree._replace(validation=validation._replace(sizes=sizes).by_ranking())


def _beats_chance(trees: Sequence[LearnedRules], costs: Costs, rows: int) -> bool:
    """Tell whether the held-out cost is clearly below that of one rule for each tree.

    Under these costs all constant answers are equally good, so a tree of pure noise wins half the time.
    """
    constant = saved = 0.0
    for tree in trees:
        totals = class_totals([tree.root])
        costs_if_wrong = [total * dict(costs).get(label, 1.0) for label, total in totals.items()]
        cost = math.fsum(costs_if_wrong) - max(costs_if_wrong)
        constant += cost
        if tree.validation is not None:
            saved += cost - tree.validation.score * math.fsum(totals.values())
    held_out = sum(tree.validation.held_out or 0 for tree in trees if tree.validation) or rows
    weights = class_totals(tree.root for tree in trees).values()
    rare_rows = held_out * (1 - max(weights) / math.fsum(weights))
    return saved * math.sqrt(rare_rows) > 2 * constant


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"
