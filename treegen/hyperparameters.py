"""Every hyperparameter, declared once: its type, default, allowed values and help.

The estimators and `Settings` inherit these fields. The command line's flags, the signature of `Model.refit`,
the docstrings and the validation are all generated from them.
"""

import functools
import inspect
import math
import numbers
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from treegen.arguments import Pairs
from treegen.errors import LearnError, nearest, option

Columns: TypeAlias = str | int | Iterable[str | int] | None
"""A column's name or position, or several."""
_Class = TypeVar("_Class", bound="type[TreeParameters]")
_Function = TypeVar("_Function", bound=Callable[..., Any])

COLUMNS = "Task and columns"
SPLITTING = "How to split"
STOPPING = "When to stop"
PRUNING = "How to prune"
DECIDING = "Costs and constraints"
FOR_DISTILLING = (
    "algorithm",
    "max_depth",
    "min_leaf",
    "seed",
    "ignore",
    "ordered",
    "derive",
    "weights",
    "monotone",
    "costs",
    "positive",
    "cutoff",
    "actions",
)


_FOR_SCIKIT_LEARN = {
    "random_state": ("seed", ""),
    "min_samples_leaf": ("min_leaf", ", a number of rows"),
    "min_weight_fraction_leaf": ("min_leaf", ", a number of rows"),
    "min_samples_split": ("min_split", ", a number of rows"),
    "max_leaf_nodes": ("max_leaves", ""),
    "min_impurity_decrease": ("min_gain", ", which is not scaled by the node's share of the rows"),
    "ccp_alpha": ("cp", ", a share of the root's error"),
    "monotonic_cst": ("monotone", ', such as {"income": "down"}'),
    "categorical_features": ("categorical", ""),
    "sample_weight": ("weights", ", the name of a column"),
    "n_jobs": ("jobs", ""),
    "cv": ("folds", ""),
}
"""By scikit-learn's name for a parameter: ours, and how its value differs."""
_RANDOM_SEARCH = ("max_features", "splitter")


class Choice:
    """One of a few words."""

    flag_type: ClassVar[Any] = str
    metavar = "NAME"

    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def check(self, name: str, value: object) -> None:
        if not (isinstance(value, str) and value in self.choices):
            guess = nearest(str(value), self.choices, cutoff=0.7)
            hint = f"; did you mean {guess}?" if guess else ""
            raise LearnError(f"{option(name)} takes {' or '.join(self.choices)}, not {value!r}{hint}")


class WholeNumber:
    flag_type: ClassVar[Any] = int
    metavar = "N"

    def __init__(self, minimum: int) -> None:
        self.minimum = minimum

    def check(self, name: str, value: object) -> None:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < self.minimum:
            raise LearnError(f"{option(name)} must be a whole number, {self.minimum} or more, not {value!r}")


class RealNumber:
    flag_type: ClassVar[Any] = float
    metavar = "X"

    def __init__(self, minimum: float, maximum: float, description: str) -> None:
        self.minimum, self.maximum, self.description = minimum, maximum, description

    def check(self, name: str, value: object) -> None:
        if not (isinstance(value, numbers.Real) and self.minimum <= float(value) <= self.maximum):
            raise LearnError(f"{option(name)} must be {self.description}, not {value!r}")


class ColumnName:
    flag_type: ClassVar[Any] = str
    metavar = "COL"

    def check(self, name: str, value: object) -> None:
        if not isinstance(value, str):
            raise LearnError(f"{option(name)} takes the name of a column, not {type(value).__name__}")


class Repeatable:
    """One item or several. `settings_from` checks them, since a position needs the table's columns."""

    flag_type: ClassVar[Any] = list[str]

    def __init__(self, metavar: str) -> None:
        self.metavar = metavar

    def check(self, name: str, value: object) -> None:
        pass


class Label:
    """A class of the target. `prepare` checks it, since that needs the table."""

    flag_type: ClassVar[Any] = str
    metavar = "LABEL"

    def check(self, name: str, value: object) -> None:
        pass


class Keyed:
    """A mapping, or text such as `a=1,b=2`. `Settings` reads it."""

    flag_type: ClassVar[Any] = list[str]

    def __init__(self, metavar: str) -> None:
        self.metavar = metavar

    def check(self, name: str, value: object) -> None:
        pass


class Listed:
    """Several items, or text such as `a,b`. `Settings` reads it."""

    flag_type: ClassVar[Any] = str

    def __init__(self, metavar: str) -> None:
        self.metavar = metavar

    def check(self, name: str, value: object) -> None:
        pass


Values: TypeAlias = Choice | WholeNumber | RealNumber | ColumnName | Repeatable | Label | Keyed | Listed


class Hyperparameter(NamedTuple):
    """What is known of one hyperparameter: its section of the help, its values and its help."""

    section: str
    values: Values
    help: str
    affects_one_split: bool
    """Whether `treegen splits`, which looks at a single node, takes it."""

    @property
    def description(self) -> str:
        if isinstance(self.values, Choice):
            return f"{self.help}: {', '.join(self.values.choices)}."
        return f"{self.help}."


def _declare(
    section: str,
    values: Values,
    help: str,
    *,
    affects_one_split: bool = False,
) -> dict[str, Hyperparameter]:
    affects_one_split |= section in (COLUMNS, SPLITTING)
    return {"declaration": Hyperparameter(section, values, help, affects_one_split)}


def declaration_of(parameter: Field[Any]) -> Hyperparameter:
    declaration: Hyperparameter = parameter.metadata["declaration"]
    return declaration


@dataclass(repr=False, eq=False, kw_only=True)
class TreeParameters:
    """The hyperparameters of any tree. None leaves the choice to the preset."""

    algorithm: str | None = field(
        default=None,
        metadata=_declare(
            SPLITTING,
            Choice("small", "cart", "c45", "id3", "scorecard"),
            "The preset, whose settings other flags override",
        ),
    )
    criterion: str | None = field(
        default=None,
        metadata=_declare(
            SPLITTING, Choice("gini", "entropy", "gain-ratio", "squared-error"), "How a split is scored"
        ),
    )
    categories: str | None = field(
        default=None,
        metadata=_declare(SPLITTING, Choice("subset", "multiway", "one-vs-rest"), "How categories are split"),
    )
    missing: str | None = field(
        default=None,
        metadata=_declare(
            SPLITTING, Choice("learn", "fractional", "surrogate"), "How missing values are routed"
        ),
    )
    max_depth: int | None = field(
        default=None, metadata=_declare(STOPPING, WholeNumber(0), "The maximum depth of the tree")
    )
    max_leaves: int | None = field(
        default=None,
        metadata=_declare(STOPPING, WholeNumber(1), "The maximum number of rules, or of a scorecard's bands"),
    )
    min_split: int | None = field(
        default=None,
        metadata=_declare(STOPPING, WholeNumber(2), "The minimum rows that a node needs to be split"),
    )
    min_leaf: int | None = field(
        default=None,
        metadata=_declare(
            STOPPING,
            WholeNumber(1),
            "The minimum rows in a leaf, or in a scorecard's band",
            affects_one_split=True,
        ),
    )
    min_gain: float = field(
        default=0.0,
        metadata=_declare(
            STOPPING,
            RealNumber(0, math.inf, "a number, 0 or more"),
            "The minimum drop in impurity for a split, as `treegen splits` shows it",
        ),
    )
    prune: str | None = field(
        default=None,
        metadata=_declare(
            PRUNING,
            Choice("size", "cv", "cv-1se", "complexity", "error", "none"),
            "How the grown tree is pruned",
        ),
    )
    cp: float | None = field(
        default=None,
        metadata=_declare(
            PRUNING,
            RealNumber(0, 1, "a number from 0 to 1"),
            "For complexity pruning, the share of the root's error that a split must remove (default 0.01)",
        ),
    )
    folds: int | None = field(
        default=None,
        metadata=_declare(
            PRUNING,
            WholeNumber(2),
            "Cross-validation folds (default 10; fewer for a scorecard or above 20,000 rows)",
        ),
    )
    seed: int = field(
        default=0,
        metadata=_declare(PRUNING, WholeNumber(0), "The random seed for folds and held-out rows (default 0)"),
    )
    jobs: int = field(
        default=1,
        metadata=_declare(PRUNING, WholeNumber(1), "Threads for cross-validation (default 1)"),
    )
    monotone: Pairs | None = field(
        default=None,
        metadata=_declare(
            DECIDING,
            Keyed("COL=up|down"),
            "Make the prediction only rise, or only fall, as this column rises",
        ),
    )
    ignore: Columns = field(
        default=None, metadata=_declare(COLUMNS, Repeatable("COL"), "Never split on this column")
    )
    only: Columns = field(
        default=None,
        metadata=_declare(COLUMNS, Repeatable("COL"), "Split only on these columns and on derived features"),
    )
    keep: Columns = field(
        default=None,
        metadata=_declare(COLUMNS, Repeatable("COL"), "Use this column even if it looks like an identifier"),
    )
    categorical: Columns = field(
        default=None,
        metadata=_declare(COLUMNS, Repeatable("COL"), "Treat this column's values as unordered categories"),
    )
    ordered: Mapping[Any, Iterable[Any] | None] | str | Iterable[str] | None = field(
        default=None,
        metadata=_declare(
            COLUMNS,
            Keyed("COL=A,B,C"),
            "A column's categories from lowest to highest; without a list, they are sorted",
        ),
    )
    derive: str | Iterable[str] | None = field(
        default=None,
        metadata=_declare(COLUMNS, Repeatable("FORMULA"), 'Add a feature, such as "area = width * height"'),
    )
    weights: str | None = field(
        default=None, metadata=_declare(COLUMNS, ColumnName(), "The column that holds each row's weight")
    )


@dataclass(repr=False, eq=False, kw_only=True)
class ClassifierParameters(TreeParameters):
    """The hyperparameters of a classifier."""

    confidence: float | None = field(
        default=None,
        metadata=_declare(
            PRUNING,
            RealNumber(1e-15, 0.5, "above 0 and at most 0.5"),
            "The confidence factor of C4.5's error-based pruning; lower prunes more (default 0.25)",
        ),
    )
    class_weight: Pairs | None = field(
        default=None,
        metadata=_declare(
            COLUMNS,
            Keyed("LABEL=X,..."),
            "Weight the rows by class; `balanced` gives each class the same total weight",
        ),
    )
    costs: Pairs | None = field(
        default=None,
        metadata=_declare(
            DECIDING, Keyed("LABEL=X,..."), "The cost of misclassifying a row of each class (default 1)"
        ),
    )
    positive: Any = field(
        default=None,
        metadata=_declare(
            DECIDING, Label(), "The positive class, whose probability the cut-offs and constraints refer to"
        ),
    )
    cutoff: float | Iterable[float] | str | None = field(
        default=None,
        metadata=_declare(
            DECIDING,
            Listed("X[,X...]"),
            "Predict the positive class above this probability; for N actions, give N - 1 cut-offs",
        ),
    )


@dataclass(repr=False, eq=False, kw_only=True)
class LearnerParameters(ClassifierParameters):
    """All the hyperparameters, for the commands and `Model.refit`, which leave the task to the target."""

    task: str | None = field(
        default=None,
        metadata=_declare(
            COLUMNS,
            Choice("classification", "regression"),
            "The task, if the one inferred from the target is wrong",
        ),
    )
    actions: Iterable[str] | str | None = field(
        default=None,
        metadata=_declare(
            DECIDING,
            Listed("A,B,..."),
            "Actions to predict in place of the classes, from lowest to highest risk",
        ),
    )


def refuse_unknown(names: Iterable[str], known: Collection[str], message: str) -> None:
    """Raise for the first name that is not known, and suggest what to use in its place."""
    for name in names:
        if name not in known:
            raise LearnError(f"{message} {name!r}; {_instead_of(name, known)}")


def _instead_of(name: str, known: Collection[str]) -> str:
    if name in _RANDOM_SEARCH:
        return "every split is the best of all columns, so leave it out"
    if name in _FOR_SCIKIT_LEARN:
        ours, difference = _FOR_SCIKIT_LEARN[name]
        if ours in known:
            return f"use {ours}{difference}"
    elif guess := nearest(name, known):
        return f"did you mean {guess}?"
    return f"it has {', '.join(known)}"


def _fill_docstring(docstring: str | None, names: Collection[str]) -> str:
    entries = (
        f"{parameter.name}: {declaration_of(parameter).description}"
        for parameter in fields(LearnerParameters)
        if parameter.name in names
    )
    lines = (
        textwrap.fill(entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries
    )
    return inspect.cleandoc(docstring or "").replace("    {hyperparameters}", "\n".join(lines))


def has_hyperparameters(estimator: _Class) -> _Class:
    """Document an estimator's hyperparameters, and make it answer any other with a hint.

    They are listed where its docstring says `{hyperparameters}`.
    """
    names = [parameter.name for parameter in fields(estimator)]
    store = estimator.__init__

    @functools.wraps(store)
    def initialise(self: TreeParameters, *arguments: Any, **keywords: Any) -> None:
        refuse_unknown(keywords, names, f"{estimator.__name__} has no parameter")
        store(self, *arguments, **keywords)

    estimator.__init__ = initialise  # type: ignore[method-assign]
    estimator.__doc__ = _fill_docstring(estimator.__doc__, names)
    return estimator


def takes_hyperparameters(names: Collection[str] | None = None) -> Callable[[_Function], _Function]:
    """Show a function's `**keywords` as these hyperparameters or all, in its signature and docstring."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        own = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind is not parameter.VAR_KEYWORD
        ]
        declared = inspect.signature(LearnerParameters).parameters
        added = [declared[name] for name in names or declared]
        function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        function.__doc__ = _fill_docstring(function.__doc__, names or declared)
        return function

    return decorate
