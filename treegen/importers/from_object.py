"""Importing a model that is in memory."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from treegen.errors import ModelImportError, require
from treegen.importers import boosters, estimators
from treegen.importers.float_types import settle_float_types
from treegen.importers.lowering.assemble import Imported, lower
from treegen.importers.lowering.input_columns import InputColumns, SourceFeatures
from treegen.importers.lowering.selfcheck import check_against_source
from treegen.importers.options import ImportOptions
from treegen.importers.sklearn.models import READERS
from treegen.importers.sklearn.pipelines import (
    FeatureBlock,
    follow,
    is_passthrough,
    require_known,
    sklearn_name,
)
from treegen.importers.source import SourceModel

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_XGBOOST_WRAPPERS = ("XGBModel", "XGBClassifier", "XGBRegressor", "XGBRanker")
_XGBOOST_FORESTS = ("XGBRFClassifier", "XGBRFRegressor")
_LIGHTGBM_WRAPPERS = ("LGBMModel", "LGBMClassifier", "LGBMRegressor", "LGBMRanker")
_CATBOOST_MODELS = ("CatBoost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker")


def from_fitted(fitted: Any, options: ImportOptions) -> Imported:
    """Import a fitted model, pipeline or search, and check the rules against it."""
    if isinstance(fitted, str | os.PathLike):
        raise ModelImportError("from_model takes a fitted model; for a file, use treegen.import_file")
    transformers, estimator = _unwrap(fitted)
    rewrites = (options.names, options.labels, options.tidy, options.categories or None)
    if estimators.is_own_estimator(estimator) and not transformers and all(x is None for x in rewrites):
        description = f"treegen {type(estimator).__name__}"
        options.refuse_xgboost_settings(description)
        return Imported(estimators.own_rules(estimator, options), description, 0)
    try:
        source = _read(estimator, options)
        if transformers:
            source = replace(source, description=f"{source.description} in a pipeline")
            source, features = _follow_pipeline(transformers, source, options)
        else:
            features = SourceFeatures.of_table(source, options)
    except AttributeError as error:
        raise ModelImportError(
            f"it comes from a library version that treegen cannot read ({error})"
        ) from error
    return lower(source, features, partial(check_against_source, transformers, features.columns))


def _follow_pipeline(
    transformers: list[Any], source: SourceModel, options: ImportOptions
) -> tuple[SourceModel, SourceFeatures]:
    """Return the model with a note of the type that it is fed, and what the transformers hand to it."""
    names = getattr(transformers[0], "feature_names_in_", None)
    columns = InputColumns(transformers[0].n_features_in_, None if names is None else list(names), options)
    originals = [columns.original(index).column for index in range(columns.width)]

    def transformed() -> FeatureBlock:
        block: FeatureBlock = [columns.original(index) for index in range(columns.width)]
        for transformer in transformers:
            block = follow(transformer, block)
        if len(block) != source.width:
            raise ModelImportError(f"the pipeline gives {len(block)} features to a model of {source.width}")
        return block

    if options.float32 is None:
        source = replace(source, notes=settle_float_types(source, originals, transformed))
    return source, SourceFeatures(source, columns, transformed())


def _unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers that rows pass through, in order, and the model at the end."""
    transformers: list[Any] = []
    while True:
        if (name := sklearn_name(estimator)) == "Pipeline":
            *front, estimator = (step for _, step in estimator.steps)
            transformers += _flattened(front)
        elif name in _SEARCHES:
            if not hasattr(estimator, "best_estimator_"):
                raise ModelImportError(f"the {name} holds no model: fit it, with refit=True")
            estimator = estimator.best_estimator_
        else:
            return transformers, estimator


def _flattened(steps: list[Any]) -> list[Any]:
    flat = []
    for step in steps:
        if sklearn_name(step) == "Pipeline":
            flat += _flattened([inner for _, inner in step.steps])
        elif not is_passthrough(step):
            require_known(step)
            _require_fitted(step)
            flat.append(step)
    return flat


def _require_fitted(estimator: Any) -> None:
    sklearn = require("sklearn.utils.validation", "a scikit-learn estimator", "scikit-learn")
    try:
        sklearn.check_is_fitted(estimator)
    except sklearn.NotFittedError:
        raise ModelImportError(
            f"the {type(estimator).__name__} is not fitted; call its fit method first"
        ) from None


def _read(estimator: Any, options: ImportOptions) -> SourceModel:
    """Read a model of a library's own class. A subclass is refused, since it may predict in any way."""
    name, library = type(estimator).__name__, type(estimator).__module__.partition(".")[0]
    if library == "xgboost" and name == "Booster":
        return boosters.read_xgboost_booster(estimator, options)
    if library == "xgboost" and name in _XGBOOST_WRAPPERS + _XGBOOST_FORESTS:
        _require_fitted(estimator)
        return replace(boosters.read_xgboost_wrapper(estimator, options), description=f"XGBoost {name}")
    if library == "lightgbm" and name == "Booster":
        source = boosters.read_lightgbm_booster(estimator)
    elif library == "lightgbm" and name in _LIGHTGBM_WRAPPERS:
        _require_fitted(estimator)
        source = replace(boosters.read_lightgbm_wrapper(estimator), description=f"LightGBM {name}")
    elif library == "catboost" and name in _CATBOOST_MODELS:
        source = boosters.read_catboost(estimator)
    elif estimators.is_own_estimator(estimator):
        source = estimators.read_own_estimator(estimator)
    elif library == "sklearn" and name in READERS:
        _require_fitted(estimator)
        source = READERS[name](estimator)
    else:
        raise ModelImportError(
            f"{name} is not a model that treegen imports; it takes scikit-learn's own decision trees, random "
            "forests, extra trees, Bagging of trees, GradientBoosting and HistGradientBoosting, "
            "LightGBM, XGBoost and CatBoost models, and TreeClassifier and TreeRegressor"
        )
    options.refuse_xgboost_settings(source.description)
    return source
