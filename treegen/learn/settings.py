"""Validating the user's hyperparameters, and resolving them against a preset."""

import csv
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from treegen.arguments import Pairs
from treegen.errors import LearnError, option, plural
from treegen.hyperparameters import LearnerParameters, Repeatable, declaration_of, refuse_unknown
from treegen.rules.constraints import read_directions
from treegen.rules.options import read_pairs

_LEAST_CUTOFF = 1e-15
_FOR_TREES = (
    "criterion",
    "categories",
    "missing",
    "max_depth",
    "min_split",
    "min_gain",
    "prune",
    "cp",
    "confidence",
)


@dataclass(frozen=True, kw_only=True)
class ResolvedParameters:
    """All that decides the tree, as independent options. The defaults are the `cart` preset."""

    algorithm: str = "cart"
    """The preset's name, for reports. No behaviour depends on it."""
    criterion: str = "gini"
    categories: str = "subset"
    missing: str = "learn"
    prune: str = "cv"
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    min_gain: float = 0.0
    cp: float = 0.01
    confidence: float = 0.25
    folds: int | None = None
    """0 skips cross-validation, for a caller that gives the size."""
    seed: int = 0
    jobs: int = 1

    # Only presets set the rest.
    break_ties_by: Literal["name", "position"] = "name"
    """Which column wins between equal splits: the first by name, or the first in the table."""
    allow_zero_gain: bool = True
    """Take a split that gains nothing, as an exclusive-or needs."""
    count_weights_as_rows: bool = False
    """`min_leaf` and `min_split` measure weight."""
    merge_close_values: bool = False
    """Never cut between numbers less than 1e-5 apart."""
    scale_min_leaf: bool = False
    """Each side of a threshold needs a tenth of the node's rows per class, up to 25."""
    penalise_thresholds: bool = False
    """Subtract from a gain the bits that name one of the possible cuts (Quinlan's MDL correction)."""
    penalise_many_levels: bool = False
    """Subtract from the gain of a feature with many levels what they would gain by chance."""
    skip_empty_rows: bool = False
    """Leave out rows in which every feature is missing."""
    min_surrogate_errors: int = 0
    """A categorical surrogate must disagree with its primary split on this many rows."""
    collapse_by: Literal["impurity", "errors"] = "impurity"
    """Before pruning, a subtree that does not lower this becomes a leaf."""
    prune_in_one_pass: bool = False
    """Approximate cost-complexity pruning as rpart does. For two-way splits only."""
    thresholds: Literal["shortest", "midpoint", "observed"] = "shortest"
    """Which number between two training values is written as the threshold."""
    mean_digits: int = 7
    min_leaf_by_rows: bool = False
    """`min_leaf` is worked out from the number of rows."""
    scores_other_sizes: bool = True
    """Cross-validate every size, though `max_leaves` settles which is taken."""
    is_additive: bool = False
    """Learn a scorecard, a sum of trees of one input each, in place of one tree."""
    splits_followed: int | None = None
    """Grow on only below a split that is among so many of the highest gains so far."""
    value_bounds: tuple[float, float] = (-math.inf, math.inf)
    """Under monotone constraints, what the tree above leaves for the values of a subtree that is grown."""

    @property
    def cross_validates(self) -> bool:
        return self.prune in ("size", "cv", "cv-1se")


PRESETS = {
    "small": ResolvedParameters(criterion="entropy", prune="size", min_leaf_by_rows=True),
    "cart": ResolvedParameters(),
    "scorecard": ResolvedParameters(prune="size", min_leaf_by_rows=True, is_additive=True),
    "c45": ResolvedParameters(
        criterion="gain-ratio",
        categories="multiway",
        missing="fractional",
        prune="error",
        min_leaf=2,
        break_ties_by="position",
        allow_zero_gain=False,
        count_weights_as_rows=True,
        merge_close_values=True,
        scale_min_leaf=True,
        penalise_thresholds=True,
        collapse_by="errors",
        thresholds="observed",
    ),
    "id3": ResolvedParameters(
        criterion="entropy",
        categories="multiway",
        prune="none",
        break_ties_by="position",
        allow_zero_gain=False,
    ),
}
RPART = ResolvedParameters(
    prune="complexity",
    break_ties_by="position",
    allow_zero_gain=False,
    skip_empty_rows=True,
    min_surrogate_errors=2,
    prune_in_one_pass=True,
    thresholds="midpoint",
    mean_digits=15,
)
"""The preset of `cart` with complexity pruning, which reproduces rpart."""


_DECLARED = {parameter.name: parameter.metadata for parameter in fields(LearnerParameters)}


@dataclass(kw_only=True)
class Settings(LearnerParameters):
    """The user's hyperparameters, validated. Build one with `settings_from`."""

    # None until they are given, so that a 0 can replace what a recipe says.
    seed: Any = field(default=None, metadata=_DECLARED["seed"])
    min_gain: Any = field(default=None, metadata=_DECLARED["min_gain"])

    if TYPE_CHECKING:
        # The narrower types that `settings_from` and `__post_init__` establish.
        ignore: tuple[str, ...] = ()
        only: tuple[str, ...] = ()
        keep: tuple[str, ...] = ()
        categorical: tuple[str, ...] = ()
        ordered: dict[str, tuple[Any, ...]] | None = None
        derive: tuple[str, ...] = ()
        cutoff: tuple[float, ...] | None = None
        actions: tuple[str, ...] | None = None
        monotone: dict[str, str] | None = None
        costs: dict[Any, float] | None = None
        class_weight: dict[Any, float] | Literal["balanced"] | None = None

    def __post_init__(self) -> None:
        for parameter in fields(self):
            values, value = declaration_of(parameter).values, getattr(self, parameter.name)
            if value is None:
                setattr(self, parameter.name, () if isinstance(values, Repeatable) else parameter.default)
            else:
                values.check(parameter.name, value)
        self.monotone = read_directions(self.monotone, LearnError) if self.monotone is not None else None
        self.ordered = None if self.ordered is None else _read_orders(self.ordered)
        self.cutoff = None if self.cutoff is None else read_cutoffs(self.cutoff)
        self.actions = None if self.actions is None else _read_actions(self.actions)
        self.costs = None if self.costs is None else _read_amounts("costs", self.costs)
        if self.class_weight is not None:
            given: object = self.class_weight
            is_balanced = isinstance(given, str | list) and given in ("balanced", ["balanced"])
            self.class_weight = (
                "balanced" if is_balanced else _read_amounts("class_weight", self.class_weight)
            )
        self._check_combination()

    @property
    def preset(self) -> str:
        """The name of the preset that applies.

        Naming a criterion or a way to prune selects `cart`, whose options those are.
        """
        cart_options = (self.criterion, self.cp, self.confidence, self.prune)
        names_cart = any(value is not None for value in cart_options)
        return self.algorithm or ("cart" if names_cart and self.prune != "size" else "small")

    @property
    def pruning(self) -> str:
        """The pruning method. `cp` or `confidence` alone selects the one that uses it."""
        if self.prune is not None:
            return self.prune
        if self.cp is not None:
            return "complexity"
        return "error" if self.confidence is not None else PRESETS[self.preset].prune

    def resolve(self, is_regression: bool) -> ResolvedParameters:
        """Fill in from the preset whatever the user has not given."""
        self._check_task(is_regression)
        is_rpart = (self.preset, self.pruning) == ("cart", "complexity")
        preset = RPART if is_rpart else PRESETS[self.preset]
        given = {name: value for name, value in vars(self).items() if value is not None}
        params = replace(preset, **{name: given[name] for name in given.keys() & vars(preset)})
        params = replace(params, algorithm=self.preset, prune=self.pruning)
        return replace(
            params,
            criterion="squared-error" if is_regression else params.criterion,
            min_split=max(params.min_split, 2 * params.min_leaf),
            min_leaf_by_rows=params.min_leaf_by_rows and self.min_leaf is None,
            # The penalty is in bits, so it applies only to a gain in entropy.
            penalise_thresholds=params.penalise_thresholds and params.criterion != "gini",
            penalise_many_levels=params.cross_validates and params.categories != "one-vs-rest",
            skip_empty_rows=params.skip_empty_rows and params.missing == "surrogate",
            prune_in_one_pass=params.prune_in_one_pass and params.categories != "multiway",
        )

    def _check_combination(self) -> None:
        if self.preset == "scorecard":
            self._check_scorecard()
        used_by = {"cp": ("complexity",), "confidence": ("error",), "folds": ("size", "cv", "cv-1se")}
        for name, methods in used_by.items():
            if getattr(self, name) is not None and self.pruning not in methods:
                owners = " or ".join(option("prune", method) for method in methods)
                raise LearnError(
                    f"{option(name)} belongs to {owners}, "
                    f"and would do nothing with {option('prune', self.pruning)}"
                )
        categories = self.categories or PRESETS[self.preset].categories
        if self.missing == "surrogate" and categories == "multiway":
            raise LearnError(
                f"{option('missing', 'surrogate')} imitates a two-way split, so it cannot go with one branch "
                f"per value; add {option('categories', 'subset')} or {option('categories', 'one-vs-rest')}"
            )
        if self.cutoff is not None and self.costs is not None:
            raise LearnError(f"{option('cutoff')} and {option('costs')} say the same thing; give one of them")
        if self.cutoff is not None and self.positive is None:
            raise LearnError(f"{option('cutoff')} needs {option('positive', placeholder='LABEL')}")
        if self.actions is not None:
            check_cutoffs(self.cutoff or (), self.actions)
        if self.monotone:
            self._check_monotone(categories)
        if self.task is not None:
            self._check_task(self.task == "regression")

    def _check_scorecard(self) -> None:
        for name in _FOR_TREES:
            if getattr(self, name) not in (None, getattr(LearnerParameters, name)):
                raise LearnError(
                    f"{option(name)} shapes a tree, and would do nothing with "
                    f"{option('algorithm', 'scorecard')}; {option('max_leaves')} limits its bands"
                )

    def _check_monotone(self, categories: str) -> None:
        """Refuse the options that route or regroup rows in ways that a node's bounds do not cover."""
        unsuited = {
            option("algorithm", "c45"): self.preset == "c45",
            option("criterion", "gain-ratio"): self.criterion == "gain-ratio",
            option("categories", "multiway"): categories == "multiway",
            option("missing", self.missing): self.missing not in (None, "learn"),
            option("prune", "error"): self.pruning == "error",
        }
        for spelling, is_given in unsuited.items():
            if is_given:
                raise LearnError(f"{option('monotone')} cannot be guaranteed with {spelling}")

    def _check_task(self, is_regression: bool) -> None:
        if not is_regression:
            if self.criterion == "squared-error":
                raise LearnError(
                    f"{option('criterion', 'squared-error')} needs numbers to predict, "
                    "and this is classification; use gini, entropy or gain-ratio"
                )
            return
        for_classes = {
            option("algorithm", self.algorithm): self.preset not in ("small", "cart", "scorecard"),
            option("criterion", self.criterion): self.criterion not in (None, "squared-error"),
            option("prune", "error"): self.pruning == "error",
            **{
                option(name): getattr(self, name) is not None
                for name in ("class_weight", "costs", "positive")
            },
        }
        for spelling, is_given in for_classes.items():
            if is_given:
                raise LearnError(
                    f"{spelling} works on classes, and this is regression; leave it out, "
                    f"or treat the target's values as classes with {_task_option('classification')}"
                )


def _items(given: object) -> list[Any]:
    """Read a list, one item, or text such as `a,b`. There an item with a comma stands in double quotes."""
    if isinstance(given, str):
        return [
            item.strip() for line in csv.reader(given.splitlines(), skipinitialspace=True) for item in line
        ]
    return list(given) if isinstance(given, Iterable) else [given]


def _read_orders(given: object) -> dict[str, tuple[Any, ...]]:
    """Read each ordered column's values. It has none if they are to be sorted."""
    if isinstance(given, Mapping):
        return {name: () if values is None else tuple(_items(values)) for name, values in given.items()}
    orders = {}
    for text in [given] if isinstance(given, str) else _items(given):
        name, _, values = str(text).partition("=")
        if name.strip() in orders:
            raise LearnError(f"{option('ordered')} names {name!r} twice")
        orders[name.strip()] = tuple(_items(values))
    return orders


def read_cutoffs(given: object) -> tuple[float, ...]:
    try:
        cutoffs = tuple(map(float, _items(given)))
    except (TypeError, ValueError):
        cutoffs = ()
    if not cutoffs or not all(_LEAST_CUTOFF <= cutoff <= 1 - _LEAST_CUTOFF for cutoff in cutoffs):
        raise LearnError(f"{option('cutoff')} must be above 0 and below 1, not {given!r}")
    if any(low >= high for low, high in pairwise(cutoffs)):
        raise LearnError(f"{option('cutoff')} must rise from each number to the next, and {given!r} does not")
    return cutoffs


def _read_actions(given: object) -> tuple[str, ...]:
    actions = tuple(map(str, _items(given)))
    if len(set(actions)) < max(2, len(actions)) or not all(actions):
        raise LearnError(
            f"{option('actions')} takes two or more different names, such as approve,decline, not {given!r}"
        )
    return actions


def check_cutoffs(cutoffs: Sequence[float], actions: Sequence[object]) -> None:
    """Raise unless there is a cut-off between each action and the next."""
    if len(cutoffs) != len(actions) - 1:
        raise LearnError(
            f"{len(actions)} actions need {option('cutoff')} with {plural(len(actions) - 1, 'number')}: "
            f"the probability of the {option('positive')} class at which each gives way to the next"
        )


def _read_amounts(name: str, given: Pairs) -> dict[Any, float]:
    """Read costs or class weights by label. A weight may be 0, which leaves the class out. A cost may not."""
    is_weight = name == "class_weight"
    form = "balanced, or LABEL=NUMBER,..." if is_weight else "LABEL=NUMBER,..."
    amounts = read_pairs(name, given, form, LearnError)
    for label, amount in amounts.items():
        try:
            amounts[label] = number = float(amount)
        except (TypeError, ValueError):
            number = math.nan
        if not (0 < number < math.inf or (is_weight and number == 0)):
            least = "of 0 or more" if is_weight else "above 0"
            raise LearnError(f"{option(name)} needs a number {least} for {label!r}, not {amount!r}")
    return amounts


def _task_option(task: Literal["classification", "regression"]) -> str:
    """Spell how the user chooses a task: by a flag, or in Python by the estimator's class."""
    spelling = option("task", task)
    estimator = "TreeClassifier" if task == "classification" else "TreeRegressor"
    return spelling if spelling.startswith("-") else estimator


def settings_from(keywords: Mapping[str, Any], columns: Sequence[str] = ()) -> Settings:
    """Validate hyperparameters given by name. None stands for the default.

    A repeatable one takes one item or several. A column is given by name, or by its position in `columns`.
    """
    declared = {parameter.name: declaration_of(parameter) for parameter in fields(Settings)}
    refuse_unknown(keywords, declared, "the learner has no parameter")
    given = {name: value for name, value in keywords.items() if value is not None}
    for name, value in given.items():
        if isinstance(declared[name].values, Repeatable):
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            given[name] = tuple(_as_text(name, item, columns) for item in items)
    for name in ("monotone", "ordered"):
        if isinstance(by_column := given.get(name), Mapping) and columns:
            given[name] = {_as_text(name, key, columns): value for key, value in by_column.items()}
    if isinstance(given.get("criterion"), str):
        # scikit-learn spells it `squared_error`.
        given["criterion"] = given["criterion"].replace("_", "-")
    return Settings(**given)


def _as_text(name: str, item: object, columns: Sequence[str]) -> str:
    if isinstance(item, str):
        return item
    if name == "derive":
        raise LearnError(f'{option(name)} takes formulas such as "area = width * height", not {item!r}')
    if isinstance(item, bool) or not isinstance(item, numbers.Integral) or not 0 <= int(item) < len(columns):
        raise LearnError(
            f"{option(name)}: {item!r} is neither a column's name nor a position from 0 to {len(columns) - 1}"
        )
    return columns[int(item)]
