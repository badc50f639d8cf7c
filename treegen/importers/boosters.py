"""Fitted LightGBM, XGBoost and CatBoost models. Each is read through its saved form, as a file would be."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treegen.errors import ModelImportError, require
from treegen.importers.catboost.library import as_json
from treegen.importers.catboost.reader import CatBoostFile
from treegen.importers.fields import parse_json
from treegen.importers.lightgbm.reader import read_lightgbm_text
from treegen.importers.options import ImportOptions
from treegen.importers.source import CUSTOM_OBJECTIVE, ReferenceModel, SourceModel
from treegen.importers.xgboost import XGBoostFile


def read_lightgbm_booster(booster: Any) -> SourceModel:
    source = read_lightgbm_text(booster.model_to_string())
    return replace(
        source, reference=ReferenceModel(booster.predict, partial(booster.predict, pred_leaf=True))
    )


def read_lightgbm_wrapper(wrapper: Any) -> SourceModel:
    if callable(wrapper.objective):
        raise ModelImportError(CUSTOM_OBJECTIVE)
    if wrapper.get_params().get("pred_early_stop"):
        raise ModelImportError("it has pred_early_stop, which skips trees on some rows")
    source = read_lightgbm_text(wrapper.booster_.model_to_string())
    leaves = partial(wrapper.predict, pred_leaf=True)
    if not hasattr(wrapper, "predict_proba"):
        labels = source.labels if len(source.start) > 1 else ()
        return replace(source, labels=labels, reference=ReferenceModel(wrapper.predict, leaves))
    if source.link not in ("sigmoid", "softmax"):
        raise ModelImportError(
            f"it is a classifier whose objective {wrapper.objective_} gives no probabilities"
        )
    if len(wrapper.classes_) not in (1, max(len(source.start), 2)):
        raise ModelImportError(f"its objective {wrapper.objective_} does not have one score for each class")
    return replace(source, labels=wrapper.classes_, reference=ReferenceModel(wrapper.predict_proba, leaves))


def read_xgboost_booster(booster: Any, options: ImportOptions, wrapper: str | None = None) -> SourceModel:
    """Read a booster. `wrapper` is "classifier" or "regressor" if it came from one."""
    try:
        document = json.loads(booster.save_raw("json"))
    except ValueError as error:
        raise ModelImportError("XGBoost fails to save this booster as JSON; has it been trained?") from error
    saved = XGBoostFile(document, options, wrapper)
    missing = np.nan if options.missing is None else options.missing

    def predict(rows: Any, **how: bool) -> Any:
        matrix = require("xgboost", "an XGBoost model").DMatrix(
            rows, missing=missing, enable_categorical=True
        )
        return booster.predict(matrix, iteration_range=(0, saved.rounds), validate_features=False, **how)

    def softmax(rows: Any) -> Any:
        margins = predict(rows, output_margin=True)
        shares = np.exp(margins - margins.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    # A hinge's prediction jumps where its float32 margin rounds to zero, so only its leaves are compared.
    outputs = {"multi:softmax": softmax, "binary:hinge": None}.get(saved.objective, predict)
    return replace(
        saved.model(),
        # Only tree_method="exact" splits midway.
        splits_at_values="grow_colmaker" not in booster.save_config(),
        reference=ReferenceModel(outputs, partial(predict, pred_leaf=True)),
    )


def read_xgboost_wrapper(wrapper: Any, options: ImportOptions) -> SourceModel:
    if callable(wrapper.objective):
        raise ModelImportError(CUSTOM_OBJECTIVE)
    if options.missing is None and wrapper.missing is not None:
        options = replace(options, missing=float(wrapper.missing))
    kind = "classifier" if hasattr(wrapper, "predict_proba") else "regressor"
    return read_xgboost_booster(wrapper.get_booster(), options, kind)


def read_catboost(model: Any) -> SourceModel:
    name = type(model).__name__
    if not model.is_fitted():
        raise ModelImportError(f"the {name} is not fitted; call its fit method first")
    saved = CatBoostFile(parse_json(as_json(model).decode(errors="replace"), "the model"))
    source = replace(saved.model(), description=name)
    categories = model.get_cat_feature_indices()

    def pool(rows: Any) -> Any:
        """Convert rows for CatBoost, which takes a category only as text or an integer, and never missing."""
        if not categories:
            return rows
        frame = pd.DataFrame(rows.toarray() if hasattr(rows, "toarray") else rows).copy()
        for index in categories:
            spellings = saved.one_hot.spellings.get(index, {})
            unseen = "?" + max(spellings.values(), key=len, default="")
            frame.isetitem(index, np.array([spellings.get(cell, unseen) for cell in frame.iloc[:, index]]))
        return require("catboost", "a CatBoost model").Pool(frame.to_numpy(object), cat_features=categories)

    def leaves(rows: Any) -> Any:
        return np.repeat(model.calc_leaf_indexes(pool(rows)), len(source.start), axis=1)

    def outputs(rows: Any) -> Any:
        if source.labels:
            shares = model.predict(pool(rows), prediction_type="Probability")
            return shares[:, saved.class_places()] if len(source.start) > 1 else shares
        if name == "CatBoost" and source.link == "exp":
            return model.predict(pool(rows), prediction_type="Exponent")
        return model.predict(pool(rows))

    return replace(source, reference=ReferenceModel(outputs, leaves))
