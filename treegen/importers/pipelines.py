"""scikit-learn's transformers, followed column by column so that they can be folded away."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from treegen.errors import ModelImportError
from treegen.importers.lowering.columns import Matrix, SourceFeature, is_missing, rule_value
from treegen.importers.lowering.transforms import FLOAT32, Recode, Transform, clipping, scaling, to_float32
from treegen.rules.syntax.literals import format_name
from treegen.rules.value_sets import ANYTHING, one_of

FeatureBlock: TypeAlias = Sequence[SourceFeature]
"""The columns of the matrix between two steps."""


def sklearn_name(estimator: object) -> str | None:
    """Return the class's name if it is scikit-learn's own. None for a subclass, which may do anything."""
    kind = type(estimator)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else None


def is_passthrough(step: Any) -> bool:
    if sklearn_name(step) == "FunctionTransformer":
        return step.func is None
    return step is None or (isinstance(step, str) and step == "passthrough")


def require_known(step: Any) -> None:
    if not is_passthrough(step) and sklearn_name(step) not in _TRANSFORMERS:
        raise ModelImportError(
            f"the pipeline step {type(step).__name__} cannot be folded into rules; "
            f"these can: {', '.join(_TRANSFORMERS)}"
        )


def follow(step: Any, block: FeatureBlock) -> FeatureBlock:
    """Return the features that a fitted step outputs for these inputs."""
    require_known(step)
    return block if is_passthrough(step) else _TRANSFORMERS[type(step).__name__](step, block)


def _read_as_matrix(block: FeatureBlock, fitted_dtype: np.dtype[Any] | None = None) -> FeatureBlock:
    """Give the features one type. Record the columns read together, and their type in training."""
    fresh = [feature.column for feature in block if feature.is_original and feature.column.matrix is None]
    matrix = Matrix(fresh, fitted_dtype)
    for column in fresh:
        column.matrix = matrix
    return _in_one_type(block)


def _pipeline(pipeline: Any, block: FeatureBlock) -> FeatureBlock:
    for _, step in pipeline.steps:
        block = follow(step, block)
    return block


def _column_transformer(transformer: Any, block: FeatureBlock) -> FeatureBlock:
    if transformer.transformer_weights:
        raise ModelImportError("the ColumnTransformer has transformer_weights, which treegen does not fold")
    features: list[SourceFeature] = []
    for name, step, _ in transformer.transformers_:
        chosen = [block[index] for index in transformer._transformer_to_input_indices[name]]
        if chosen and not (isinstance(step, str) and step == "drop"):
            features += follow(step, chosen)
    gives_frame = getattr(transformer, "_sklearn_output_config", {}).get("transform") == "pandas"
    stacked = features if gives_frame else _in_one_type(features)
    return [feature.stored(transformer.sparse_output_) for feature in stacked]


def _in_one_type(block: FeatureBlock) -> FeatureBlock:
    """Stack the features in a matrix, which is float32 only if all its columns are."""
    is_float32 = all(feature.in_float32 for feature in block)
    return block if is_float32 else [replace(feature, in_float32=False) for feature in block]


class _CategoryGroups(NamedTuple):
    """How an encoder numbers one column's categories: the frequent ones in order, then all others as one."""

    keys: list[float | None]
    groups: list[int]
    infrequent: int | None


def _grouping(encoder: Any, index: int, feature: SourceFeature, skip_nan: bool = False) -> _CategoryGroups:
    levels = list(encoder.categories_[index])
    keys = feature.keys(levels)
    listed = getattr(encoder, "infrequent_categories_", [None] * (index + 1))[index]
    rare = set() if listed is None else set(feature.keys(list(listed)))
    if skip_nan and levels[-1] is not None and is_missing(levels[-1]):
        keys.pop()
    numbers = {key: number for number, key in enumerate(key for key in keys if key not in rare)}
    if encoder.handle_unknown == "error":
        feature.accept_only(
            one_of((key for key in keys if key is not None), missing=any(map(is_missing, levels)))
        )
    return _CategoryGroups(
        keys, [numbers.get(key, len(numbers)) for key in keys], len(numbers) if rare else None
    )


def _one_hot(encoder: Any, block: FeatureBlock) -> FeatureBlock:
    features: list[SourceFeature] = []
    for index, feature in enumerate(block):
        keys, groups, infrequent = _grouping(encoder, index, feature)
        drop = None if encoder.drop_idx_ is None else encoder.drop_idx_[index]
        unknown = infrequent if encoder.handle_unknown in ("infrequent_if_exist", "warn") else None
        members: dict[int, list[float | None]] = {group: [] for group in sorted(groups)}
        for key, group in zip(keys, groups, strict=True):
            members[group].append(key)
        for group, listed in members.items():
            if drop is not None and group == groups[drop]:
                continue
            others = dict.fromkeys(keys, 0.0) if group == unknown else {}
            features.append(feature.encoded(others | dict.fromkeys(listed, 1.0), float(group == unknown)))
    return [feature.stored(encoder.sparse_output) for feature in _in_own_type(encoder, features)]


def _in_own_type(encoder: Any, block: FeatureBlock) -> FeatureBlock:
    return [replace(feature, in_float32=np.dtype(encoder.dtype) == np.float32) for feature in block]


def _ordinal(encoder: Any, block: FeatureBlock) -> FeatureBlock:
    def stored(number: float) -> float:
        return float(np.array(number).astype(encoder.dtype))

    unknown = stored(encoder.unknown_value) if encoder.handle_unknown == "use_encoded_value" else math.nan
    features = []
    for index, feature in enumerate(block):
        keys, groups, _ = _grouping(encoder, index, feature, skip_nan=True)
        table = dict(zip(keys, map(stored, groups), strict=True))
        if len(keys) < len(encoder.categories_[index]):
            table[None] = stored(encoder.encoded_missing_value)
        features.append(feature.encoded(table, unknown))
    return _in_own_type(encoder, features)


def _imputer(imputer: Any, block: FeatureBlock) -> FeatureBlock:
    if block[0].sparse_since is not None:
        raise ModelImportError(
            "a SimpleImputer on a sparse matrix cannot be folded into rules; make it dense"
        )
    block = _read_as_matrix(block, imputer._fit_dtype)
    sought = imputer.missing_values
    filled, indicators = [], []
    for feature, fill in zip(block, _fills(imputer), strict=True):
        role = f"the imputer's values for {format_name(feature.column.name)}"
        key = None if pd.isna(sought) else feature.key(rule_value(sought, role))
        if key is not None:
            feature.accept_only(ANYTHING.with_missing(False))
        elif sought is None:
            feature.column.missing_marker = None
        indicators.append(replace(feature.encoded({key: 1.0}, 0.0), in_float32=feature.in_float32))
        if not is_missing(fill):
            number = feature.key(rule_value(fill, role))
            step = Recode({}, missing=number) if key is None else Recode({key: number})
            filled.append(replace(feature, steps=(*feature.steps, step)))
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    return filled + [replace(indicators[index], is_encoded=False) for index in flagged]


def _fills(imputer: Any) -> Iterator[Any]:
    """Yield each column's fill value, in the imputer's type, or NaN for a column that it drops."""
    dtype = getattr(imputer, "_fill_dtype", imputer.statistics_.dtype)
    for fill in imputer.statistics_:
        yield fill if is_missing(fill) else np.array([fill], dtype=object).astype(dtype)[0]


def _scaled(block: FeatureBlock, **operands: Any) -> FeatureBlock:
    """Apply each of `scaling`'s operations that is given, in order, with an operand for every column."""

    def steps(index: int, feature: SourceFeature) -> list[Transform]:
        own = {name: float(values[index]) for name, values in operands.items() if values is not None}
        if not feature.in_float32:
            return [scaling(**own)]
        return [FLOAT32, *(step for name in own for step in (scaling(**{name: own[name]}), FLOAT32))]

    return [feature.then(*steps(index, feature)) for index, feature in enumerate(block)]


def _centring(block: FeatureBlock, centres: Any, scales: Any) -> FeatureBlock:
    if block[0].sparse_since is not None and scales is not None:
        # On a sparse matrix scikit-learn multiplies by the reciprocal, which rounds differently.
        return _scaled(block, multiply=1 / scales)
    return _scaled(block, subtract=centres, divide=scales)


def _clipped(block: FeatureBlock, low: float, high: float) -> FeatureBlock:
    bounds = map(to_float32 if block[0].in_float32 else float, (low, high))
    step = clipping(*bounds)
    return [feature.then(step) for feature in block]


def _standard(scaler: Any, block: FeatureBlock) -> FeatureBlock:
    block = _read_as_matrix(block)
    operands = [scaler.mean_ if scaler.with_mean else None, scaler.scale_]
    if all(feature.in_float32 and feature.sparse_since is None for feature in block):
        # Unlike the other scalers, this one first rounds its own numbers to the type of a dense matrix.
        operands = [None if operand is None else operand.astype(np.float32) for operand in operands]
    return _centring(block, *operands)


def _robust(scaler: Any, block: FeatureBlock) -> FeatureBlock:
    block = _read_as_matrix(block, None if scaler.center_ is None else scaler.center_.dtype)
    return _centring(block, scaler.center_, scaler.scale_)


def _max_abs(scaler: Any, block: FeatureBlock) -> FeatureBlock:
    block = _centring(_read_as_matrix(block, scaler.scale_.dtype), None, scaler.scale_)
    return _clipped(block, -1.0, 1.0) if getattr(scaler, "clip", False) else block


def _min_max(scaler: Any, block: FeatureBlock) -> FeatureBlock:
    block = _scaled(_read_as_matrix(block, scaler.scale_.dtype), multiply=scaler.scale_, add=scaler.min_)
    return _clipped(block, *scaler.feature_range) if scaler.clip else block


_TRANSFORMERS: dict[str, Callable[[Any, FeatureBlock], FeatureBlock]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "SimpleImputer": _imputer,
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
}
