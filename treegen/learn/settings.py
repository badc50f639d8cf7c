"""The learner's flags, and the presets that fill in those left out."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from treegen.errors import LearnError, nearest

CHOICES = {
    "algorithm": ("cart", "c45", "id3"),
    "task": ("classification", "regression"),
    "class_weight": ("balanced",),
    "criterion": ("gini", "entropy", "gain-ratio", "squared-error"),
    "categories": ("subset", "multiway", "one-vs-rest"),
    "missing": ("learn", "fractional", "surrogate"),
    "prune": ("cv", "cv-1se", "complexity", "error", "none"),
}
LEAST_WHOLE_VALUES = {"max_depth": 0, "max_leaves": 1, "min_split": 2, "min_leaf": 1, "folds": 2, "seed": 0}
REPEATABLE = ("ignore", "keep", "categorical", "derive")
DEFAULT_CP = 0.01
DEFAULT_CONFIDENCE = 0.25


class Preset(NamedTuple):
    criterion: str
    categories: str
    missing: str
    prune: str
    min_leaf: int


PRESETS = {
    "cart": Preset("gini", "subset", "learn", "cv", 1),
    "c45": Preset("gain-ratio", "multiway", "fractional", "error", 2),
    "id3": Preset("entropy", "multiway", "learn", "none", 1),
}


@dataclass(frozen=True)
class Recipe:
    """Settings with every part chosen."""

    algorithm: str
    criterion: str
    categories: str
    missing: str
    prune: str
    max_depth: int | None
    max_leaves: int | None
    min_split: int
    min_leaf: int
    min_gain: float
    cp: float
    confidence: float
    folds: int | None
    seed: int

    @property
    def follows_c45(self) -> bool:
        """Whether thresholds are searched, charged for and placed as C4.5 does it."""
        return self.algorithm == "c45"

    @property
    def charges_for_thresholds(self) -> bool:
        """C4.5's charge is in bits, so it can only be set against a gain in entropy."""
        return self.follows_c45 and self.criterion != "gini"

    @property
    def follows_rpart(self) -> bool:
        """Whether the tree is to match rpart's, down to where thresholds lie and the digits of a mean."""
        return self.algorithm == "cart" and self.prune == "complexity"

    @property
    def follows_a_reference(self) -> bool:
        """J48, Id3 and rpart break ties by column order, and stop where no split gains at once."""
        return self.algorithm != "cart" or self.follows_rpart

    @property
    def cross_validates(self) -> bool:
        return self.prune in ("cv", "cv-1se")


@dataclass(frozen=True)
class Settings:
    """What the user asked for. None leaves the choice to the preset."""

    algorithm: str = "cart"
    task: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    derive: tuple[str, ...] = ()
    weights: str | None = None
    class_weight: str | None = None
    criterion: str | None = None
    categories: str | None = None
    missing: str | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split: int | None = None
    min_leaf: int | None = None
    min_gain: float = 0.0
    prune: str | None = None
    cp: float | None = None
    confidence: float | None = None
    folds: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            _check_choice(name, getattr(self, name), choices)
        for name, least in LEAST_WHOLE_VALUES.items():
            _check_whole(name, getattr(self, name), least)
        _check_range("min_gain", self.min_gain, math.inf, "a number, 0 or more")
        _check_range("cp", self.cp, 1, "a number from 0 to 1")
        _check_range("confidence", self.confidence, 0.5, "above 0 and at most 0.5", least=1e-15)
        if not isinstance(self.weights, str | None):
            raise LearnError(f"--weights takes the name of a column, not {type(self.weights).__name__}")
        self._check_combination()

    @property
    def pruning(self) -> str:
        """`--cp` or `--confidence` alone picks the method that it belongs to."""
        if self.prune is not None:
            return self.prune
        if self.cp is not None:
            return "complexity"
        return "error" if self.confidence is not None else PRESETS[self.algorithm].prune

    def recipe(self, is_regression: bool) -> Recipe:
        self._check_task(is_regression)
        preset = PRESETS[self.algorithm]
        min_leaf = self.min_leaf or preset.min_leaf
        return Recipe(
            algorithm=self.algorithm,
            criterion="squared-error" if is_regression else self.criterion or preset.criterion,
            categories=self.categories or preset.categories,
            missing=self.missing or preset.missing,
            prune=self.pruning,
            max_depth=self.max_depth,
            max_leaves=self.max_leaves,
            min_split=max(self.min_split or 2, 2 * min_leaf),
            min_leaf=min_leaf,
            min_gain=self.min_gain or 0.0,
            cp=DEFAULT_CP if self.cp is None else self.cp,
            confidence=self.confidence or DEFAULT_CONFIDENCE,
            folds=self.folds,
            seed=self.seed or 0,
        )

    def _check_combination(self) -> None:
        owners = {"cp": ("complexity",), "confidence": ("error",), "folds": ("cv", "cv-1se")}
        for name, methods in owners.items():
            if getattr(self, name) is not None and self.pruning not in methods:
                raise LearnError(
                    f"{_flag(name)} belongs to --prune {' or '.join(methods)}, "
                    f"and would do nothing with --prune {self.pruning}"
                )
        if (
            self.missing == "surrogate"
            and (self.categories or PRESETS[self.algorithm].categories) == "multiway"
        ):
            raise LearnError(
                "--missing surrogate imitates a two-way split, so it cannot go with one branch per value; "
                "add --categories subset or --categories one-vs-rest"
            )
        if self.task is not None:
            self._check_task(self.task == "regression")

    def _check_task(self, is_regression: bool) -> None:
        if not is_regression:
            if self.criterion == "squared-error":
                raise LearnError(
                    "--criterion squared-error needs numbers to predict, and this is classification; "
                    "use gini, entropy or gain-ratio"
                )
            return
        for_classes = {
            f"--algorithm {self.algorithm}": self.algorithm != "cart",
            f"--criterion {self.criterion}": self.criterion not in (None, "squared-error"),
            "--prune error": self.pruning == "error",
            "--class-weight": self.class_weight is not None,
        }
        for flag, given in for_classes.items():
            if given:
                raise LearnError(
                    f"{flag} works on classes, and this is regression; "
                    "leave it out, or treat the target's values as classes with --task classification"
                )


def refuse_unknown(names: Iterable[str], known: Collection[str], complaint: str) -> None:
    for name in names:
        if name not in known:
            guess = nearest(name, known)
            hint = f"did you mean {guess}?" if guess else f"it has {', '.join(known)}"
            raise LearnError(f"{complaint} {name!r}; {hint}")


def settings_from(keywords: Mapping[str, Any], columns: Sequence[str] = ()) -> Settings:
    """From the flags as Python keywords. A repeatable one takes one item or several; None is left out.

    A column is given by its name, or by its position in `columns`.
    """
    refuse_unknown(keywords, [field.name for field in fields(Settings)], "the learner has no setting")
    given = {name: value for name, value in keywords.items() if value is not None}
    for name in REPEATABLE:
        value = given.get(name, ())
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        given[name] = tuple(_as_text(name, item, columns) for item in items)
    if isinstance(given.get("criterion"), str):
        # scikit-learn spells it `squared_error`.
        given["criterion"] = given["criterion"].replace("_", "-")
    return Settings(**given)


def _as_text(name: str, item: object, columns: Sequence[str]) -> str:
    if isinstance(item, str):
        return item
    if name == "derive":
        raise LearnError(f'derive takes formulas such as "area = width * height", not {item!r}')
    if isinstance(item, bool) or not isinstance(item, numbers.Integral) or not 0 <= int(item) < len(columns):
        raise LearnError(
            f"{name}: {item!r} is neither a column's name nor a position from 0 to {len(columns) - 1}"
        )
    return columns[int(item)]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if (value is None and name != "algorithm") or (isinstance(value, str) and value in choices):
        return
    guess = nearest(str(value), choices, cutoff=0.7)
    hint = f"; did you mean {guess}?" if guess else ""
    raise LearnError(f"{_flag(name)} takes {' or '.join(choices)}, not {value!r}{hint}")


def _check_whole(name: str, value: object, least: int) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise LearnError(f"{_flag(name)} must be a whole number, {least} or more, not {value!r}")


def _check_range(name: str, value: object, most: float, wanted: str, least: float = 0) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and least <= float(value) <= most):
        raise LearnError(f"{_flag(name)} must be {wanted}, not {value!r}")
