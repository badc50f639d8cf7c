"""`TreeClassifier` and `TreeRegressor`: the learner for Python callers, with scikit-learn's interface."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from treegen.arguments import check_argument
from treegen.data import used_input_names
from treegen.database.table import DatabaseTable, in_place
from treegen.errors import LearnError
from treegen.hyperparameters import (
    ClassifierParameters,
    TreeParameters,
    has_hyperparameters,
    refuse_unknown,
)
from treegen.learn.data.columns import encode_levels
from treegen.learn.data.labels import (
    Classes,
    also_sklearn,
    as_vector,
    class_target,
    number_target,
    numbers_in,
)
from treegen.learn.data.target import TargetColumn
from treegen.learn.fit import Fit, fit
from treegen.learn.learner import TrainingSource
from treegen.learn.segments import Array
from treegen.learn.settings import settings_from
from treegen.model import Model
from treegen.model.predicting import outcome_of
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Kind
from treegen.rules.runtime.evaluator import Outcome
from treegen.rules.runtime.table import Column
from treegen.tables.frame import Frame, as_frame
from treegen.tables.options import DEFAULT_OPTIONS, ExternalTable, ReadOptions
from treegen.tables.readers.memory import collect


class NotFittedError(LearnError, AttributeError):
    """An estimator was asked to predict before `fit`."""


class ParameterAccess:
    """`get_params` and `set_params`, for a class that stores each keyword of `__init__` unchanged."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        refuse_unknown(params, self._defaults(), f"{type(self).__name__} has no parameter")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


class _TreeEstimator(ParameterAccess):
    """What the classifier and the regressor share."""

    # Pickles hold `_names`, `_labels` and the fitted attributes under these names.

    _options = DEFAULT_OPTIONS

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, options: ReadOptions | None = None) -> Self:
        """Learn the rules, and return the estimator.

        Args:
            X: A table, or the path of one. It needs no encoding or imputing. For a Spark data frame, or a
                `DatabaseTable` with `in_database`, the tree is grown in the database.
            y: A value for each row, or the name of a column of `X`.
            sample_weight: A weight for each row.
            options: How to read `X`. Later predictions use the same options.
        """
        if y is None:
            raise LearnError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        check_argument("options", options, "ReadOptions | None")
        self._options = options or DEFAULT_OPTIONS
        is_read_here = isinstance(X, DatabaseTable) and not X.in_database
        with nullcontext(X) if is_read_here else in_place(X, self._options) as data:
            frame, has_names = _frame_of(data, self._options)
            if not frame.names:
                shape = f"(shape=({frame.size}, 0))"
                raise LearnError(f"the table has 0 feature(s) {shape} while a minimum of 1 is required.")
            if isinstance(frame, TrainingSource) and not (isinstance(y, str) and sample_weight is None):
                raise LearnError(
                    "rows in a database have no order, so y must name a column; "
                    "in place of sample_weight, name one in weights"
                )
            fitted = self._fit(frame, y, sample_weight)
        names = [name for name in frame.names if not (isinstance(y, str) and name == frame.find(y))]
        self._names = names
        self.rules_ = Model(fitted.program)
        self.n_features_in_ = len(names)
        vars(self).pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.importances_ = fitted.importances
        self.feature_importances_ = np.array([fitted.importances.get(name, 0.0) for name in names])
        self.n_leaves_, self.depth_ = fitted.leaves, fitted.depth
        validation = fitted.cross_validation
        self.cv_score_ = validation.score if validation else None
        self.cp_ = validation.cp if validation else None
        self.size_scores_ = list(validation.sizes) if validation else []
        return self

    @abstractmethod
    def _fit(self, frame: Frame, y: Any, sample_weight: Any) -> Fit:
        """Read `y` as this estimator's kind of target, and learn."""

    def _learn(self, frame: Frame, target: str | TargetColumn, task: str, sample_weight: Any) -> Fit:
        settings = settings_from(self.get_params() | {"task": task}, frame.names)
        weights = None if sample_weight is None else numbers_in(sample_weight, "sample_weight", frame.size)
        return fit(frame, target, settings, row_weights=weights, for_estimator=True)

    @abstractmethod
    def _can_run(self, model: Model) -> bool:
        """Tell whether the model's output suits this estimator."""

    def _model(self) -> Model:
        """Return `rules_`, which the user may have replaced."""
        name = type(self).__name__
        if not hasattr(self, "rules_"):
            raise also_sklearn(NotFittedError, "NotFittedError", f"this {name} is not fitted yet; call fit")
        model: object = self.rules_
        if not isinstance(model, Model):
            raise LearnError(f"rules_ must be a Model, as treegen.parse returns, not {type(model).__name__}")
        if model.program.output.outcome is not None:
            raise LearnError(
                f"rules_ holds a policy of actions, which a {name} cannot run; use rules_.predict"
            )
        if not self._can_run(model):
            task = "regression" if model.program.output.is_regression else "classification"
            raise LearnError(f"rules_ holds a {task} model, which a {name} cannot run")
        return model

    def _run(self, X: Any) -> Outcome:
        """Run the rules on a table. Columns without names are taken in the order of training."""
        model = self._model()
        frame, has_names = _frame_of(X, self._options, used_input_names(model.program))
        if not has_names:
            names = getattr(self, "_names", model.inputs)
            if len(frame.names) != len(names):
                raise LearnError(
                    f"X has {len(frame.names)} features, but {type(self).__name__} is expecting "
                    f"{len(names)} features as input"
                )
            frame = as_frame(_plain(X), names, self._options)
        return outcome_of(model, frame)

    def _repr_svg_(self) -> str | None:
        return self.rules_._repr_svg_() if hasattr(self, "rules_") else None

    def _repr_html_(self) -> str | None:
        return self.rules_._repr_html_() if hasattr(self, "rules_") else None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        is_classifier = isinstance(self, TreeClassifier)
        is_card = self.get_params()["algorithm"] == "scorecard"
        return Tags(
            estimator_type="classifier" if is_classifier else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=not is_card) if is_classifier else None,
            regressor_tags=None if is_classifier else RegressorTags(),
            input_tags=InputTags(allow_nan=True, string=True),
        )


@has_hyperparameters
class TreeClassifier(_TreeEstimator, ClassifierParameters):
    """A decision tree or scorecard that predicts classes. After `fit`, `rules_` is its `Model`.

    Args:
        {hyperparameters}

    A parameter left as None takes the preset's value. `ignore`, `keep` and `categorical` take a name, a
    position or a list of them, and `derive` a formula or a list. `costs` and `class_weight` map
    labels to numbers, and an unlisted label gets 1. `monotone` maps names or positions to "up" or "down".

    Examples:
        >>> tree = TreeClassifier(prune="none").fit({"age": [12, 15, 30, 41]}, ["no", "no", "yes", "yes"])
        >>> tree.predict({"age": [14, 35]}).tolist()
        ['no', 'yes']
    """

    @property
    def classes_(self) -> Array:
        """The labels of the training rows and of `rules_`, sorted: the columns of `predict_proba`."""
        return self._classes().originals

    @classes_.setter
    def classes_(self, originals: Array) -> None:
        vars(self)["classes_"] = originals

    def predict(self, X: Any) -> Array:
        """Return the class of each row of the table `X`, as one of `classes_`."""
        outcome = self._run(X)
        return outcome.classes_as(self.classes_[self._class_indices(outcome)])

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities: a row for each row of the table `X`, a column for each of `classes_`."""
        outcome = self._run(X)
        probabilities = np.zeros((len(outcome.rule), len(self.classes_)))
        probabilities[:, self._class_indices(outcome)] = outcome.probabilities()
        return probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, over the rows that have a label. The arguments are those of `fit`."""
        if isinstance(y, str):
            X = _frame_of(X, self._options)[0]
            y = self._labels_in(X, y)
        predicted = self.predict(X)
        truth = as_vector(y, "y", len(predicted))
        is_known = ~np.isnan(class_target(truth, len(truth))[0].column.data)
        weights = _scoring_weights(is_known, sample_weight)
        return float(np.average(predicted[is_known] == truth[is_known], weights=weights))

    def _labels_in(self, frame: Frame, name: str) -> Array:
        """Return a column's values, typed as `classes_` is, with None for missing."""
        dtype, kind = self.classes_.dtype, self._model().program.output.kind
        codes, labels = encode_levels(name, _column(frame, name, "date" if dtype.kind == "M" else kind))
        # The rules hold timestamps and very large integers as text.
        originals = np.array(labels, dtype if kind == "text" and dtype.kind in "Miu" else object)
        # Beside objects, NumPy would compare timestamps in nanoseconds as integers.
        choices = np.array([*originals, None], dtype if dtype.kind == "M" else object)
        return choices.take(np.fmin(codes, len(labels)).astype(np.intp))

    def _can_run(self, model: Model) -> bool:
        return not model.program.output.is_regression

    def _classes(self) -> Classes:
        fitted = Classes(vars(self).get("classes_", np.empty(0)), getattr(self, "_labels", ()))
        return fitted.including(queries.labels(self._model().program))

    def _fit(self, frame: Frame, y: Any, sample_weight: Any) -> Fit:
        target, classes = (y, None) if isinstance(y, str) else class_target(y, frame.size)
        fitted = self._learn(frame, target, "classification", sample_weight)
        self.classes_, self._labels = classes or Classes.of_labels(fitted.training.data.labels)
        return fitted

    def _class_indices(self, outcome: Outcome) -> list[int]:
        """Return the index in `classes_` of each of the rules' labels."""
        indices = {label: index for index, label in enumerate(self._classes().labels)}
        return [indices[label] for label in outcome.evaluator.labels]


@has_hyperparameters
class TreeRegressor(_TreeEstimator, TreeParameters):
    """A decision tree or scorecard that predicts numbers. After `fit`, `rules_` is its `Model`.

    Args:
        {hyperparameters}

    A parameter left as None takes the preset's value. `ignore`, `keep` and `categorical` take a name, a
    position or a list of them, and `derive` a formula or a list. `monotone` takes a mapping from name or
    position to "up" or "down".

    Examples:
        >>> tree = TreeRegressor(max_depth=1, prune="none").fit({"rooms": [1, 2, 5, 6]}, [50, 70, 200, 240])
        >>> tree.predict({"rooms": [1, 7]}).tolist()
        [60.0, 220.0]
    """

    def predict(self, X: Any) -> Array:
        """Return the number predicted for each row of the table `X`."""
        return self._run(X).answers()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², over the rows that have a target. The arguments are those of `fit`."""
        if isinstance(y, str):
            X = _frame_of(X, self._options)[0]
            y = _column(X, y, "number").data
        predicted = self.predict(X)
        truth = number_target(y, len(predicted)).column.data
        is_known = ~np.isnan(truth)
        truth, predicted = truth[is_known], predicted[is_known]
        weights = _scoring_weights(is_known, sample_weight)
        error = np.average((truth - predicted) ** 2, weights=weights)
        variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
        return float(1 - error / variance) if variance else float(error == 0)

    def _can_run(self, model: Model) -> bool:
        return model.program.output.kind == "number"

    def _fit(self, frame: Frame, y: Any, sample_weight: Any) -> Fit:
        target = y if isinstance(y, str) else number_target(y, frame.size)
        return self._learn(frame, target, "regression", sample_weight)


def _column(frame: Frame, name: str, kind: Kind) -> Column:
    return frame.column(frame.find(name), kind)


def _scoring_weights(is_known: Array, sample_weight: Any) -> Array | None:
    """Return the weights of the rows that have a target."""
    if not is_known.any():
        raise LearnError("y is missing in every row, so there is nothing to score")
    if sample_weight is None:
        return None
    weights: Array = numbers_in(sample_weight, "sample_weight", len(is_known))[is_known]
    if not weights.sum():
        raise LearnError("sample_weight adds up to zero, so there is nothing to score")
    return weights


def _plain(X: Any) -> Any:
    """Refuse what cannot be a table, and convert an array-like object to an array."""
    if hasattr(X := collect(X), "toarray"):
        raise LearnError("sparse tables are not supported; pass X.toarray()")
    is_known = isinstance(X, np.ndarray | Mapping) or hasattr(X, "columns")
    X = np.asarray(X) if hasattr(X, "__array__") and not is_known else X
    if isinstance(X, np.ndarray) and X.dtype.kind == "c":
        raise LearnError("Complex data not supported")
    if isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names:
        raise LearnError("X has one dimension. Reshape your data: X.reshape(-1, 1) if it is one column")
    return X


def _frame_of(X: Any, options: ReadOptions, needed: Collection[str] = ()) -> tuple[Frame, bool]:
    """Return the table, and whether its columns came with names."""
    frame = as_frame(X := _plain(collect(X, needed)), options=options, needed=needed)
    if isinstance(X, str | os.PathLike | Mapping | Frame | ExternalTable):
        return frame, True
    if hasattr(X, "columns"):
        return frame, not all(isinstance(name, int) for name in X.columns) or frame.names[:1] != ("x0",)
    has_mappings = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
    return frame, has_mappings or frame.names != tuple(f"x{index}" for index in range(len(frame.names)))
