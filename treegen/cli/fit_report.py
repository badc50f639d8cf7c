"""What `fit` and `build` say of a model that they have learned."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from treegen.display import Grid
from treegen.errors import plural
from treegen.learn.settings import ResolvedParameters
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import format_name, format_value, plain_value

if TYPE_CHECKING:
    from treegen.learn.data.dataset import Dataset
    from treegen.learn.fit import Fit
    from treegen.learn.learner import CrossValidation
    from treegen.learn.validation import SizeScore


_MAX_FEATURES_SHOWN = 10
_MAX_CLASSES_NAMED = 10
_NOTABLE_SHARE = 0.01
_SIZES_SHOWN = (1, 2, 3, 4, 6, 8, 12, 16)
_ALGORITHM_NAMES = {
    "small": "small-tree",
    "cart": "CART",
    "c45": "C4.5",
    "id3": "ID3",
    "scorecard": "scorecard",
}


def _why_one_rule(data: Dataset, params: ResolvedParameters) -> str:
    if data.target.min() == data.target.max():
        return "Every row has the same target value, so there is nothing to tell apart."
    if not data.features:
        return "There is no column to split on."
    model = "scorecard" if params.is_additive else "tree"
    if params.max_depth == 0 or params.max_leaves == 1:
        return f"The limit on the {model}'s size allows no split."
    if params.prune == "size" and not params.max_leaves:
        return f"No larger {model} did better on rows held out. --max-leaves N gives one anyway."
    if params.prune in ("none", "size"):
        return "No split that the limits allow gains anything."
    could_balance = not data.is_regression and data.weights is None
    advice = "; if a class is rare, try --class-weight balanced" if could_balance else ""
    return f"No split was worth keeping. --prune none keeps them all{advice}."


def _unanswered_classes(program: Program) -> list[str]:
    """Name the classes that no rule answers, with the costs that would give each its share of rules."""
    from treegen.learn.rare_classes import class_totals, share_costs

    totals = class_totals([program.root])
    answers = {end.value for end in terminals(program.root) if isinstance(end, Leaf)}
    least = _NOTABLE_SHARE * sum(totals.values())
    missed = [label for label, total in totals.items() if label not in answers and total >= least]
    if not missed or program.output.costs or len(totals) > _MAX_CLASSES_NAMED:
        return []
    share = sum(totals[label] for label in missed) / sum(totals.values())
    line = f"No rule answers {' or '.join(map(format_value, missed))}, the class of {share:.1%} of the rows."
    costs = ",".join(f"{plain_value(label)}={cost:g}" for label, cost in share_costs(totals, missed))
    if costs:
        line += f" --costs {shlex.quote(costs)} cuts at that share."
    return [line]


def _sizes_shown(validation: CrossValidation, rules: int) -> list[SizeScore]:
    """Pick some sizes, up to that from which the scores no longer change. The one taken has `rules`."""
    sizes = validation.sizes
    taken = next(size for size in sizes if size.leaves == validation.size)
    last = next(size.leaves for size in sizes if size.loss == sizes[-1].loss)
    shown = [
        size
        for size in sizes
        if size.leaves == last or (size.leaves < last and (size.leaves > 16 or size.leaves in _SIZES_SHOWN))
    ]
    smaller = [size for size in shown if size.leaves < min(rules, taken.leaves)]
    # A size is an upper bound. If the tree falls short of it, the limits allow no larger one.
    larger = [size for size in shown if size.leaves > rules >= taken.leaves]
    return [*smaller, replace(taken, leaves=rules), *larger]


def _score_against_size(validation: CrossValidation, fitted: Fit) -> list[str]:
    is_regression, rules = fitted.training.data.is_regression, fitted.leaves
    unit = "bands" if fitted.training.params.is_additive else "leaves"
    if fitted.policy:
        # Those are of the classes, which the rules do not answer with.
        unscored = tuple(replace(size, accuracy=None, cost=None) for size in validation.sizes)
        validation = validation._replace(sizes=unscored)
    if unit == "bands":
        # Bands of equal points are joined afterwards, so the limit is what gives this scorecard again.
        rules = validation.size or rules
        sparse = (size for size in validation.sizes if size.leaves in (1, rules) or size.leaves % 4 == 0)
        validation = validation._replace(sizes=tuple(sparse))
    sizes, shown = validation.sizes, _sizes_shown(validation, rules)
    columns = {
        unit: [str(size.leaves) for size in shown],
        "RMSE" if is_regression else "Brier": [
            format(size.loss, "#.5g" if is_regression else ".4f") for size in shown
        ],
        "AUC": [f"{size.auc:.3f}" for size in shown if size.auc is not None],
        "accuracy": [f"{size.accuracy:.1%}" for size in shown if size.accuracy is not None],
        "cost": [f"{size.cost:#.4g}" for size in shown if size.cost is not None],
    }
    columns = {heading.rjust(10): cells for heading, cells in columns.items() if cells}
    columns[""] = ["  <- taken" if size.leaves == rules else "" for size in shown]
    rows = list(zip(*columns.values(), strict=True))
    title = "Score against size; --max-leaves N takes another:"
    lines = [str(Grid(list(columns), rows, title=title, gap=1))]
    if shown[-1].leaves >= sizes[-1].leaves and sizes[-1].loss < 0.99 * sizes[-2].loss:
        lines.append(f"The score still improves at {sizes[-1].leaves} {unit}, the most that were tried.")
    return lines


def size_in_words(program: Program) -> str:
    """Count the rules of a tree that has been learned, or the bands of a scorecard."""
    from treegen.learn.scorecard.learner import count_bands

    for score in program.scores:
        return f"{plural(count_bands(score), 'band')} of {plural(len(score.trees), 'input')}"
    return plural(max(queries.rule_numbers(program)), "rule")


def _unused_actions(program: Program) -> list[str]:
    taken = {end.value for end in terminals(program.root) if isinstance(end, Leaf) and end.support}
    unused = [format_value(action) for action in queries.labels(program) if action not in taken]
    return [f"No training row gets {' or '.join(unused)}."] if unused else []


def describe_fit(fitted: Fit) -> list[str]:
    from treegen.learn.provenance import validation_lines

    training = fitted.training
    output, data = training.output, training.data
    method = (
        f"{_ALGORITHM_NAMES[training.params.algorithm]} {'classification' if data.labels else 'regression'}"
    )
    if not training.params.is_additive:
        method += f", depth {fitted.depth}"
    size = f"{size_in_words(fitted.program)} for {format_name(output.name)}"
    lines = [f"Learned {size} from {plural(fitted.rows, 'row')} ({method})."]
    validation = fitted.cross_validation
    lines += validation_lines(validation, fitted.program)
    if fitted.policy:
        lines += [str(fitted.policy), *_unused_actions(fitted.program)]
    elif fitted.chosen_costs:
        lines.append(str(fitted.chosen_costs))
    elif fitted.leaves > 1 and not fitted.program.scores:
        lines += _unanswered_classes(fitted.program)
    if validation and len(validation.sizes) > 1:
        lines += _score_against_size(validation, fitted)
    if training.monotone:
        subject = (
            format_name(output.name)
            if training.monotone.positive is None
            else f"The probability of {format_value(training.monotone.positive)}"
        )
        lines.append(f"{subject} is monotone: {training.monotone}.")
    if data.weights is not None:
        lines.append("The counts in the rules are weighted.")
    if fitted.leaves == 1:
        lines.append(_why_one_rule(data, training.params))
    if fitted.importances:
        lines.append(str(_importance_table(fitted.importances)))
    return lines


def _importance_table(importances: Mapping[str, float]) -> Grid:
    shares = [(format_name(name), share) for name, share in importances.items()]
    shown, rest = shares[:_MAX_FEATURES_SHOWN], shares[_MAX_FEATURES_SHOWN:]
    if rest:
        shown.append((plural(len(rest), "other"), sum(share for _, share in rest)))
    return Grid((), [[f"{share:8.1%}", name] for name, share in shown], {1}, "Feature importance:")
